import assert from "node:assert/strict";
import { leastTickGapPx, TIME_STEPS_MS } from "../../webview/figures";
import { loneIndexes } from "../../webview/series";
import { EMPTY, nextState } from "../../webview/state";
import { layOut } from "../../webview/timeline-layout";
import { range } from "../support/rows";

describe("the dashboard's timeline", () => {
  const HOUR_MS = 3_600_000;
  const sweep = range(0, 10).map((index) => ({ fromMs: 300 * index, toMs: 300 * (index + 1) }));
  const cases = {
    "a job that ran a day later": { fromMs: 24 * HOUR_MS, toMs: 24 * HOUR_MS + 300 },
    "a job that has run for hours": { fromMs: 3000, toMs: 5 * HOUR_MS },
  };
  for (const [name, other] of Object.entries(cases)) {
    it(`keeps short jobs readable beside ${name}`, () => {
      const { bars, folds } = layOut([...sweep, other]);
      assert.ok(bars.every(({ left, width }) => width > 0.06 && left + width <= 1.000001));
      assert.equal(folds.length, 1);
    });
  }

  it("is wider than its place if there are many jobs, and gives jobs that overlap different lanes", () => {
    const { minWidthPx, laneCount } = layOut(range(0, 300).map((n) => ({ fromMs: 100 * n, toMs: 100 * n + 200 })));
    assert.deepEqual([minWidthPx, laneCount], [1204, 2]);
  });

  it("places a lone job that took no time", () => {
    assert.deepEqual(layOut([{ fromMs: 5, toMs: 5 }]).bars, [{ left: 0, width: 0, lane: 0 }]);
  });
});

describe("the dashboard's charts", () => {
  it("have a tick within their span, however narrow they are", () => {
    for (const spanMs of [30_000, 59_000, 250_000, 3_600_000]) {
      const stepMs = TIME_STEPS_MS.find((stepMs) => (120 * stepMs) / spanMs >= leastTickGapPx(spanMs, 120));
      assert.ok(stepMs! <= spanMs, `${spanMs} ms`);
    }
  });

  it("put a dot on values that make no line that can be seen", () => {
    assert.deepEqual(loneIndexes([null, 4, null, null, 5, 6, null], 3), [1, 4, 5]);
    assert.deepEqual(loneIndexes([0, 0, 0, 0, 1, 0, 0, 9, 9, 9, 9, 9], 3), [4]);
    assert.deepEqual(loneIndexes([0], 1), [0]);
  });

  it("replace a step that has gone on filling, and drop one that has left the range", () => {
    const frame = (nowMs: number, ...samples: [number, number][]): any => ({
      kind: "frame",
      frame: {
        nowMs,
        rangeMs: 30,
        stepMs: 10,
        events: [],
        samples: [["web", samples.map(([atMs, requests]) => ({ atMs, values: { requests } }))]],
      },
    });
    const { history } = [frame(25, [0, 1], [10, 2], [20, 3]), frame(41, [20, 4], [30, 5])].reduce(nextState, EMPTY);
    assert.deepEqual(
      history.get("web")?.map(({ values }) => values.requests),
      [2, 4, 5],
    );
  });
});
