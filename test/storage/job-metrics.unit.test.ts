import assert from "node:assert/strict";
import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { appendMetrics, MetricsReader, readMetrics } from "../../runtime/storage/job-metrics";
import { range } from "../support/rows";
import { scratchFolder } from "../support/scratch-folder";

type Values = Record<string, number>;

describe("a job's metrics", () => {
  const losses = (from: number, to: number, loss: number) => range(from, to).map((step) => ({ step, loss }));
  const cases: Record<string, [attempts: Values[][], kept: Values[]]> = {
    "are replaced from the step at which a later attempt goes on": [
      [losses(0, 4, 1), losses(2, 3, 2)],
      [...losses(0, 2, 1), ...losses(2, 3, 2)],
    ],
    "are replaced even if the attempt first logs something with no step": [
      [losses(0, 2, 1), [{ size: 5 }, ...losses(0, 1, 2)]],
      [{ size: 5 }, ...losses(0, 1, 2)],
    ],
    "lose all that came after the repeated step": [
      [[...losses(0, 2, 1), { step: 1, score: 9 }, { final: 9 }], losses(0, 1, 2)],
      losses(0, 1, 2),
    ],
    "keep a phase that the later attempt skips": [
      [[{ step: 7, warmUp: 1 }, ...losses(0, 2, 1)], losses(0, 1, 2)],
      [{ step: 7, warmUp: 1 }, ...losses(0, 1, 2)],
    ],
    "keep NaN and the infinities": [[[{ a: NaN, b: -Infinity }]], [{ a: NaN, b: -Infinity }]],
  };
  for (const [title, [attempts, kept]] of Object.entries(cases)) {
    it(title, () => {
      using folder = scratchFolder();
      const path = join(folder.path, "metrics.jsonl");
      const reader = new MetricsReader(path);
      for (const [index, all] of attempts.entries()) {
        for (const values of all) appendMetrics(path, { attempt: index + 1, atMs: 0, values });
        reader.readMore();
      }
      assert.deepEqual(
        reader.points.map(({ values }) => values),
        kept,
      );
      assert.deepEqual(reader.last, Object.assign({}, ...kept));
      assert.deepEqual(readMetrics(path), reader.points);
    });
  }

  it("are followed across a line that is unfinished, and one that a kill has cut short", () => {
    using folder = scratchFolder();
    const path = join(folder.path, "metrics.jsonl");
    const reader = new MetricsReader(path);
    const line = (é: number) => `\n${JSON.stringify({ attempt: 1, atMs: 0, values: { é } })}`;
    const counts = ["", line(1) + line(2).slice(0, 9), line(2).slice(9), line(3).slice(0, -1), line(4)].map((text) => {
      if (text) appendFileSync(path, text);
      assert.equal(reader.readMore(), false);
      return reader.points.map(({ values }) => values.é).join("");
    });
    assert.deepEqual(counts, ["", "1", "12", "12", "124"]);
  });

  it("are read in pieces from a long file, even if a line is longer than a piece", () => {
    using folder = scratchFolder();
    const path = join(folder.path, "metrics.jsonl");
    const all = [...losses(0, 20_000, 1), { ["x".repeat(1_200_000)]: 1 }, { last: 1 }];
    writeFileSync(path, all.map((values) => `\n${JSON.stringify({ attempt: 1, atMs: 0, values })}`).join(""));
    assert.equal(new MetricsReader(path).readMore(), true);
    assert.deepEqual(
      readMetrics(path).map(({ values }) => values),
      all,
    );
  });
});
