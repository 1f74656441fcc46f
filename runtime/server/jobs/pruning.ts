import type { Config } from "../../contracts/config";
import { retentionOptions } from "../../contracts/jobs/options";
import { hasEnded } from "../../contracts/jobs/status";
import type { JobRecord } from "../store/records";
import { bySubmission } from "./by-submission";

const DAY_MS = 24 * 60 * 60 * 1000;

export type Prunable = Pick<JobRecord, "id" | "array" | "state" | "endedAtMs">;

/** The jobs that are no longer kept. An array counts as one job, and expires whole once all of its members have ended. */
export function expiredJobs<Job extends Prunable>(records: readonly Job[], rule: Config["jobs"], nowMs: number): Job[] {
  const { keepDays, keepLatest } = retentionOptions.withDefaults(rule);
  const ended = bySubmission(records, (record) => record).filter((jobs) => jobs.every(({ state }) => hasEnded(state)));
  const newestFirst = ended
    .map((jobs) => ({ jobs, endedAtMs: latestEndOf(jobs) }))
    .sort((a, b) => b.endedAtMs - a.endedAtMs);
  return newestFirst
    .filter(({ endedAtMs }, rank) => rank >= keepLatest || nowMs - endedAtMs > keepDays * DAY_MS)
    .flatMap(({ jobs }) => jobs);
}

function latestEndOf(jobs: readonly Prunable[]): number {
  return jobs.reduce((latest, { endedAtMs }) => Math.max(latest, endedAtMs ?? 0), 0);
}
