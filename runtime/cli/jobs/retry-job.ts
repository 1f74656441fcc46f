import { plainText } from "../../base/terminal-text";
import { count } from "../../base/words";
import { hasEnded, type JobInfo } from "../../contracts/jobs/status";
import type { Job } from "../../sdk";
import type { LogFollower } from "../../sdk/tools/log-follower";
import type { Context } from "../context";
import { throwWithFlagNames } from "./flag-names";
import { printIds } from "./follow";
import { followerOf, watchJobs } from "./job-progress";
import { incompleteArray, noteWarnings, printResults } from "./job-results";

interface RetryFlags {
  readonly frozen?: boolean | undefined;
  readonly detach?: boolean | undefined;
}

/** A member of an array that is named by its own id is followed as a single job is. */
export async function retryJob(context: Context, id: string, { frozen, detach }: RetryFlags): Promise<void> {
  const { troupe, output } = context;
  const before = await troupe.jobs.getArray(id);
  const first = before[0] as Job;
  const isArray = first.jobId !== id;
  const log = isArray || detach ? undefined : logFromNow(first);
  const neverStarted = (await troupe.jobs.list()).filter(({ failedDependency }) => failedDependency !== undefined);
  const jobs = await troupe.jobs.retry(id, { code: frozen ? "frozen" : "current" }).catch(throwWithFlagNames);
  if (!output.isJson) await noteDependents(context, jobs, neverStarted);
  if (detach) return printIds(output, jobs, isArray);
  if (isArray) return followArray(context, id, jobs, before);

  if (!output.isJson) output.note(`Retrying ${id}, as attempt ${(jobs[0] as Job).tracker.info.attempt}.`);
  await watchJobs(context, { jobs, arrayId: undefined, log });
  await printResults(output, jobs, false);
}

/** The outcome is that of the whole array, as `job result` gives it, so members that were still running are waited for too. */
async function followArray(context: Context, id: string, jobs: readonly Job[], before: readonly Job[]): Promise<void> {
  const { troupe, output } = context;
  if (!output.isJson) output.note(`Retrying ${jobs.length} of the ${count(before.length, "job")} of ${id}.`);
  // An interrupt cancels only what this command has started.
  const cancelIds = before.every(({ state }) => hasEnded(state)) ? undefined : jobs.map(({ jobId }) => jobId);
  const { wasInterrupted } = await watchJobs(context, { jobs, arrayId: id, cancelIds });
  const all = await troupe.jobs.getArray(id);
  const unfinished = all.filter(({ state }) => !hasEnded(state)).length;
  if (unfinished > 0 && wasInterrupted && jobs.some(({ state }) => state !== "DONE")) throw incompleteArray(all);
  if (unfinished > 0 && !output.isJson) output.note(`Waiting for ${count(unfinished, "other job")} of ${id}.`);
  await noteWarnings(output, all);
  await printResults(output, all, true);
}

/** The runtime also queues the jobs that had failed for lack of the retried ones, which this command does not wait for. */
async function noteDependents(
  context: Context,
  retried: readonly Job[],
  neverStarted: readonly JobInfo[],
): Promise<void> {
  const before = new Map(neverStarted.map((job) => [job.id, job]));
  for (const { jobId } of retried) before.delete(jobId);
  if (before.size === 0) return;
  const queued = new Set<string>();
  const refusals = new Map<string, string>();
  for (const { id, array, endedAtMs, message } of await context.troupe.jobs.list()) {
    const earlier = before.get(id);
    if (earlier && endedAtMs !== earlier.endedAtMs) queued.add(array?.id ?? id);
    else if (earlier && message !== earlier.message) refusals.set(array?.id ?? id, message);
  }
  if (queued.size > 0) context.output.note(`What depends on it is queued again too: ${[...queued].join(", ")}.`);
  for (const [id, message] of refusals) context.output.note(plainText(`${id} stays failed: ${message}`));
}

/** Each attempt appends to the same log. */
function logFromNow(job: Job): LogFollower {
  const follower = followerOf(job);
  follower.read({ final: true });
  return follower;
}
