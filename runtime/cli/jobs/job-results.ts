import { plainText } from "../../base/terminal-text";
import { count } from "../../base/words";
import { troupeError } from "../../contracts/errors/errors";
import { hasEndedUndone, hasFailed } from "../../contracts/jobs/status";
import type { Job } from "../../sdk";
import { failureLineOf } from "../../views/cause";
import type { Output } from "../output";
import { jobWithFlagNames, throwJobErrorWithFlagNames } from "./flag-names";

/** Waits, and prints a job's result or the list of an array's results. Throws unless every job is done. */
export async function printResults(output: Output, jobs: readonly Job[], isArray: boolean): Promise<void> {
  const first = jobs[0] as Job;
  if (!isArray) {
    const reword = (error: unknown): never => throwJobErrorWithFlagNames(error, first.tracker.info);
    return output.value(await first.result().catch(reword));
  }
  await Promise.all(jobs.map((job) => job.wait()));
  if (jobs.some(({ state }) => state !== "DONE")) throw incompleteArray(jobs);
  output.value(await Promise.all(jobs.map((job) => job.result())));
}

/** Waits, and points out the jobs that are done but had not finished all of their work. */
export async function noteWarnings(output: Output, jobs: readonly Job[]): Promise<void> {
  await Promise.all(jobs.map((job) => job.wait()));
  const [first, ...others] = jobs
    .map((job) => job.tracker.info)
    .filter(({ state, message }) => state === "DONE" && message);
  if (!first || output.isJson) return;
  const more = others.length > 0 ? ` ${count(others.length, "more job")} had such a warning.` : "";
  output.note(plainText(`${first.id} is done, with a warning: ${first.message}${more}`));
}

/** The error for an array of which some jobs have failed or were cancelled. */
export function incompleteArray(jobs: readonly Job[]): Error {
  const undone = jobs.filter(({ state }) => hasEndedUndone(state));
  const failed = undone.filter(({ state }) => hasFailed(state));
  const id = undone[0]?.tracker.info.array?.id ?? "";
  const [first] = failed;
  if (!first) {
    return troupeError(
      "JOB_UNCOMPLETED",
      `${undone.length} of the ${count(jobs.length, "job")} of ${id} were cancelled. "troupe job retry ${id}" runs those again.`,
    );
  }
  const info = jobWithFlagNames(first.tracker.info);
  // The debug executor's jobs have ids of another form. They end with this process, so no command could find them.
  const advice = id.startsWith("job-")
    ? `\nSee "troupe job report ${first.jobId}". "troupe job retry ${id}" runs the failures again, and "troupe job result ${id} --all" shows the rest.`
    : "";
  return troupeError(
    "JOB_FAILED",
    `${failed.length} of ${count(jobs.length, "job")} failed. The first is ${first.jobId}: ${failureLineOf(info)}${advice}`,
    { location: info.location },
  );
}

/** Waits, and prints what came of each job. */
export async function printOutcomes(output: Output, jobs: readonly Job[]): Promise<void> {
  const outcomeOf = async (job: Job): Promise<object> => {
    await job.wait();
    const { info } = job.tracker;
    const { id, state, message } = output.isJson ? info : jobWithFlagNames(info);
    return state === "DONE"
      ? { id, state, result: await job.result(), ...(message && { message }) }
      : { id, state, message };
  };
  output.value(await Promise.all(jobs.map(outcomeOf)));
}
