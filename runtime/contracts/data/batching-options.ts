import * as z from "zod/mini";
import { option, optionSet, required } from "../options/option-set";
import { wholeNumber } from "../options/schemas";

// The options of the in-process batchers of "troupe/data".

/** A seed is often a hash, so it may lie beyond the safe integers. */
const notSeed = { error: "must be a whole number" };
export const seed = z.number(notSeed).check(z.refine(Number.isInteger, notSeed));

const notBatchSize = { error: "must be a whole number of at least 1, or null" };

export const orderedBatcherOptions = optionSet({
  options: {
    batchSize: required(
      z.nullable(z.int(notBatchSize).check(z.gte(1, notBatchSize))),
      "Rows in each batch. With `null`, each block is a batch.",
    ),
  },
});

export const shufflingBatcherOptions = optionSet({
  name: "ShufflingBatcherOptions",
  options: {
    batchSize: required(wholeNumber(1), "Rows in each batch."),
    shuffleBufferMinSize: option(
      wholeNumber(0),
      "Rows that stay held after each batch, until `doneAdding()`. More rows mix better, but delay the first batch.",
      { note: "`batchSize`" },
    ),
    shuffleSeed: option(z.nullable(seed), "The same seed and the same calls give the same batches.", {
      note: "a fresh seed",
    }),
  },
});
