import assert from "node:assert/strict";
import { Command } from "commander";
import { failedDocument, peekDocument } from "../../extension/commands/batchers/documents";
import { parseTypedRows } from "../../extension/commands/batchers/typed-rows";
import { flagsOf, problemOfLists } from "../../extension/commands/prompts/cli-flags";
import { addReadOptions } from "../../runtime/cli/arguments";
import type { BatcherInfo } from "../../runtime/contracts/batchers/status";
import { readOptions } from "../../runtime/contracts/data/read-options";
import type { ReadOptions } from "../../runtime/contracts/options/types";
import { describeJsonChanges } from "../../runtime/sdk/batchers/row-json";
import { describeDeletion, describeNoBatch } from "../../runtime/views/batcher-messages";
import { range } from "../support/rows";

function batcherWith(facts: Partial<BatcherInfo>) {
  const figures = {
    rows: 0,
    unfinishedBatches: 0,
    failedBatches: 0,
    waitingProducers: 0,
    addedPerS: 0,
    finishedPerS: 0,
  };
  return { name: "q", state: "ALIVE", batchSize: 4, maxRows: 1000, done: false, ...figures, ...facts } as BatcherInfo;
}

describe("rows that are typed for a batcher", () => {
  it("are one value, an array or several values", () => {
    const cases: [string, unknown[]][] = [
      ['{"n": 1}', [{ n: 1 }]],
      [' [{"n": 1}, 2] ', [{ n: 1 }, 2]],
      ['{"n": "} {"} {"n": 2}{"n": 3}\r\n{"n": 4}\n', [{ n: "} {" }, { n: 2 }, { n: 3 }, { n: 4 }]],
      ["[1, 2] [3]", [[1, 2], [3]]],
      ['1 "two words" null', [1, "two words", null]],
      ['{"id": "12345678901234567891"}', [{ id: "12345678901234567891" }]],
    ];
    for (const [text, rows] of cases) assert.deepEqual(parseTypedRows(text), rows, text);
  });

  it("are refused with the place of the fault", () => {
    const cases: [string, RegExp][] = [
      [" ", /at least one row/],
      ["[]", /at least one row/],
      ['{"n": 1} {n: 2}', /column 11/],
      ['{"n": 1} {"n": 12345678901234567891}', /column 16: the number 12345678901234567891 would be rounded/],
      ['{"n": 1}, {"n": 2}', /column 9/],
      ['{"n": 1} // note', /column 10/],
      ['{"n": 1', /not valid JSON/],
      ["007", /not valid JSON/],
      ["} 1", /not valid JSON/],
    ];
    for (const [text, problem] of cases) assert.match(parseTypedRows(text) as string, problem, text);
  });
});

describe("the flags for a file of rows", () => {
  it("give the command line every read option", () => {
    const options: Required<ReadOptions> = {
      onError: "skip",
      format: "csv",
      encoding: "windows-1250",
      delimiter: "\t",
      quotes: false,
      decimal: ",",
      header: false,
      columns: ["a b", "-c"],
      skipLines: 0,
      nullValues: ["NA", "-"],
      types: { "a b": "text", "x=y": "date" },
      keepBlankLines: true,
      timestamps: "text",
    };
    assert.deepEqual(Object.keys(options).sort(), Object.keys(readOptions.options).sort());
    const command = addReadOptions(new Command().option("--on-error <action>"));
    assert.deepEqual(command.parse(flagsOf(options), { from: "user" }).opts(), options);
  });

  it("do not split a name that has a comma", () => {
    assert.match(problemOfLists({ columns: ["last, first"] })!, /may hold a comma/);
  });
});

describe("the documents of a batcher's rows", () => {
  it("say how many of how many rows they show, each as it is", () => {
    const rows = [{ at: new Date(0), id: 1n, loss: NaN }, new Float32Array(10_001)];
    const { lines, hasMore } = peekDocument(batcherWith({ rows: 1234 }), rows, 2);
    assert.match(lines.join("\n"), /Showing 2 of 1,234 rows[^]*\{ at: 1970-01-01T00:00:00.000Z, id: 1n, loss: NaN \}/);
    assert.match(lines.at(-1)!, /1 more item/);
    assert.ok(hasMore);
    assert.equal(peekDocument(batcherWith({ rows: 3 }), rows, 100).hasMore, false);
  });

  it("stop at what an editor can hold, and say so", () => {
    const row = "x".repeat(100_000);
    const { lines } = peekDocument(
      batcherWith({ rows: 300 }),
      range(0, 300).map(() => row),
      300,
    );
    assert.match(lines.slice(0, 5).join("\n"), /Showing 200 of 300 rows.*\nMore do not fit/);
  });

  it("tell rows that are left out from rows that cannot be read", () => {
    const batch = { rowCount: 3, deliveries: 1, reason: "it failed", failedAtMs: 0 };
    const { lines, batchLines } = failedDocument("q", [
      { ...batch, id: "a", rows: [1], wantedRows: 1 },
      { ...batch, id: "b", rows: [], wantedRows: 3 },
    ]);
    assert.match(lines.join("\n"), /it failed\.\n3 rows.*\n {2}1\n {2}… 2 rows not shown[^]*… 3 rows cannot be read/);
    assert.match(lines[batchLines.get("b")!]!, /^Batch b:/);
  });
});

describe("what is said of a batcher", () => {
  it("names each change that JSON makes to its rows", () => {
    const shared = { n: 1 };
    assert.equal(describeJsonChanges([{ a: [shared, shared, "x", null, true] }]), "");
    assert.equal(
      describeJsonChanges([{ at: new Date(0) }, [1n], new Float32Array([NaN])]),
      "JSON holds dates as text, big integers as text, typed arrays as plain arrays and NaN and Infinity as null.",
    );
    const cycle: unknown[] = [];
    cycle.push(cycle);
    assert.match(describeJsonChanges([cycle]), /cycles/);
  });

  it("gives the reason why no batch is ready", () => {
    const cases: [Partial<BatcherInfo>, RegExp][] = [
      [{}, /It is empty/],
      [{ done: true, failedBatches: 2 }, /no rows left\. It has set 2 batches aside/],
      [{ rows: 3, maxWaitS: 5 }, /holds 3 rows, and needs 4 rows.*up to 5 s/],
      [{ rows: 9, shuffleBufferMinSize: 10 }, /needs 14 rows/],
      [{ rows: 4, unfinishedBatches: 1 }, /working on 1 batch/],
    ];
    for (const [facts, reason] of cases) assert.match(describeNoBatch(batcherWith(facts)), reason);
  });

  it("counts what a deletion loses, and never calls a batcher empty that has not counted", () => {
    assert.match(describeDeletion(batcherWith({ rows: 5, failedBatches: 1 })), /5 rows and 1 set-aside batch will/);
    assert.match(describeDeletion(batcherWith({ state: "DEAD" })), /cannot be counted/);
    assert.match(describeDeletion(batcherWith({ isDeclared: true })), /no rows.*troupe\.json.*creates it again/);
  });
});
