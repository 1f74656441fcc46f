import * as z from "zod/mini";
import { option, optionSet, required } from "../options/option-set";
import { seconds, wholeNumber } from "../options/schemas";
import type { BatcherOptions } from "../options/types";

const rowsAndSeedFit = z.superRefine((options: BatcherOptions, context) => {
  const refuse = (key: string, message: string): void => context.addIssue({ code: "custom", path: [key], message });
  if (options.shuffleSeed !== undefined && options.shuffleBufferMinSize === undefined) {
    refuse("shuffleSeed", 'must come with "shuffleBufferMinSize"');
  }
  if (maxRowsOf(options) < rowsForBatch(options)) {
    refuse("maxRows", `must be at least ${rowsForBatch(options)}, or no batch could ever fill`);
  }
});

export const batcherOptions = optionSet({
  name: "BatcherOptions",
  rule: rowsAndSeedFit,
  options: {
    batchSize: required(
      wholeNumber(1),
      "Rows in each batch. Only the last batch, and a batch that `maxWaitS` releases, may be shorter.",
    ),
    shuffleBufferMinSize: option(
      wholeNumber(1),
      "Shuffles: each batch is drawn at random, and leaves at least this many rows behind.",
      { note: "in order" },
    ),
    shuffleSeed: option(
      z.int({ error: "must be a whole number" }),
      "The same seed and the same rows give the same batches, unless the batcher restarts or `maxWaitS` passes.",
      { note: "a fresh seed" },
    ),
    maxWaitS: option(
      seconds,
      "Releases a short batch once a row has waited this many seconds. With a shuffle, the time counts from the last batch.",
      { note: "none" },
    ),
    maxRows: option(
      wholeNumber(1),
      "With this many unfinished rows the batcher is full, and `add` waits for room or for its `signal`. One addition of any size fits.",
      { default: 1_000_000, note: "or twice what a batch needs" },
    ),
    maxDeliveries: option(
      wholeNumber(1),
      "A batch that consumers have taken this often without finishing it is set aside, so that the batches behind it go on.",
      { note: "no limit" },
    ),
  },
});

/** How many rows a named batcher must hold before a whole batch is ready. */
export function rowsForBatch({ batchSize, shuffleBufferMinSize }: BatcherOptions): number {
  return batchSize + (shuffleBufferMinSize === undefined ? 0 : Math.max(shuffleBufferMinSize, batchSize));
}

/** How many rows make a named batcher full. */
export function maxRowsOf(options: BatcherOptions): number {
  return options.maxRows ?? Math.max(batcherOptions.defaults.maxRows, 2 * rowsForBatch(options));
}
