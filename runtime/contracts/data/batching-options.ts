import * as z from "zod/mini";
import { option, optionSet, required, typed } from "../options/option-set";

// The options of the in-process batchers of "troupe/data".

/** A seed is often a hash, so it may lie beyond the safe integers. */
const notSeed = { error: "must be a whole number" };
export const seed = z.number(notSeed).check(z.refine(Number.isInteger, notSeed));

/** A size is often computed, so the message shows what it came to. */
function size(least: number, otherwise = ""): z.ZodMiniNumberFormat {
  const error = ({ input }: { input?: unknown }): string =>
    `must be a whole number of at least ${least}${otherwise}, but is ${String(input)}`;
  return z.int({ error }).check(z.gte(least, { error }));
}

export const orderedBatcherOptions = optionSet({
  options: {
    batchSize: required(z.nullable(size(1, ", or null")), "Rows in each batch. With `null`, each block is a batch."),
  },
});

export const shufflingBatcherOptions = optionSet({
  name: "ShufflingBatcherOptions",
  options: {
    batchSize: required(size(1), "Rows in each batch."),
    shuffleBufferMinSize: option(
      typed("number", z.nullable(size(0))),
      "Rows that stay held after each batch, until `doneAdding()`. More rows mix better, but delay the first batch.",
      { note: "`batchSize`" },
    ),
    shuffleSeed: option(z.nullable(seed), "The same seed and the same calls give the same batches.", {
      note: "a fresh seed",
    }),
  },
});
