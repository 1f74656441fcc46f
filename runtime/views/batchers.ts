import { count } from "../base/words";
import type { BatcherInfo } from "../contracts/batchers/status";

/** How full a batcher is and how fast its rows move, in a few words each. */
export function batcherNotes(batcher: BatcherInfo): string[] {
  const { rows, maxRows, unfinishedBatches, waitingProducers, addedPerS, finishedPerS } = batcher;
  const notes = [
    `${Math.floor((100 * rows) / maxRows)}% full`,
    addedPerS + finishedPerS > 0 &&
      `${addedPerS.toLocaleString("en-US")} in, ${finishedPerS.toLocaleString("en-US")} out/s`,
    unfinishedBatches > 0 && `${count(unfinishedBatches, "batch", "batches")} in work`,
    waitingProducers > 0 && `${count(waitingProducers, "producer")} waiting`,
  ];
  return notes.filter((note): note is string => Boolean(note));
}
