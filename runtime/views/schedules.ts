import { count } from "../base/words";
import type { JobInfo } from "../contracts/jobs/status";
import type { ScheduleInfo, ScheduleRun } from "../contracts/schedules/status";
import type { Status } from "../contracts/status";
import { type Condition, conditionOf } from "./condition";
import { stateLabel } from "./states";

/** Making a format takes far longer than using it, and the tree has a time on the row of each run. */
const formats = new Map<string, Intl.DateTimeFormat>();

/** The jobs that schedules have started, by the schedule's name, in the order in which they are given. */
export function runsBySchedule(jobs: readonly JobInfo[]): Map<string, JobInfo[]> {
  const runs = new Map<string, JobInfo[]>();
  for (const job of jobs) {
    if (job.schedule === null) continue;
    const own = runs.get(job.schedule) ?? [];
    own.push(job);
    runs.set(job.schedule, own);
  }
  return runs;
}

/** A view shows a schedule's runs with the schedule, where they cannot bury the other jobs. These are the other jobs. */
export function unscheduledJobs({ jobs, schedules }: Pick<Status, "jobs" | "schedules">): JobInfo[] {
  const names = new Set<string | null>(schedules.map(({ name }) => name));
  const runIds = new Set<string | null>(jobs.filter(({ schedule }) => names.has(schedule)).map(({ id }) => id));
  // A debug run stands with the job that it repeats.
  return jobs.filter(({ id, repeats }) => !runIds.has(id) && !runIds.has(repeats));
}

/** Nothing is asked of a paused schedule, so an impairment does not count there. */
export function scheduleCondition({ state, impairment }: ScheduleInfo): Condition {
  return conditionOf(state, { impairment: state === "PAUSED" ? null : impairment, message: "" });
}

/** "failed", "could not start" or "no longer kept". */
export function outcomeOf({ jobId, state }: ScheduleRun): string {
  if (jobId === null) return "could not start";
  return state === null ? "no longer kept" : stateLabel(state);
}

/** Empty if no run has been skipped. */
export function skipNote(schedule: ScheduleInfo): string {
  const { skippedRuns, lastSkippedAtMs } = schedule;
  if (lastSkippedAtMs === null) return "";
  return `${count(skippedRuns, "overlapping run")} skipped, last ${formatPastTime(lastSkippedAtMs, schedule)}`;
}

/**
 * "Mar 31 03:00", in the schedule's own zone, so that it matches the expression. The second, the year and the zone are
 * added where they are not what the reader would assume.
 */
export function formatRunTime(epochMs: number, timeZone: string, nowMs = Date.now()): string {
  const { year, month, day, hour, minute, second, timeZoneName } = partsOf(epochMs, timeZone);
  const date = year === partsOf(nowMs, timeZone).year ? `${month} ${day}` : `${month} ${day} ${year}`;
  const time = second === "00" ? `${hour}:${minute}` : `${hour}:${minute}:${second}`;
  const isReadersTime = timeZoneName === partsOf(epochMs, undefined).timeZoneName;
  return isReadersTime ? `${date} ${time}` : `${date} ${time} ${timeZoneName}`;
}

/** A job is submitted a moment after its time, so the second is shown only if the expression has one. */
export function formatPastTime(epochMs: number, { cron, timeZone }: ScheduleInfo): string {
  const hasSeconds = cron.trim().split(/\s+/).length === 6;
  return formatRunTime(hasSeconds ? epochMs : epochMs - (epochMs % 60_000), timeZone);
}

/** A sentence on when the schedule runs next, or on why it does not. */
export function describeNextRun(schedule: ScheduleInfo): string {
  const { name, state, nextRunAtMs, timeZone, impairment } = schedule;
  if (state === "PAUSED") return `Schedule "${name}" is paused, and starts no run until you resume it.`;
  if (nextRunAtMs === null) return `Schedule "${name}" is not paused, but ${impairment?.message ?? "has no next run."}`;
  return `Schedule "${name}" runs next on ${formatRunTime(nextRunAtMs, timeZone)}.`;
}

type Parts = Record<Intl.DateTimeFormatPartTypes, string>;

function partsOf(epochMs: number, timeZone: string | undefined): Parts {
  const format = formats.get(timeZone ?? "") ?? newFormat(timeZone);
  formats.set(timeZone ?? "", format);
  return Object.fromEntries(format.formatToParts(epochMs).map(({ type, value }) => [type, value])) as Parts;
}

function newFormat(timeZone: string | undefined): Intl.DateTimeFormat {
  const date = { year: "numeric", month: "short", day: "numeric" } as const;
  const time = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" } as const;
  try {
    return new Intl.DateTimeFormat("en-US", { ...date, ...time, timeZone, timeZoneName: "short" });
  } catch {
    // The runtime's Node may know a zone that the editor's does not.
    return newFormat("UTC");
  }
}
