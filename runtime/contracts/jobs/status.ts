import type { SourceLocation } from "../errors/errors";

export type JobState = "QUEUED" | "RUNNING" | "DONE" | "FAILED" | "CANCELLED" | "TIMEOUT";

export interface JobProgress {
  /** From 0 to 1. */
  readonly fraction: number;
  readonly message: string;
}

/** An attempt that has failed or was cancelled, and after which the job was tried again. */
export interface JobAttempt {
  readonly attempt: number;
  readonly state: JobState;
  /** The first line of why it failed. */
  readonly message: string;
  readonly location?: SourceLocation | undefined;
  readonly endedAtMs: number;
}

/** One call of `step()`. */
export interface JobStep {
  readonly name: string;
  /** `SKIPPED` is a step that an earlier attempt had done. `RUNNING`, in a job that has ended, is one that was cut short. */
  readonly state: "RUNNING" | "DONE" | "SKIPPED" | "FAILED";
  /** How long it took; `null` unless it ran to its end. */
  readonly durationMs: number | null;
}

/** The steps of a job's latest attempt. */
export interface JobSteps {
  /** How many steps are done, the skipped ones included. */
  readonly done: number;
  /** Up to 20 steps, in the order of their start: those that are running or have failed, and the latest others. */
  readonly latest: readonly JobStep[];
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
  /** For a debug run of a job that has failed: the id of that job. */
  readonly repeats: string | null;
  /** The name of the schedule that started the job. */
  readonly schedule: string | null;
  /** The number of the latest or coming attempt, from 1. */
  readonly attempt: number;
  /** The last ten attempts after which the job was retried, oldest first. */
  readonly earlierAttempts: readonly JobAttempt[];
  /** `null` for a job that has not called `step()`. */
  readonly steps: JobSteps | null;
  readonly state: JobState;
  /** Why the job failed, what it is waiting for, or what it had not finished when it was ended; otherwise empty. */
  readonly message: string;
  /** For a job that has failed without starting, because a job that it depends on was not done: that job's id. */
  readonly failedDependency?: string | undefined;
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

/** Whether the job has failed, timed out or been cancelled. */
export function hasEndedUndone(state: JobState): boolean {
  return hasEnded(state) && state !== "DONE";
}
