import { setTimeout as sleep } from "node:timers/promises";
import type { ReadOptions } from "../../contracts/options/types";
import { recordCounts } from "../formats/file-source";
import type { InputFile } from "../formats/part";
import { isBarrier, type Operation } from "../plan";

/** The count works for about this long at a time, and pauses before each such turn. */
const TURN_MS = 10;
const PAUSE_MS = 250;

/**
 * The number of rows that a run over files will have done when it ends. The share of the bytes that have been read is a
 * poor measure of progress where rows differ in length, or files in format. So that share serves only until the records
 * have been counted, which takes a small part of the run's time and does not keep the process alive.
 */
export class RowTotal {
  /** Unknown until the count has finished. A fast run ends before that. */
  rows: number | undefined;

  /** Never rejects: the run itself reports whatever is wrong with a file, once it gets there. */
  async count(
    files: readonly InputFile[],
    options: ReadOptions,
    operations: readonly Operation[],
    signal: AbortSignal,
  ): Promise<void> {
    // A run counts the rows that come out of its last barrier, and a step before that may drop or add any number.
    const untilLastBarrier = operations.slice(0, operations.findLastIndex(isBarrier) + 1);
    if (!untilLastBarrier.every(isBarrier)) return;
    const limit = Math.min(...untilLastBarrier.map((barrier) => (barrier.kind === "limit" ? barrier.rows : Infinity)));
    try {
      let turnEndsAtMs = await nextTurn(signal);
      let rows = 0;
      for await (const records of recordCounts(files, options)) {
        rows += records;
        if (rows >= limit) break;
        if (performance.now() > turnEndsAtMs) turnEndsAtMs = await nextTurn(signal);
      }
      this.rows = Math.min(rows, limit);
    } catch {
      // The estimate stays.
    }
  }
}

/** Pauses, and gives the time at which the turn after that pause ends. */
async function nextTurn(signal: AbortSignal): Promise<number> {
  await sleep(PAUSE_MS, undefined, { signal, ref: false });
  return performance.now() + TURN_MS;
}
