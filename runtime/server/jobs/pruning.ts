import type { Config } from "../../contracts/config";
import { retentionOptions } from "../../contracts/jobs/options";
import { hasEnded } from "../../contracts/jobs/status";
import type { JobRecord } from "../store/records";
import { bySubmission } from "./by-submission";

const DAY_MS = 24 * 60 * 60 * 1000;

/** The jobs that are no longer kept. An array counts as one job, and expires whole once all of its members have ended. */
export function expiredJobs(records: readonly JobRecord[], rule: Config["jobs"], nowMs: number): JobRecord[] {
  const { keepDays, keepLatest } = retentionOptions.withDefaults(rule);
  const ended = bySubmission(records, (record) => record).filter((jobs) => jobs.every(({ state }) => hasEnded(state)));
  const newestFirst = ended
    .map((jobs) => ({ jobs, endedAtMs: latestEndOf(jobs) }))
    .sort((a, b) => b.endedAtMs - a.endedAtMs);
  return newestFirst
    .filter(({ endedAtMs }, rank) => rank >= keepLatest || nowMs - endedAtMs > keepDays * DAY_MS)
    .flatMap(({ jobs }) => jobs);
}

function latestEndOf(jobs: readonly JobRecord[]): number {
  return jobs.reduce((latest, { endedAtMs }) => Math.max(latest, endedAtMs ?? 0), 0);
}
