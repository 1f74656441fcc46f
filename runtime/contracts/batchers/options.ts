import * as z from "zod";
import { atLeast, seconds } from "../options/common";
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

export const batcherOptions = z
  .strictObject({
    batchSize: atLeast(1).describe("Rows in each batch."),
    shuffleBufferMinSize: atLeast(1).optional().describe("Shuffles, and keeps this many rows to draw from."),
    shuffleSeed: z.int({ error: "must be a whole number" }).optional().describe("Makes the shuffle repeatable."),
    maxWaitS: seconds.optional().describe("Seconds after which waiting rows go out as a short batch."),
    maxRows: atLeast(1).optional().describe("With this many rows it is full, and producers wait. Default: 1000000."),
  })
  .superRefine((options, context) => {
    const refuse = (key: string, message: string): void => context.addIssue({ code: "custom", path: [key], message });
    if (options.shuffleSeed !== undefined && options.shuffleBufferMinSize === undefined) {
      refuse("shuffleSeed", 'must come with "shuffleBufferMinSize"');
    }
    if (maxRowsOf(options) < rowsForBatch(options)) {
      refuse("maxRows", `must be at least ${rowsForBatch(options)}, or no batch could ever fill`);
    }
  }) satisfies z.ZodType<BatcherOptions>;
