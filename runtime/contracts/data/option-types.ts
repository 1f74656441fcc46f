import type { Priority } from "../cluster/status";
import type { ResourceOptions } from "../options/types";
import type { PipelineInfo } from "./status";

/** What to do when a row cannot be read, or a stage throws for it. The row is saved with its error either way. */
export interface ErrorOptions {
  /** `"skip"` goes on without the row, and `"retry"` tries again before it stops. Default: `"stop"`. */
  onError?: "stop" | "skip" | "retry";
  /** Further tries before it stops or skips, after waits that double from 0.1 s. Default: 3 for `"retry"`, else 0. */
  retries?: number;
}

export type ColumnType = "text" | "number" | "bigint" | "boolean" | "date";
export type InputFormat = "csv" | "tsv" | "jsonl" | "json" | "parquet" | "arrow" | "text";

/** Each of these overrides a guess. */
export interface ReadOptions extends Pick<ErrorOptions, "onError"> {
  /** Default: by the file's extension. */
  format?: InputFormat;
  /** A label that `TextDecoder` knows. Default: UTF-8, UTF-16 or Windows-1252, whichever fits. */
  encoding?: string;
  /** CSV: the character between cells. Default: a comma, semicolon, tab or `|`, whichever fits. */
  delimiter?: string;
  /** CSV: `false` makes every quote ordinary text, as in many TSV files. Default: true. */
  quotes?: boolean;
  /** CSV: the decimal mark. Default: whichever each column uses. */
  decimal?: "." | ",";
  /** CSV: whether there is a line of column names. Default: true. */
  header?: boolean;
  /** CSV: the columns' names, in place of the header's. */
  columns?: string[];
  /** CSV: how many lines stand above the header. Default: those that look like a title. */
  skipLines?: number;
  /** CSV: what stands for a missing value besides an empty cell, such as `["NA"]`. */
  nullValues?: string[];
  /** The types of columns by name, or `"text"` to leave every cell of a CSV file as typed. Default: inferred. */
  types?: Record<string, ColumnType> | "text";
  /** CSV and text: whether an empty line is a row. Default: false. */
  keepBlankLines?: boolean;
  /** Parquet and Arrow: `"text"` gives ISO 8601, which keeps microseconds and nanoseconds. Default: `"date"`. */
  timestamps?: "date" | "text";
}

export interface StageOptions extends ErrorOptions {
  /** Blocks that the stage works on at once. Default: as many as the CPUs allow; 1 for a closure. */
  concurrency?: number;
  /** CPUs that each of those takes from the pipeline's budget. Default: 1, or less where `concurrency` needs that. */
  cpus?: number;
  /** GPUs that each of its workers holds. Default: 0. */
  gpus?: number;
  /** GiB of memory that each of its workers reserves. Default: none. */
  memoryGb?: number;
  /** For a class: its constructor's arguments. */
  args?: unknown[];
}

export interface BatchStageOptions extends StageOptions {
  /** The most rows in one call. Default: 1,024. */
  batchSize?: number;
  /** With `"columns"` a batch is an object of columns, where those of numbers are `Float64Array`s. Default: `"rows"`. */
  format?: "rows" | "columns";
}

export interface ShuffleOptions {
  /** Rows to draw from. At least as many as the dataset has gives a full shuffle. */
  shuffleBufferMinSize: number;
  /** Default: a fresh one for each run. */
  shuffleSeed?: number;
  /** Gives another order for the same seed. Default: 0. */
  epoch?: number;
}

/** Options of whatever runs a pipeline. `onError` and `retries` apply to the stages that do not set their own. */
export interface RunOptions extends ErrorOptions {
  /** Cancels the run, which rejects with the signal's reason. */
  signal?: AbortSignal;
  /** Called a few times a second, and once at the end. */
  onProgress?: (progress: PipelineInfo) => void;
  /** Whether to draw a line of progress on standard error. Default: if that is a terminal. */
  showProgress?: boolean;
  /** MiB for the blocks that are under way, and as much for a shuffle buffer. Default: 1,024. */
  maxMemoryMb?: number;
  /** The cluster in `troupe.json` on which its exported functions and classes run. Default: this machine. */
  cluster?: string;
  /** On this machine, a pipeline gets its CPUs before those of a lower priority. Default: `"MEDIUM"`. */
  priority?: Priority;
  /** The most that it uses, and asks a cluster for. Default: no limit. */
  limits?: ResourceOptions;
}

export interface BatchesOptions extends RunOptions, Partial<ShuffleOptions> {
  /** Default: 256. */
  batchSize?: number;
  /** Leaves out a last batch that is short. Default: false. */
  dropLast?: boolean;
  /** As for `mapBatches`. */
  format?: "rows" | "columns";
}

export interface WriteOptions extends RunOptions {
  /** `"csv"`, `"tsv"`, `"jsonl"` or `"parquet"`. Default: by the file's extension. */
  format?: "csv" | "tsv" | "jsonl" | "parquet";
  /** Whether to go on from an interrupted write of the same file. Default: true. */
  resume?: boolean;
  /** CSV: the character between cells. Default: a comma, or a tab for TSV. */
  delimiter?: string;
  /** CSV: puts `'` before text that a spreadsheet would run as a formula. Default: true. */
  escapeFormulas?: boolean;
  /** Parquet: `"snappy"`, `"zstd"`, `"gzip"` or `"none"`. Default: `"snappy"`. */
  compression?: "snappy" | "zstd" | "gzip" | "none";
}
