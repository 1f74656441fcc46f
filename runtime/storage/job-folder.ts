import { readFileSync } from "node:fs";
import { join, sep } from "node:path";
import { codeOf } from "../base/thrown";
import { troupeError } from "../contracts/errors/errors";
import type { CodeRef } from "../contracts/target";
import { BUNDLE_FILE, PORTABLE_FILE } from "./workspace";

/** The files of a job. Its runner needs nothing else, not even a runtime. Each but the logs appears whole or not at all. */
export interface JobPaths {
  readonly folder: string;
  readonly bundle: string;
  /** A `JobSubmission`, as JSON. */
  readonly submission: string;
  /** The submitter's environment, as JSON. Only its owner can read it. */
  readonly environment: string;
  readonly stdout: string;
  readonly stderr: string;
  /** A `JobOutcome`, as an encoded value. */
  readonly result: string;
  /** A few words on the value that it returned. */
  readonly brief: string;
  /** A `FailureReport`, as JSON. */
  readonly report: string;
  /** A `JobCheckpoint`, as an encoded value. */
  readonly checkpoint: string;
  /** Left by a runner that ends in order to be run again. */
  readonly requeue: string;
  /** A `JobProgress`, as JSON. */
  readonly progress: string;
  /** The rest are for a job on a cluster. This is the bundle that runs there. */
  readonly portable: string;
  /** A `Briefing` for its keeper, as JSON. */
  readonly briefing: string;
  /** The keeper's `AttemptNews`, as JSON. */
  readonly news: string;
  /** Left by a cancellation. */
  readonly cancel: string;
}

/** One call of the user's code, with all that it takes to make it again. */
export interface StoredCall {
  readonly code: CodeRef;
  /** The encoded arguments, in base 64. */
  readonly args: string;
  /** Set for a call that a pipeline's stage or a replica got, which is repeated on an instance of its own. */
  readonly scratch?: ScratchInstance | undefined;
}

export interface ScratchInstance {
  /** The constructor's encoded arguments, in base 64. */
  readonly args: string;
  /** For a replica; a stage has only one method. */
  readonly replica?:
    { readonly application: string; readonly method: string; readonly userConfig: unknown } | undefined;
  /** The message of the error that the call failed with, if that is known. */
  readonly errorMessage: string | undefined;
}

/** What a pipeline saves, as JSON, for each failed row that can be debugged. */
export interface FailedCall extends StoredCall {
  readonly cwd: string;
  readonly env: Record<string, string>;
}

export function failedCallPath(pipelineFolder: string, index: number): string {
  return join(pipelineFolder, `call-${index}.json`);
}

export interface JobSubmission extends StoredCall {
  readonly id: string;
  readonly cwd: string;
  /** The workspace, which the paths in the bundle are relative to. */
  readonly root: string;
  readonly array?: { readonly id: string; readonly index: number } | undefined;
  /** Default: true. */
  readonly captureLocals?: boolean | undefined;
}

/** What the next attempt runs in place of the submission. */
export interface JobCheckpoint {
  /** Another export of the job's code, with its file relative to the workspace. */
  readonly target?: Omit<CodeRef, "bundle"> | undefined;
  readonly args: readonly unknown[];
  readonly state?: unknown;
}

export type JobOutcome =
  | { readonly ok: true; readonly value: unknown }
  /** `isTimeout` says that the job ended itself when it was warned of its time limit. */
  | { readonly ok: false; readonly error: unknown; readonly isTimeout?: boolean };

export function jobPaths(folder: string): JobPaths {
  return {
    folder,
    bundle: join(folder, BUNDLE_FILE),
    submission: join(folder, "submission.json"),
    environment: join(folder, "environment.json"),
    stdout: join(folder, "stdout.log"),
    stderr: join(folder, "stderr.log"),
    result: join(folder, "result.bin"),
    brief: join(folder, "result.txt"),
    report: join(folder, "report.json"),
    checkpoint: join(folder, "checkpoint.bin"),
    requeue: join(folder, "requeue"),
    progress: join(folder, "progress.json"),
    portable: join(folder, PORTABLE_FILE),
    briefing: join(folder, "briefing.json"),
    news: join(folder, "attempt.json"),
    cancel: join(folder, "cancel"),
  };
}

export function readIfThere(path: string): Buffer | undefined {
  try {
    return readFileSync(path);
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined;
    throw error;
  }
}

/** Gives what `parse` makes of a job's file, or an error that names the file. */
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

/** Where a path that a job has noted is now, if its workspace has been moved since. */
export function rebased(path: string, { root: then }: Pick<JobSubmission, "root">, root: string): string {
  return (path + sep).startsWith(then + sep) ? root + path.slice(then.length) : path;
}

export function readEnvironment({ environment }: JobPaths): Record<string, string> {
  return readJson(environment) as Record<string, string>;
}
