import type { SourceLocation } from "../errors/errors";

export type PipelineState = "RUNNING" | "DONE" | "FAILED" | "CANCELLED";

/** One run of a dataset, as the process that drives it reports it. */
export interface PipelineInfo {
  readonly id: string;
  /** As in `reviews/*.csv → scored.jsonl`. */
  readonly name: string;
  /** The file that the run writes, if any. */
  readonly output: string | null;
  readonly state: PipelineState;
  /** Why the run failed; otherwise empty. */
  readonly message: string;
  /** @internal See `Explanation`. */
  readonly summary?: string | undefined;
  /** Where a failure was thrown or, failing that, the line of the input at which the run stopped. */
  readonly location?: SourceLocation | undefined;
  /** @internal The first step, if it is an export, as in `score.ts:Scorer`. */
  readonly target?: string | undefined;
  /** @internal Without a `target`: where the program added the first step or made the dataset, or the first input file. */
  readonly source?: SourceLocation | undefined;
  /** The process that drives the run. */
  readonly pid: number;
  readonly startedAtMs: number;
  readonly endedAtMs: number | null;
  /** Rows of the source that are done, the resumed ones included. */
  readonly rowsIn: number;
  readonly rowsOut: number;
  /** Rows of the source that an earlier, interrupted run had done. */
  readonly resumedRows: number;
  readonly failedRows: number;
  /** From 0 to 1, or `null` for a source of unknown size. */
  readonly fraction: number | null;
  readonly rowsPerS: number;
  readonly remainingS: number | null;
  readonly stages: readonly StageInfo[];
  /** The first few of the failed rows. */
  readonly failures: readonly FailedRow[];
  /** The file of JSON Lines that holds all failed rows. */
  readonly failuresFile: string | null;
  readonly warnings: readonly string[];
}

/** Steps that run together in one process. */
export interface StageInfo {
  /** As in `read → clean → score`. */
  readonly name: string;
  readonly place: "caller" | "pool" | "actors";
  /** Blocks that the stage is working on. */
  readonly running: number;
  /** Blocks that wait for the stage. */
  readonly queued: number;
  readonly rows: number;
  /** The time that the stage's blocks have taken, added up. */
  readonly busyMs: number;
  /** Rows or batches that have failed, and wait for their next try. */
  readonly retrying?: number | undefined;
  /** Calls that wait for their turn under the stage's `rate`. */
  readonly waitingForRate?: number | undefined;
}

export interface FailedRow {
  /** @internal The code that failed, where the row can be given to it again under a debugger. */
  readonly bundle?: string | undefined;
  /** As in `reviews/a.csv:17`. */
  readonly place: string;
  readonly step: string;
  readonly message: string;
  /** @internal See `Explanation`. */
  readonly summary?: string | undefined;
  /** @internal Set if the message begins with the place: the rest of the message. */
  readonly reason?: string | undefined;
  /** Where the error was thrown or, failing that, where the row is in its file. */
  readonly location?: SourceLocation | undefined;
}

/** What a write has done. */
export interface WriteSummary {
  /** The file's absolute path. */
  readonly path: string;
  /** The rows in the file. */
  readonly rows: number;
  /** Rows of the input that an interrupted write had done, and that were not done again. */
  readonly resumedRows: number;
  readonly failedRows: number;
  /** The file that holds the failed rows, with their errors. */
  readonly failuresFile: string | null;
  readonly warnings: readonly string[];
  readonly elapsedMs: number;
}

/** @internal What a write would take over from an interrupted write of its file, as long as the input is the same. */
export interface SavedWork {
  /** Rows of the input that are done. */
  readonly savedRows: number;
  /** Whether any of them were done by another version of the code, or `null` if that cannot be told. */
  readonly isCodeChanged: boolean | null;
  /** Rows that are done, but with other stages or arguments. The write discards them. */
  readonly discardedRows: number;
}
