import assert from "node:assert/strict";
import { Scrubber } from "../../runtime/base/secrets";
import type { Case } from "../../runtime/contracts/jobs/table";
import { columnsOf, findColumn, flatRow } from "../../runtime/views/job-table/columns";
import { curveOf } from "../../runtime/views/job-table/curve";
import { fieldsOf, withSpelledNumbers } from "../../runtime/views/job-table/fields";
import { parseFilter } from "../../runtime/views/job-table/filter";
import { Masker } from "../../runtime/views/job-table/masking";
import { sortedByValue } from "../../runtime/views/job-table/order";
import { range } from "../support/rows";

function caseOf({ args = {}, result, metrics, error = "" }: any, index = 0): Case {
  const fields = [
    ...Object.entries(args).flatMap(([name, value]) => fieldsOf("args", name, value)),
    ...(result === undefined ? [] : fieldsOf("result", "", result)),
    ...(metrics ? fieldsOf("metrics", "", metrics) : []),
  ];
  return { id: `j${index}`, state: error ? "FAILED" : "DONE", error, fields: Object.fromEntries(fields) };
}

function rowsOf(...jobs: object[]) {
  const cases = jobs.map(caseOf);
  return cases.map((each) => flatRow(each, columnsOf(cases)));
}

describe("the columns of a job table", () => {
  const job = { id: "j0", state: "DONE" };
  const cases: Record<string, [given: object, row: object]> = {
    "have no prefix where nothing clashes": [
      { args: { arg1: { rate: 0.1 }, seed: 7 }, result: { test: { f1: 0.5 }, tags: ["a"] }, metrics: { loss: 2 } },
      { rate: 0.1, seed: 7, "test.f1": 0.5, tags: ["a"], loss: 2 },
    ],
    "call a result with no fields `result`": [{ result: null }, { result: null }],
    "leave a shared name to the argument, and else to the result": [
      { args: { arg1: { rate: 1 } }, result: { rate: 2, loss: 3 }, metrics: { rate: 4, loss: 5 } },
      { rate: 1, "result.rate": 2, loss: 3, "metrics.rate": 4, "metrics.loss": 5 },
    ],
    "keep the job's id and state": [
      { args: { id: 5 }, result: { state: "Ohio" } },
      { "args.id": 5, "result.state": "Ohio" },
    ],
    "tell arguments apart by their parameters": [
      { args: { warm: { lr: 1, steps: 2 }, main: { lr: 3 } } },
      { "warm.lr": 1, steps: 2, "main.lr": 3 },
    ],
    "lose nothing to keys with dots, or to `__proto__`": [
      { args: { result: 0 }, result: JSON.parse('{"a.b": 1, "a": {"b": 2}, "__proto__": 3}') },
      JSON.parse('{"result": 0, "a.b": 1, "result.a.b": 2, "__proto__": 3}'),
    ],
  };
  for (const [title, [given, row]] of Object.entries(cases)) {
    it(title, () => assert.deepEqual(rowsOf(given), [{ ...job, ...row }]));
  }

  it("mean the same in a row that has failed, and do not rename a result for the sake of its error", () => {
    assert.deepEqual(rowsOf({ metrics: { loss: 9 }, error: "boom" }, { result: { loss: 1, error: 0.2 } }), [
      { id: "j0", state: "FAILED", "metrics.loss": 9, "job.error": "boom" },
      { id: "j1", state: "DONE", loss: 1, error: 0.2 },
    ]);
  });

  it("can be named with their source, whether or not they clash", () => {
    assert.equal(findColumn(columnsOf([caseOf({ metrics: { loss: 1 } })]), "metrics.loss")?.name, "loss");
  });

  it("spell the numbers that JSON cannot hold, at any depth", () => {
    const spelled = withSpelledNumbers({ a: NaN, b: [{ c: -Infinity }], d: Float64Array.of(1, NaN), e: 0.1 });
    assert.deepEqual(spelled, { a: "NaN", b: [{ c: "-Infinity" }], d: [1, "NaN"], e: 0.1 });
  });
});

describe("sorting a job table", () => {
  const columns: Record<string, [ascending: unknown[], last: unknown[]]> = {
    "numbers, with NaN and missing values": [
      [-Infinity, -2, 1e-7, 0.25, 0.3, 10, Infinity],
      [NaN, null],
    ],
    "numbers as the page gets them": [["-Infinity", -2, 0.3, "Infinity"], ["NaN"]],
    "numbers that toFixed has made text": [["-1.5", "-0.5", "1e-7", "0.25", "0.3", "10.0"], [undefined]],
    "big integers": [[-5n, 3, 2n ** 64n, String(2n ** 64n + 1n)], []],
    "numbers among words": [[0.25, 0.3], ["diverged"]],
    dates: [[new Date(5), new Date(40), new Date(1e12)], []],
    names: [["layer2", "layer10"], [""]],
  };
  for (const [title, [ascending, last]] of Object.entries(columns)) {
    it(`puts the best first among ${title}`, () => {
      for (const given of [[...last, ...ascending].reverse(), [...last, ...ascending]]) {
        assert.deepEqual(
          sortedByValue(given, (value) => value, 1),
          [...ascending, ...last],
        );
        assert.deepEqual(
          sortedByValue(given, (value) => value, -1),
          [...ascending.toReversed(), ...last],
        );
      }
    });
  }
});

describe("filtering a job table", () => {
  const cases = [
    { args: { arg1: { solver: "Adam W", "top k": 1, warm: true } }, result: { loss: 0.25 } },
    { args: { arg1: { solver: "sgd", "top k": 2, warm: false } }, result: { loss: -1e-7 } },
    { args: { arg1: { solver: "sgd", "top k": 3 } }, result: { loss: NaN } },
    { args: { arg1: { solver: "sgd", "top k": 4 } }, error: "Out of memory!" },
  ].map(caseOf);
  const outcomes: Record<string, string | RegExp> = {
    "": "j0 j1 j2 j3",
    "loss < 0.3": "j0 j1",
    "loss<=-1e-7": "j1",
    "result.loss > 0": "j0",
    "loss = NaN": "j2",
    "loss = null": "j3",
    "loss != 0.25": "j1 j2 j3",
    "state = failed": "j3",
    "warm == true": "j0",
    "'top k' >= 2, sgd and state=done": "j1 j2",
    'solver = "adam w"': "j0",
    "MEMORY!": "j3",
    "los < 1": /no column "los". Did you mean "loss"\? The columns are: id, state, solver, top k, warm, loss, error\./,
    "loss <": /needs a value/,
    "< 3": /needs a column/,
    "loss => 3": /no comparison "=>"/,
    "sgd or adam": /has no "or"/,
  };
  for (const [filter, expected] of Object.entries(outcomes)) {
    it(`takes "${filter}"`, () => {
      const parsed = parseFilter(filter, columnsOf(cases));
      const outcome =
        "problem" in parsed
          ? parsed.problem
          : cases
              .filter(parsed.matches)
              .map(({ id }) => id)
              .join(" ");
      if (typeof expected === "string") assert.equal(outcome, expected);
      else assert.match(outcome, expected);
    });
  }
});

describe("the secrets in a job table", () => {
  function masked(value: unknown) {
    const masker = new Masker(Scrubber.of({ API_KEY: "from-the-environment" }));
    masker.learn("", value);
    return masker.copy("", value);
  }

  it("are masked by name at any depth, and wherever else they turn up", () => {
    const given = {
      note: "used hunter2 and from-the-environment",
      db: { password: "hunter2", url: new URL("https://a.test/?token=abc") },
      headers: [["Authorization", "Bearer x"]],
      byName: new Map([["apiKey", 12]]),
      credentials: { user: "ada" },
      token: 123_456,
    };
    assert.deepEqual(masked(given), {
      note: "used [masked] and $API_KEY",
      db: { password: "[masked]", url: "https://a.test/?token=[masked]" },
      headers: [["Authorization", "[masked]"]],
      byName: { apiKey: "[masked]" },
      credentials: "[masked]",
      token: "[masked]",
    });
  });

  it("do not include measures, or any other value", () => {
    const measures = { maxTokens: 4096, tokenCount: 51_234, passRate: 0.5, "pass@1": 1, useAuth: true };
    const others = { tokenUsage: { prompt: 1200 }, big: 2n ** 70n, at: new Date(0), long: "x".repeat(100_000) };
    assert.deepEqual(masked({ ...measures, ...others }), { ...measures, ...others });
  });

  it("are looked for in a value that refers to itself", () => {
    const loop: any = { set: new Set([1]), pairs: new Map([[1, 2]]), at: new Date(NaN) };
    loop.self = loop;
    assert.deepEqual(masked(loop), { set: [1], pairs: [[1, 2]], at: "Invalid Date", self: "[Circular]" });
  });
});

describe("a metric's curve", () => {
  const pointsOf = (all: Record<string, number>[]) => all.map((values) => ({ attempt: 1, atMs: 0, values }));

  it("goes by step, or else by count, and has a gap for NaN", () => {
    const points = pointsOf([{ step: 20, loss: NaN }, { step: 10, loss: 1 }, { score: 5 }, { score: 6 }]);
    assert.deepEqual(curveOf("j", points, "loss"), { id: "j", steps: [10, 20], values: [1, null], pointCount: 2 });
    assert.deepEqual(curveOf("j", points, "score").steps, [1, 2]);
  });

  it("keeps its ends and its spikes when it is thinned out", () => {
    const points = pointsOf(range(0, 50_000).map((step) => ({ step, loss: step === 12_345 ? 99 : Math.sin(step) })));
    const { steps, values, pointCount } = curveOf("j", points, "loss");
    assert.ok(steps.length < 700);
    assert.deepEqual([steps[0], steps.at(-1), values[steps.indexOf(12_345)], pointCount], [0, 49_999, 99, 50_000]);
  });
});
