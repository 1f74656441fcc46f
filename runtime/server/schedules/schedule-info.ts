import { messageOf } from "../../base/thrown";
import { hasEnded, hasFailed, type JobInfo } from "../../contracts/jobs/status";
import type { ScheduleInfo, ScheduleRun } from "../../contracts/schedules/status";
import { commandLine } from "../../views/command-lines";
import type { ScheduleRecord } from "../store/records";
import type { Settings } from "./settings";

/** A clock that is further behind than this was not merely adjusted: it is wrong, or has been. */
export const FAR_BEHIND_MS = 60 * 60 * 1000;
/** A frequent schedule skips runs as a matter of course. A run that is still in the way after this long may be hanging. */
const LONG_RUN_MS = 10 * 60 * 1000;

export interface ScheduleFacts {
  readonly record: ScheduleRecord;
  readonly settings: Settings;
  readonly dueAtMs: number | undefined;
  /** The schedule's jobs that are kept, oldest first. */
  readonly jobs: readonly JobInfo[];
  readonly nowMs: number;
}

export function scheduleInfoOf(facts: ScheduleFacts): ScheduleInfo {
  const { record, settings, dueAtMs, jobs } = facts;
  const { declaration, timeZone, timetable, problem } = settings;
  const lastRun = lastRunOf(record, jobs);
  const isUnderWay = lastRun?.state === "QUEUED" || lastRun?.state === "RUNNING";
  const lastEndedJob = jobs.findLast(({ state }) => hasEnded(state));
  const lastEnded = isUnderWay ? lastEndedJob && runOfJob(lastEndedJob) : lastRun;
  return {
    name: record.id,
    state: record.isPaused ? "PAUSED" : "ACTIVE",
    cron: declaration.cron,
    timeZone,
    target: declaration.target,
    cluster: declaration.cluster ?? null,
    nextRunAtMs: dueAtMs ?? null,
    lastRun,
    failedRun: lastEnded?.state && hasFailed(lastEnded.state) ? lastEnded : null,
    skippedRuns: record.skipped?.count ?? 0,
    lastSkippedAtMs: record.skipped?.lastAtMs ?? null,
    impairment: timetable ? null : { kind: "FAILING", message: `it can start no run: ${messageOf(problem)}` },
    warning: record.isPaused ? "" : warningOf(facts),
  };
}

function lastRunOf({ failedSubmission, latestJob }: ScheduleRecord, jobs: readonly JobInfo[]): ScheduleRun | null {
  if (failedSubmission) return { jobId: null, state: "FAILED", ...failedSubmission };
  if (!latestJob) return null;
  const job = jobs.findLast(({ id }) => id === latestJob.id);
  return job ? runOfJob(job) : { jobId: latestJob.id, atMs: latestJob.atMs, state: null, message: "" };
}

function runOfJob({ id, submittedAtMs, state, message, summary, location }: JobInfo): ScheduleRun {
  return { jobId: id, atMs: submittedAtMs, state, message, summary, location };
}

function warningOf({ record, jobs, nowMs }: ScheduleFacts): string {
  const { handledUntilMs, skipped } = record;
  if (handledUntilMs - nowMs > FAR_BEHIND_MS) {
    const until = new Date(handledUntilMs).toISOString();
    return `The clock has been set back, and no run is repeated, so none starts before ${until}. If the clock is right now, pause the schedule and resume it.`;
  }
  const unfinished = jobs.find(({ state }) => !hasEnded(state));
  if (!unfinished || !skipped || skipped.lastAtMs - unfinished.submittedAtMs < LONG_RUN_MS) return "";
  const { id } = unfinished;
  return `Runs are skipped, because ${id} has not ended. Wait for it, or run: ${commandLine("job", "cancel", id)}`;
}
