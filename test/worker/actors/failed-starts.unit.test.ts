import assert from "node:assert/strict";
import { FailedStarts } from "../../../runtime/worker/actors/failed-starts";
import { TestClock } from "../../support/clock";

describe("the failed starts of members", () => {
  it("impair a family if they are of several keys or of its only key, and for a minute after the last", async () => {
    const clock = new TestClock();
    const starts = new FailedStarts(clock, () => {});
    const kinds = () => [true, false].map((isOnlyKey) => starts.impairment(() => isOnlyKey)?.kind);
    starts.add("a", "no database");
    assert.deepEqual(kinds(), [undefined, undefined]);
    starts.add("a", "no database");
    assert.deepEqual(kinds(), ["FAILING", undefined]);
    await clock.advance(30_000);
    starts.add("b", "no database");
    await clock.advance(59_000);
    assert.deepEqual(kinds(), ["FAILING", "FAILING"]);
    await clock.advance(1000);
    assert.deepEqual(kinds(), [undefined, undefined]);
  });
});
