import type { SourceLocation } from "../errors/errors";

export type JobState = "QUEUED" | "RUNNING" | "DONE" | "FAILED" | "CANCELLED" | "TIMEOUT";

export interface JobProgress {
  /** From 0 to 1. */
  readonly fraction: number;
  readonly message: string;
}

export interface JobInfo {
  readonly id: string;
  /** For a member of an array: the array's id, and its own place in it. */
  readonly array: { readonly id: string; readonly index: number } | null;
  readonly target: string;
  /** For a member of an array, a few words on its arguments; otherwise empty. */
  readonly label: string;
  /** A few words on what it returned, once it has. */
  readonly result: string;
  /** What a running job has last reported. */
  readonly progress: JobProgress | null;
  /** For a job on a cluster: which, and the id that the engine has given it. */
  readonly cluster: { readonly name: string; readonly engineId: string | null } | null;
  /** @internal Whether it was run for a debugger's sake. */
  readonly isDebugRun: boolean;
  /** From 1. */
  readonly attempt: number;
  readonly state: JobState;
  /** Why it failed, or what it is waiting for; otherwise empty. */
  readonly message: string;
  readonly location?: SourceLocation | undefined;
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
