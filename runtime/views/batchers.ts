import { count, formatNumber } from "../base/words";
import type { BatcherInfo } from "../contracts/batchers/status";
import { applicable, percentOf } from "./notes";

/** How full a batcher is and how fast its rows move, in a few words each. */
export function batcherNotes(batcher: BatcherInfo): string[] {
  const { rows, maxRows, unfinishedBatches, failedBatches, waitingProducers, addedPerS, finishedPerS } = batcher;
  return applicable([
    `${percentOf(rows, maxRows)} full`,
    addedPerS + finishedPerS > 0 && `${formatNumber(addedPerS)} in, ${formatNumber(finishedPerS)} out/s`,
    unfinishedBatches > 0 && `${count(unfinishedBatches, "batch", "batches")} in work`,
    failedBatches > 0 && `${count(failedBatches, "batch", "batches")} set aside`,
    waitingProducers > 0 && `${count(waitingProducers, "producer")} waiting`,
  ]);
}
