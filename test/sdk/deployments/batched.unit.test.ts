import assert from "node:assert/strict";
import { batched } from "../../../runtime/sdk/deployments/serve";

const outcomes = async (calls: Promise<unknown>[]) =>
  (await Promise.allSettled(calls)).map((outcome) =>
    outcome.status === "fulfilled" ? outcome.value : outcome.reason.message,
  );

describe("batched()", () => {
  it("closes a batch when it is full or its wait is over, in order, and takes new limits", async () => {
    const batches: number[][] = [];
    const handler = (items: number[]) => {
      batches.push(items);
      return items.map((n) => n * 2);
    };
    const double = batched(handler, { maxBatchSize: 3, batchWaitTimeoutS: 0 });
    assert.deepEqual(await Promise.all([1, 2, 3, 4, 5].map((n) => double(n))), [2, 4, 6, 8, 10]);
    double.setMaxBatchSize(2);
    double.setBatchWaitTimeoutS(1000);
    await Promise.all([double(6), new Promise(setImmediate).then(() => double(7))]);
    assert.deepEqual(batches, [
      [1, 2, 3],
      [4, 5],
      [6, 7],
    ]);
  });

  it("fails one item for an Error among the results, and one batch for a throw or a wrong length", async () => {
    const handler = (items: string[]) => {
      if (items.includes("throw")) throw new Error("whole batch");
      return items.includes("short") ? [] : items.map((item) => (item === "bad" ? new Error("one item") : item));
    };
    const call = batched(handler, { maxBatchSize: 2 });
    const results = await outcomes(["a", "bad", "b", "throw", "c", "short", "d"].map((item) => call(item)));
    assert.deepEqual([...results.slice(0, 4), results[6]], ["a", "one item", "whole batch", "whole batch", "d"]);
    for (const message of results.slice(4, 6)) assert.match(message, /returned 0 results for 2 items/);
  });

  it("runs at most maxConcurrentBatches at once", async () => {
    let running = 0;
    let most = 0;
    const handler = async (items: number[]) => {
      running++;
      most = Math.max(most, running);
      await new Promise(setImmediate);
      running--;
      return items;
    };
    const call = batched(handler, { maxBatchSize: 1, maxConcurrentBatches: 2 });
    await Promise.all([1, 2, 3, 4, 5].map((n) => call(n)));
    assert.equal(most, 2);
  });

  it("refuses a size that could never fill", () =>
    assert.throws(() => batched((items) => items, { maxBatchSize: 0 }), /"maxBatchSize" must be/));
});
