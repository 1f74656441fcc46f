import assert from "node:assert/strict";
import { TimerIndex } from "../../runtime/base/timer-index";
import { range } from "../support/rows";

describe("an index of timers", () => {
  it("gives what is due and still wanted, by time and then in the order of adding", () => {
    const timeOf = (item: number) => (item * 7919) % 101;
    const isWanted = (item: number) => item % 3 !== 0;
    const index = new TimerIndex(isWanted);
    const items = range(0, 5000);
    for (const item of items) index.add(item, timeOf(item));

    const taken: number[] = [];
    for (let item = index.takeDue(50); item !== undefined; item = index.takeDue(50)) taken.push(item);
    const due = items.filter((item) => isWanted(item) && timeOf(item) <= 50);
    assert.deepEqual(
      taken,
      due.toSorted((first, second) => timeOf(first) - timeOf(second)),
    );
    assert.equal(index.nextMs, 51);
  });
});
