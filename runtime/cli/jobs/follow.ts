import { count } from "../../base/words";
import type { Job } from "../../sdk";
import { wasRetried } from "../../views/jobs";
import type { Context } from "../context";
import type { Output } from "../output";
import { watchJobs } from "./job-progress";
import { noteWarnings, printResults } from "./job-results";

export const DETACH = ["--detach", "print the id and leave it running"] as const;

/** What `--detach` prints. The JSON has any warning too, since a program that reads it may not see standard error. */
export function printIds(output: Output, jobs: readonly Job[], isArray: boolean, warning?: string): void {
  const { id, array } = (jobs[0] as Job).tracker.info;
  const warnings = warning ? { warnings: [warning] } : {};
  if (!isArray || !array) return output.result({ id, ...warnings }, id);
  output.result({ id: array.id, jobs: jobs.map(({ jobId }) => jobId), ...warnings }, array.id);
}

/** Waits for jobs that were just submitted, and prints their results. */
export async function follow(context: Context, jobs: readonly Job[]): Promise<void> {
  const { output } = context;
  const { id, array } = (jobs[0] as Job).tracker.info;
  if (!output.isJson) {
    output.note(array ? `Submitted ${array.id}, an array of ${count(jobs.length, "job")}.` : `Submitted ${id}.`);
  }
  await watchJobs(context, { jobs, arrayId: array?.id });
  // A single job's log has been shown, with any warning and any retry.
  if (array) {
    await noteWarnings(output, jobs);
    noteRetries(output, jobs, array.id);
  }
  await printResults(output, jobs, array !== null);
}

function noteRetries(output: Output, jobs: readonly Job[], arrayId: string): void {
  const mended = jobs.filter(({ state, tracker }) => state === "DONE" && wasRetried(tracker.info)).length;
  if (mended === 0 || output.isJson) return;
  output.note(`${count(mended, "job")} succeeded only when retried. "troupe job list ${arrayId}" shows the attempts.`);
}
