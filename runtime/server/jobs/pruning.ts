import type { Config } from "../../contracts/config";
import { retentionOptions } from "../../contracts/jobs/options";
import { hasEnded, hasFailed } from "../../contracts/jobs/status";
import type { JobRecord } from "../store/records";
import { bySubmission } from "./by-submission";

const DAY_MS = 24 * 60 * 60 * 1000;
/** How many of its runs a schedule keeps, and how many failed ones beside those. */
const RUNS_PER_SCHEDULE = 100;

export type Prunable = Pick<JobRecord, "id" | "array" | "state" | "endedAtMs" | "schedule">;

/**
 * The jobs that are no longer kept. An array counts as one job, and expires whole once all of its members have ended. The
 * runs of a schedule rank only among themselves, so that a frequent one pushes out neither other jobs nor its own failures.
 */
export function expiredJobs<Job extends Prunable>(records: readonly Job[], rule: Config["jobs"], nowMs: number): Job[] {
  const { keepDays, keepLatest } = retentionOptions.withDefaults(rule);
  const ended = bySubmission(records, (record) => record).filter((jobs) => jobs.every(({ state }) => hasEnded(state)));
  const newestFirst = ended
    .map((jobs) => ({ jobs, endedAtMs: latestEndOf(jobs) }))
    .sort((a, b) => b.endedAtMs - a.endedAtMs);
  const counts = new Map<string, number>();
  const isSurplus = ({ schedule, state }: Prunable): boolean => {
    const list = schedule === undefined ? "" : `${hasFailed(state) ? "failures" : "runs"} of ${schedule}`;
    const rank = counts.get(list) ?? 0;
    counts.set(list, rank + 1);
    return rank >= (schedule === undefined ? keepLatest : Math.min(keepLatest, RUNS_PER_SCHEDULE));
  };
  return newestFirst
    .filter(({ jobs, endedAtMs }) => isSurplus(jobs[0] as Job) || nowMs - endedAtMs > keepDays * DAY_MS)
    .flatMap(({ jobs }) => jobs);
}

function latestEndOf(jobs: readonly Prunable[]): number {
  return jobs.reduce((latest, { endedAtMs }) => Math.max(latest, endedAtMs ?? 0), 0);
}
