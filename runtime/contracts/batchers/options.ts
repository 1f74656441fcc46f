import type { BatcherOptions } from "../options/types";

const DEFAULT_MAX_ROWS = 1_000_000;

/** How many rows a named batcher needs to hold for a batch to be ready by itself. */
export function rowsForBatch({ batchSize, shuffleBufferMinSize }: BatcherOptions): number {
  return batchSize + (shuffleBufferMinSize === undefined ? 0 : Math.max(shuffleBufferMinSize, batchSize));
}

/** How many rows make it full. */
export function maxRowsOf(options: BatcherOptions): number {
  return options.maxRows ?? Math.max(DEFAULT_MAX_ROWS, 2 * rowsForBatch(options));
}
