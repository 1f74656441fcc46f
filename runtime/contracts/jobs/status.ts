import type { SourceLocation } from "../errors/errors";

export type JobState = "QUEUED" | "RUNNING" | "DONE" | "FAILED" | "CANCELLED" | "TIMEOUT";

export interface JobProgress {
  /** From 0 to 1. */
  readonly fraction: number;
  readonly message: string;
}

export interface JobInfo {
  readonly id: string;
  /** For a member of an array: the array's id, and the member's index in the array. */
  readonly array: { readonly id: string; readonly index: number } | null;
  readonly target: string;
  /** For a member of an array, a few words on its arguments; otherwise empty. */
  readonly label: string;
  /** A few words on what the job returned; empty unless the job is `DONE`. */
  readonly result: string;
  /** What a running job has last reported. */
  readonly progress: JobProgress | null;
  /** For a job on a cluster: the cluster's name, and the id that the engine has given the job. */
  readonly cluster: { readonly name: string; readonly engineId: string | null } | null;
  /** @internal Whether the job was run for a debugger's sake. */
  readonly isDebugRun: boolean;
  /** The number of the latest or coming attempt, from 1. */
  readonly attempt: number;
  readonly state: JobState;
  /** Why the job failed, what it is waiting for, or what it had not finished when it was ended; otherwise empty. */
  readonly message: string;
  /** @internal See `Explanation`. */
  readonly summary?: string | undefined;
  /** Where a failed job's error was thrown. */
  readonly location?: SourceLocation | undefined;
  /** The process of a job that is running on this machine. */
  readonly pid: number | null;
  readonly submittedAtMs: number;
  readonly startedAtMs: number | null;
  readonly endedAtMs: number | null;
}

export function hasEnded(state: JobState): boolean {
  return state !== "QUEUED" && state !== "RUNNING";
}

export function hasFailed(state: JobState): boolean {
  return state === "FAILED" || state === "TIMEOUT";
}
