import { existsSync } from "node:fs";
import { troupeError } from "../../contracts/errors/errors";
import { jobOptions } from "../../contracts/jobs/options";
import type { JobInfo } from "../../contracts/jobs/status";
import type { JobOptions } from "../../contracts/options/types";
import { decodeArguments } from "../../contracts/values/decode-arguments";
import { isEdited } from "../../storage/frozen-sources";
import { jobPaths, readEnvironment, readSubmission, rebased } from "../../storage/job-folder";
import type { Client } from "../client";
import { Executor } from "../jobs/executor";
import type { Job } from "../jobs/job";
import { type CallerEnvironment, type JobPlacement, RuntimeBackend } from "../jobs/runtime-backend";

export type { JobPlacement };

export { queuedJob, sourcesOf } from "../jobs/queued-job";

/** All that a job is submitted with, apart from its code. */
export interface JobSetup extends CallerEnvironment {
  readonly args: unknown[];
  readonly options: JobOptions;
}

/**
 * Submits a job with the given working folder and environment. A job of the public API takes both from the process that
 * submits it, which would be wrong for the editor's extension host.
 */
export function submitJob(
  client: Client,
  target: string,
  { args, options, cwd, env }: JobSetup,
  placement: JobPlacement,
): Promise<Job> {
  const backend = new RuntimeBackend(client, () => ({ cwd, env }), placement);
  return new Executor(backend, options).submit(target, ...args);
}

/** What a job was submitted with, which may hold secrets. A job that repeats a failed request or row has no such thing. */
export function jobSetupOf(client: Client, id: string): JobSetup | undefined {
  const paths = jobPaths(client.workspace.jobFolder(id));
  if (!existsSync(paths.submission)) {
    throw troupeError("JOB_NOT_FOUND", `The files of job ${id} are no longer in ${paths.folder}.`);
  }
  const submission = readSubmission(paths);
  if (submission.scratch) return undefined;
  return {
    args: decodeArguments(submission.args, client.handle),
    options: jobOptions.select(submission),
    cwd: rebased(submission.cwd, submission, client.workspace.root),
    env: readEnvironment(paths),
  };
}

/** Whether the source of any of the jobs of one submission has been edited since. */
export function isSourceEdited(client: Client, jobs: readonly JobInfo[]): boolean {
  // The members of an array that have the same target have the same code.
  const idsByTarget = new Map(jobs.map(({ target, id }) => [target, id]));
  return [...idsByTarget.values()].some((id) => isEdited(jobPaths(client.workspace.jobFolder(id)).bundle));
}
