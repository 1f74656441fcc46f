import { CALL_OPTION_RULES } from "../../sdk/call-options";
import { aboveZero, oneOf, type Rule, trueOrFalse, wholeNumber } from "../options/check-options";
import type {
  BatchesOptions,
  BatchStageOptions,
  ReadOptions,
  RunOptions,
  ShuffleOptions,
  StageOptions,
  WriteOptions,
} from "../options/types";

const isText = (value: unknown): value is string => typeof value === "string";
const texts: Rule = ["an array of strings", (value) => Array.isArray(value) && value.every(isText)];
const delimiter: Rule = [
  "one ASCII character other than a quote or a line break",
  (value) => isText(value) && /^\p{ASCII}$/u.test(value) && !'"\r\n'.includes(value),
];
const columnType = oneOf("text", "number", "bigint", "boolean", "date");
const amount: Rule = ["a number of at least 0", (value) => typeof value === "number" && value >= 0 && value < Infinity];
const batchFormat = oneOf("rows", "columns");
const errors = { onError: oneOf("stop", "skip", "retry"), retries: wholeNumber(0) };

export const READ_RULES = {
  onError: errors.onError,
  format: oneOf("csv", "tsv", "jsonl", "json", "parquet", "arrow", "text"),
  encoding: ['the label of an encoding, such as "utf-8", "windows-1250" or "shift_jis"', isEncoding],
  delimiter,
  decimal: oneOf(".", ","),
  quotes: trueOrFalse,
  header: trueOrFalse,
  columns: texts,
  skipLines: wholeNumber(0),
  nullValues: texts,
  types: [
    `"text", or an object in which each column is ${columnType[0]}`,
    (value) =>
      value === "text" || (typeof value === "object" && value !== null && Object.values(value).every(columnType[1])),
  ],
  keepBlankLines: trueOrFalse,
  timestamps: oneOf("date", "text"),
} satisfies Record<keyof ReadOptions, Rule>;

export const STAGE_RULES = {
  ...errors,
  concurrency: wholeNumber(1),
  cpus: amount,
  gpus: wholeNumber(0),
  memoryGb: amount,
  args: ["an array of arguments", Array.isArray],
} satisfies Record<keyof StageOptions, Rule>;

export const BATCH_STAGE_RULES = { ...STAGE_RULES, batchSize: wholeNumber(1), format: batchFormat } satisfies Record<
  keyof BatchStageOptions,
  Rule
>;

export const SHUFFLE_RULES = {
  shuffleBufferMinSize: wholeNumber(1),
  shuffleSeed: ["a whole number", Number.isInteger],
  epoch: wholeNumber(0),
} satisfies Record<keyof ShuffleOptions, Rule>;

export const RUN_RULES = {
  ...errors,
  signal: CALL_OPTION_RULES.signal,
  onProgress: ["a function", (value) => typeof value === "function"],
  showProgress: trueOrFalse,
  maxMemoryMb: aboveZero,
  cluster: ["a cluster's name", isText],
  priority: oneOf("LOW", "MEDIUM", "HIGH"),
  limits: [
    'an object with numbers above 0 in "cpus", "gpus" or "memoryGb"',
    (value) =>
      typeof value === "object" &&
      Object.entries(value ?? [0]).every(
        ([key, most]) => ["cpus", "gpus", "memoryGb"].includes(key) && (most === undefined || aboveZero[1](most)),
      ),
  ],
} satisfies Record<keyof RunOptions, Rule>;

export const BATCHES_RULES = {
  ...RUN_RULES,
  ...SHUFFLE_RULES,
  batchSize: wholeNumber(1),
  dropLast: trueOrFalse,
  format: batchFormat,
} satisfies Record<keyof BatchesOptions, Rule>;

export const WRITE_RULES = {
  ...RUN_RULES,
  format: oneOf("csv", "tsv", "jsonl", "parquet"),
  resume: trueOrFalse,
  delimiter,
  escapeFormulas: trueOrFalse,
  compression: oneOf("snappy", "zstd", "gzip", "none"),
} satisfies Record<keyof WriteOptions, Rule>;

function isEncoding(label: unknown): boolean {
  try {
    return isText(label) && Boolean(new TextDecoder(label));
  } catch {
    return false;
  }
}
