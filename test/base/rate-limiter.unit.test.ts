import assert from "node:assert/strict";
import { afterRunning } from "../../runtime/base/clock";
import { RateLimiter } from "../../runtime/base/rate-limiter";
import { TurnTaker } from "../../runtime/base/turn-taker";
import { TestClock } from "../support/clock";

/** The times of a call, counted from when it sets out and from when it starts. */
interface Timing {
  readyAfterMs?: (nowMs: number) => number;
  arrivesAfterMs?: (index: number) => number;
  answerMs?: number;
}

/** Makes 100 calls, and gives the times at which they started and at which their requests arrived. */
async function simulate(perS: number, { readyAfterMs = () => 1, arrivesAfterMs = () => 1, answerMs = 1 }: Timing = {}) {
  const clock = new TestClock();
  const limiter = new RateLimiter(perS, clock);
  const starts: number[] = [];
  const arrivals: number[] = [];
  for (let index = 0; index < 100; index++) {
    const turns = new TurnTaker(limiter);
    const start = (holdMs: number) => {
      starts.push(clock.monotonicMs());
      afterRunning(clock, holdMs, () => turns.release());
      clock.after(arrivesAfterMs(index), () => arrivals.push(clock.monotonicMs()));
      clock.after(arrivesAfterMs(index) + answerMs, () => turns.end());
    };
    turns.untilNear(() => clock.after(readyAfterMs(clock.monotonicMs()), () => turns.untilTurn(start)), false);
  }
  await clock.advance(1_000_000);
  assert.equal(arrivals.length, 100);
  return { starts, arrivals };
}

const mostWithin = (times: number[], spanMs: number) =>
  Math.max(...times.map((from) => times.filter((time) => time >= from && time <= from + spanMs).length));

describe("a rate limiter", () => {
  it("keeps to its rate, and uses nearly all of it", async () => {
    for (const [perS, most] of [
      [20, 20],
      [2.5, 3],
      [1, 1],
      [0.5, 1],
    ] as const) {
      const { arrivals } = await simulate(perS);
      assert.equal(mostWithin(arrivals, 1000), most);
      const share = 99_000 / perS / (arrivals.at(-1)! - arrivals[0]!);
      assert.ok(share > 0.97 && share <= 1, `${share} of ${perS}`);
    }
  });

  it("leaves room for requests that are slow to arrive", async () => {
    const { arrivals } = await simulate(20, { arrivesAfterMs: (index) => (index % 30 < 3 ? 700 : 1) });
    assert.equal(mostWithin(arrivals, 1000), 20);
  });

  it("does not make up for workers that are slow to start", async () => {
    const { starts } = await simulate(20, { readyAfterMs: (nowMs) => Math.max(1, 3000 - nowMs) });
    assert.equal(mostWithin(starts, 40), 1);
    assert.equal(mostWithin(starts, 1000), 20);
  });

  it("does not wait for the ends of calls that are all slow", async () => {
    const { starts } = await simulate(20, { answerMs: 800 });
    assert.ok(starts[99]! - starts[59]! <= 2 * 1160);
    assert.equal(mostWithin(starts, 1000), 20);
  });

  it("lets retries go first, and forgets a call that has been withdrawn", async () => {
    const clock = new TestClock();
    const limiter = new RateLimiter(1, clock);
    const order: string[] = [];
    const join = (name: string) => limiter.untilNear(() => order.push(name), name === "retry");
    join("first");
    join("withdrawn")();
    join("second");
    join("retry");
    assert.equal(limiter.waiting, 2);
    await clock.advance(5000);
    assert.deepEqual(order, ["first", "retry", "second"]);
  });
});
