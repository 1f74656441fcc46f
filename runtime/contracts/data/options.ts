import * as z from "zod/mini";
import { priority } from "../cluster/options";
import { DEFAULT_PRIORITY } from "../cluster/status";
import { resourceOptions } from "../options/common";
import { option, optionSet, required, typed } from "../options/option-set";
import { abortSignal, aboveZero, anyWholeNumber, callback, nonEmptyText, oneOf, trueOrFalse } from "../options/schemas";
import type { ResourceOptions } from "../options/types";
import { backoffOptions, paceOptions } from "../retries/options";
import { seed } from "./batching-options";
import type { PipelineInfo } from "./status";

/** How often `onError: "retry"` tries again, unless `retries` is set. */
export const DEFAULT_RETRIES = 3;

const notDelimiter = { error: "must be one ASCII character other than a quote or a line break" };
export const delimiter = z.string(notDelimiter).check(z.regex(/^(?!["\r\n])\p{ASCII}$/u, notDelimiter));

const notAmount = { error: "must be a number of at least 0" };
const amount = z.number(notAmount).check(z.gte(0, notAmount));

const batchFormat = option(
  oneOf("rows", "columns"),
  'With `"columns"`, a batch is an object of columns, and a column of numbers is a `Float64Array`.',
  { default: "rows" },
);

export const errorOptions = optionSet({
  name: "ErrorOptions",
  description:
    "What to do when a row cannot be read, or a stage throws for it. The row is saved with its error either way.",
  options: {
    onError: option(
      oneOf("stop", "skip", "retry"),
      '`"skip"` goes on without the row. `"retry"` tries the row again before the run stops.',
      { default: "stop" },
    ),
    retries: option(anyWholeNumber(-1), "Further tries before the run stops or skips the row, or -1 for no limit.", {
      note: `${DEFAULT_RETRIES} for \`"retry"\`, else 0`,
    }),
    backoff: option(backoffOptions.schema, "The waits between tries: `initialS`, doubling up to `maxS`.", {
      note: "0.1 s, up to 10 s",
    }),
  },
});

export const stageOptions = optionSet({
  name: "StageOptions",
  extends: [errorOptions, paceOptions],
  options: {
    concurrency: option(anyWholeNumber(1), "Workers that the stage uses at once.", {
      note: "as many as the CPUs allow; 1 for a closure, or with `inFlight`",
    }),
    timeoutS: option(aboveZero, "Seconds after which one try of a row or a batch fails.", { note: "none" }),
    envFile: option(
      nonEmptyText,
      "A dotenv file, relative to the workspace, whose variables the stage's workers get too. It is read for each run and never stored.",
      { note: "none" },
    ),
    cpus: option(amount, "CPUs that each running block takes from the pipeline's budget.", {
      default: 1,
      note: "or less if `concurrency` needs that",
    }),
    gpus: option(anyWholeNumber(0), "GPUs that each of the stage's workers holds.", { default: 0 }),
    memoryGb: option(amount, "GiB of memory that each of the stage's workers reserves.", { note: "none" }),
    args: option(
      z.array(z.unknown(), { error: "must be an array of arguments" }),
      "A class's constructor gets these, and a function gets them after its row or batch.",
    ),
  },
});

export const batchStageOptions = optionSet({
  name: "BatchStageOptions",
  extends: [stageOptions],
  options: {
    batchSize: option(anyWholeNumber(1), "The most rows in one call.", { default: 1024 }),
    format: batchFormat,
  },
});

export const shuffleOptions = optionSet({
  name: "ShuffleOptions",
  options: {
    shuffleBufferMinSize: required(
      anyWholeNumber(1),
      "Rows to draw from. A buffer as large as the dataset gives a full shuffle.",
    ),
    shuffleSeed: option(seed, "Makes the order repeatable.", { note: "a fresh seed for each run" }),
    epoch: option(anyWholeNumber(0), "Gives another order for the same seed.", { default: 0 }),
  },
});

const resourceLimits = typed(
  "ResourceOptions",
  z.custom<ResourceOptions>(areLimits, {
    error: 'must be an object with numbers above 0 in "cpus", "gpus" or "memoryGb"',
  }),
);

export const runOptions = optionSet({
  name: "RunOptions",
  description:
    "Options of whatever runs a pipeline. `onError`, `retries` and `backoff` apply to the stages that do not set their own.",
  extends: [errorOptions],
  options: {
    signal: option(abortSignal, "Cancels the run, which then rejects with the signal's reason."),
    onProgress: option(
      callback<(progress: PipelineInfo) => void>("(progress: PipelineInfo) => void"),
      "Called a few times a second, and once at the end.",
    ),
    showProgress: option(trueOrFalse, "Whether to draw a line of progress on standard error.", {
      note: "if that is a terminal",
    }),
    maxMemoryMb: option(aboveZero, "MiB for the blocks that are under way, and as much again for a shuffle buffer.", {
      default: 1024,
    }),
    cluster: option(
      z.string({ error: "must be a cluster's name" }),
      "The cluster in `troupe.json` on which the pipeline's exported functions and classes run.",
      { note: "this machine" },
    ),
    priority: option(priority, "On this machine, a pipeline gets its CPUs before pipelines of a lower priority.", {
      default: DEFAULT_PRIORITY,
    }),
    limits: option(resourceLimits, "The most that the pipeline uses, and asks a cluster for.", { note: "no limit" }),
  },
});

export const batchesOptions = optionSet({
  name: "BatchesOptions",
  extends: [runOptions, shuffleOptions.partial()],
  options: {
    batchSize: option(anyWholeNumber(1), "Rows in each batch.", { default: 256 }),
    dropLast: option(trueOrFalse, "Leaves out a last batch that is short.", { default: false }),
    format: batchFormat,
  },
});

export const writeOptions = optionSet({
  name: "WriteOptions",
  extends: [runOptions],
  options: {
    format: option(oneOf("csv", "tsv", "jsonl", "parquet"), '`"csv"`, `"tsv"`, `"jsonl"` or `"parquet"`.', {
      note: "by the file's extension",
    }),
    resume: option(trueOrFalse, "Whether to go on from an interrupted write of the same file.", { default: true }),
    delimiter: option(delimiter, "CSV: the character between cells.", { note: "a comma, or a tab for TSV" }),
    escapeFormulas: option(trueOrFalse, "CSV: puts `'` before text that a spreadsheet would run as a formula.", {
      default: true,
    }),
    compression: option(
      oneOf("snappy", "zstd", "gzip", "none"),
      'Parquet: `"snappy"`, `"zstd"`, `"gzip"` or `"none"`.',
      {
        default: "snappy",
      },
    ),
  },
});

function areLimits(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  const isLimit = ([key, most]: [string, unknown]): boolean =>
    Object.hasOwn(resourceOptions.options, key) && (most === undefined || aboveZero.safeParse(most).success);
  return Object.entries(value).every(isLimit);
}
