import type { Config } from "../../contracts/config";
import { hasEnded } from "../../contracts/jobs/status";
import type { JobRecord } from "../store/records";

const DEFAULT_KEEP_DAYS = 30;
const DEFAULT_KEEP_LATEST = 1000;
const DAY_MS = 24 * 60 * 60 * 1000;

/** The jobs that are no longer kept. An array counts as one, and goes whole once all of it has ended. */
export function expiredJobs(records: readonly JobRecord[], rule: Config["jobs"], nowMs: number): JobRecord[] {
  const { keepDays = DEFAULT_KEEP_DAYS, keepLatest = DEFAULT_KEEP_LATEST } = rule ?? {};
  const groups = new Map<string, JobRecord[]>();
  for (const record of records) {
    const id = record.array?.id ?? record.id;
    if (!groups.get(id)?.push(record)) groups.set(id, [record]);
  }
  return [...groups.values()]
    .filter((group) => group.every(({ state }) => hasEnded(state)))
    .map((group) => ({
      group,
      endedAtMs: group.reduce((latest, { endedAtMs }) => Math.max(latest, endedAtMs ?? 0), 0),
    }))
    .sort((a, b) => b.endedAtMs - a.endedAtMs)
    .flatMap(({ group, endedAtMs }, rank) =>
      rank >= keepLatest || nowMs - endedAtMs > keepDays * DAY_MS ? group : [],
    );
}
