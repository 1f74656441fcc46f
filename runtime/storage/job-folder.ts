import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join, sep } from "node:path";
import { troupeError } from "../contracts/errors/errors";
import type { FailureReport } from "../contracts/jobs/report";
import type { JobOptions } from "../contracts/options/types";
import type { CodeRef } from "../contracts/target";
import { renameWithRetriesSync, syncFolder } from "./atomic-file";
import { checkLease, confirmLease } from "./lock/lease";
import { BUNDLE_FILE, PORTABLE_FILE } from "./workspace";

/**
 * The files of a job. A job is its folder: `node dist/job.js <folder>` runs the job with nothing else, not even a
 * runtime. The files that hold JSON or an encoded value appear whole or not at all.
 *
 * Later releases must be able to read the folders of earlier ones, so the files' names and the keys of the types below
 * must stay. `test/release/format-1/` holds such folders.
 */
export interface JobPaths {
  readonly folder: string;
  readonly bundle: string;
  /** A `JobSubmission`, as JSON. */
  readonly submission: string;
  /** A folder with a file for each shared value in the arguments, if there is any. Jobs share these files as hard links. */
  readonly values: string;
  /** The submitter's environment, as JSON. Only the file's owner can read it. */
  readonly environment: string;
  readonly stdout: string;
  readonly stderr: string;
  /** A `JobOutcome`, as an encoded value. */
  readonly result: string;
  /** The result of a job that has returned, until its pending work is over. It is whole once `returned` is there. */
  readonly heldResult: string;
  /** A few words on the value that the job returned. */
  readonly brief: string;
  /** A `FailureReport`, as JSON. */
  readonly report: string;
  /** A `JobCheckpoint`, as an encoded value. */
  readonly checkpoint: string;
  /** A marker, left by a runner that ends in order to be run again. */
  readonly requeue: string;
  /**
   * A marker, left when the job's function returns and removed if the job fails after all. Beside a result, it says that
   * the job is done. Its text, if it has any, is a warning about work that the job had not finished.
   */
  readonly returned: string;
  /** A marker, left when a stop signal has reached the runner or one of the job's child processes. */
  readonly interrupted: string;
  /** A marker, left before the job is sent the signal that cancels it. A shutdown may send the same signal. */
  readonly cancel: string;
  /** A `JobProgress`, as JSON. */
  readonly progress: string;
  /** What the job has given to `logMetrics`. `job-metrics.ts` has the format. */
  readonly metrics: string;
  /** A journal with the result of each step that is done. */
  readonly steps: string;
  /** The `JobSteps` of the latest attempt, as JSON. */
  readonly stepSummary: string;
  /** The `FailureReport` of each earlier attempt that left one, as a JSON object whose keys are the attempts' numbers. */
  readonly earlierReports: string;
  /** A folder with the `result` file of each job in the arguments, under that job's id, from when all of those are done. */
  readonly inputs: string;

  // Only a job on a cluster has the files below.

  /** The bundle that runs on the cluster, which holds the job's packages too. */
  readonly portable: string;
  /** The runtime's `Briefing` for the job's supervisor, as JSON. */
  readonly briefing: string;
  /** The supervisor's `AttemptNews` for the runtime, as JSON. */
  readonly news: string;
}

/** One call of the user's code, with all that it takes to repeat the call. */
export interface StoredCall {
  readonly code: CodeRef;
  /** The encoded arguments, in base 64. */
  readonly args: string;
  /** Set for a call that a pipeline's stage or a replica got, which is repeated on an instance of its own. */
  readonly scratch?: ScratchInstance | undefined;
}

/** How to make the instance on which a stage's or a replica's call is repeated. */
export interface ScratchInstance {
  /** The constructor's encoded arguments, in base 64. */
  readonly args: string;
  /** Absent for a stage, which has only one method. */
  readonly replica?:
    { readonly application: string; readonly method: string; readonly userConfig: unknown } | undefined;
  /** The message of the error that the call failed with, if that is known. */
  readonly errorMessage: string | undefined;
}

/** What a pipeline saves, as JSON, for each failed row that can be debugged. */
export interface FailedCall extends StoredCall {
  readonly cwd: string;
  readonly env: Record<string, string>;
  /** A dotenv file whose variables are laid over `env`. They are not stored. */
  readonly envFile?: string | undefined;
}

export function failedCallPath(pipelineFolder: string, index: number): string {
  return join(pipelineFolder, `call-${index}.json`);
}

/** What the runner reads. It holds the options that were set for the job, so a new option reaches the runner by itself. */
export interface JobSubmission extends StoredCall, JobOptions {
  readonly id: string;
  readonly cwd: string;
  /** The workspace, which the paths in the bundle are relative to. */
  readonly root: string;
  readonly array?: { readonly id: string; readonly index: number } | undefined;
  /** The variables whose values `troupe.json` has put into the arguments, and which may be secrets whatever their names. */
  readonly maskedVariables?: readonly string[] | undefined;
}

/** What the next attempt runs in place of the submission. */
export interface JobCheckpoint {
  /** Another export of the job's code, with its file relative to the workspace. */
  readonly target?: Omit<CodeRef, "bundle"> | undefined;
  readonly args: readonly unknown[];
  readonly state?: unknown;
}

/** What the job returned or threw. */
export type JobOutcome =
  | { readonly ok: true; readonly value: unknown }
  /** `hasDeclined` says that the job ended itself when it was warned, and `isTimeout` that this was of its time limit. */
  | { readonly ok: false; readonly error: unknown; readonly hasDeclined?: boolean; readonly isTimeout?: boolean };

export function jobPaths(folder: string): JobPaths {
  return {
    folder,
    bundle: join(folder, BUNDLE_FILE),
    submission: join(folder, "submission.json"),
    values: join(folder, "values"),
    environment: join(folder, "environment.json"),
    stdout: join(folder, "stdout.log"),
    stderr: join(folder, "stderr.log"),
    result: join(folder, "result.bin"),
    heldResult: join(folder, "result.held"),
    brief: join(folder, "result.txt"),
    report: join(folder, "report.json"),
    checkpoint: join(folder, "checkpoint.bin"),
    requeue: join(folder, "requeue"),
    returned: join(folder, "returned"),
    interrupted: join(folder, "interrupted"),
    progress: join(folder, "progress.json"),
    metrics: join(folder, "metrics.jsonl"),
    steps: join(folder, "steps.journal"),
    stepSummary: join(folder, "steps.json"),
    earlierReports: join(folder, "earlier-reports.json"),
    inputs: join(folder, "inputs"),
    portable: join(folder, PORTABLE_FILE),
    briefing: join(folder, "briefing.json"),
    news: join(folder, "attempt.json"),
    cancel: join(folder, "cancel"),
  };
}

/** Where a job's folder of `inputs` has the result of the job with this id. */
export function inputPath(inputs: string, jobId: string): string {
  return join(inputs, `${jobId}.bin`);
}

export function inputIdsIn(inputs: string): string[] {
  const files = existsSync(inputs) ? readdirSync(inputs) : [];
  return files.filter((file) => file.endsWith(".bin")).map((file) => basename(file, ".bin"));
}

/** What the file `earlierReports` holds. */
export type EarlierReports = Partial<Record<number, FailureReport>>;

/** Leaves a marker that the job can do without. It is empty, so that even a full disk mostly has room for it. */
export function tryMark(path: string): void {
  checkLease();
  try {
    writeFileSync(path, "", { mode: 0o600 });
  } catch {
    // Whoever reads the folder falls back on its other files.
  }
}

/** Makes the held result the job's result, with which the job is done. */
export function releaseResult(paths: JobPaths, warning: string): void {
  confirmLease();
  if (warning) writeFileSync(paths.returned, warning, { mode: 0o600 });
  // The result comes last, because a folder that has a result counts as that of a job that has ended.
  renameWithRetriesSync(paths.heldResult, paths.result);
  syncFolder(paths.folder);
  checkLease();
}

/** Gives what `parse` makes of a job's file, or throws an error that names the file. */
export function parseJobFile<T>(path: string, bytes: Buffer, parse: (bytes: Buffer) => T): T {
  try {
    return parse(bytes);
  } catch (cause) {
    const message = `${path} is damaged, and was left as it is. Restore it from a backup, or submit the job again.`;
    throw troupeError("STATE_DAMAGED", message, { cause });
  }
}

function readJson(path: string): unknown {
  return parseJobFile(path, readFileSync(path), (bytes): unknown => JSON.parse(bytes.toString()));
}

export function readSubmission({ submission }: JobPaths): JobSubmission {
  return readJson(submission) as JobSubmission;
}

/** Where a path from a job's files lies in the workspace at `root`, which may have been moved since the submission. */
export function rebased(path: string, submission: Pick<JobSubmission, "root">, root: string): string {
  const wasInWorkspace = (path + sep).startsWith(submission.root + sep);
  return wasInWorkspace ? root + path.slice(submission.root.length) : path;
}

export function readEnvironment({ environment }: JobPaths): Record<string, string> {
  return readJson(environment) as Record<string, string>;
}
