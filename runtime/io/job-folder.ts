import { join } from "node:path";
import type { CodeRef } from "../protocol/target";
import { BUNDLE_FILE } from "./workspace";

/** The files of a job. Its runner needs nothing else, not even a runtime. */
export interface JobPaths {
  readonly folder: string;
  readonly bundle: string;
  /** A `JobSubmission`, as JSON. */
  readonly submission: string;
  /** The submitter's environment, as JSON. Only its owner can read it. */
  readonly environment: string;
  readonly stdout: string;
  readonly stderr: string;
  /** A `JobOutcome`, as an encoded value. It appears whole or not at all. */
  readonly result: string;
}

export interface JobSubmission {
  readonly id: string;
  readonly code: CodeRef;
  /** The encoded arguments, in base 64. */
  readonly args: string;
  readonly cwd: string;
  /** The workspace, which the paths in the bundle are relative to. */
  readonly root: string;
}

export type JobOutcome =
  { readonly ok: true; readonly value: unknown } | { readonly ok: false; readonly error: unknown };

export function jobPaths(folder: string): JobPaths {
  return {
    folder,
    bundle: join(folder, BUNDLE_FILE),
    submission: join(folder, "submission.json"),
    environment: join(folder, "environment.json"),
    stdout: join(folder, "stdout.log"),
    stderr: join(folder, "stderr.log"),
    result: join(folder, "result.bin"),
  };
}
