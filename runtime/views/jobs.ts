import { formatDuration } from "../base/words";
import { hasEnded, hasEndedUndone, hasFailed, type JobInfo, type JobState } from "../contracts/jobs/status";
import { applicable, percentOf } from "./notes";
import { stepNotes } from "./steps";

/** The jobs of one submission: a single job, or the members of an array. */
export interface JobGroup {
  readonly id: string;
  readonly isArray: boolean;
  readonly jobs: readonly [JobInfo, ...JobInfo[]];
}

export function groupJobs(jobs: readonly JobInfo[]): JobGroup[] {
  const groups = new Map<string, JobGroup & { jobs: [JobInfo, ...JobInfo[]] }>();
  for (const job of jobs) {
    const id = job.array?.id ?? job.id;
    const group = groups.get(id);
    if (group) group.jobs.push(job);
    else groups.set(id, { id, isArray: job.array !== null, jobs: [job] });
  }
  return [...groups.values()];
}

/** Jobs, with each debug run taken out and filed under the job that it repeats. */
export interface NestedJobs {
  /** A debug run is among these if it repeats no job that is kept. */
  readonly jobs: readonly JobInfo[];
  /** The debug runs of a job, oldest first. */
  readonly debugRunsOf: (id: string) => readonly JobInfo[];
}

export function nestDebugRuns(all: readonly JobInfo[]): NestedJobs {
  const repeated = new Set(all.flatMap(({ repeats }) => repeats ?? []));
  const runsById = new Map(all.filter(({ id }) => repeated.has(id)).map(({ id }) => [id, [] as JobInfo[]]));
  const jobs: JobInfo[] = [];
  for (const job of all) (runsById.get(job.repeats ?? "") ?? jobs).push(job);
  return { jobs, debugRunsOf: (id) => runsById.get(id) ?? [] };
}

/** Whether a retry would take the job. A debug run belongs to its session, and ends with it. */
export function canRetry({ state, isDebugRun }: JobInfo): boolean {
  return hasEndedUndone(state) && !isDebugRun;
}

/** Whether an attempt has failed or was cancelled before. To go on from a checkpoint is no retry. */
export function wasRetried({ earlierAttempts }: JobInfo): boolean {
  return earlierAttempts.length > 0;
}

/** The submission that was started last. A retry starts an old one again. */
export function latestSubmission(jobs: readonly JobInfo[]): JobGroup | undefined {
  const begunAtMs = (job: JobInfo): number =>
    wasRetried(job) ? (job.startedAtMs ?? job.endedAtMs ?? Infinity) : job.submittedAtMs;
  let latest: JobGroup | undefined;
  let latestMs = -Infinity;
  for (const group of groupJobs(jobs)) {
    const atMs = group.jobs.reduce((most, job) => Math.max(most, begunAtMs(job)), -Infinity);
    if (atMs < latestMs) continue;
    latest = group;
    latestMs = atMs;
  }
  return latest;
}

/** The one state that says most about an array. */
export function stateOfAll(jobs: readonly JobInfo[]): JobState {
  const has = (test: (state: JobState) => boolean): boolean => jobs.some(({ state }) => test(state));
  if (has((state) => !hasEnded(state))) return has((state) => state !== "QUEUED") ? "RUNNING" : "QUEUED";
  if (has(hasFailed)) return "FAILED";
  return has((state) => state === "CANCELLED") ? "CANCELLED" : "DONE";
}

/** How far an array has come and how many of its jobs are in each state, in a few words each. */
export function arrayNotes(jobs: readonly JobInfo[]): string[] {
  const amount = (test: (state: JobState) => boolean): number => jobs.filter(({ state }) => test(state)).length;
  const shareDone = ({ state, progress }: JobInfo): number => (hasEnded(state) ? 1 : (progress?.fraction ?? 0));
  const finished = jobs.reduce((sum, job) => sum + shareDone(job), 0);
  const failed = amount(hasFailed);
  const done = amount((state) => state === "DONE");
  const warned = jobs.filter(({ state, message }) => state === "DONE" && message).length;
  const running = amount((state) => state === "RUNNING");
  const cancelled = amount((state) => state === "CANCELLED");
  const retried = jobs.filter(wasRetried).length;
  return applicable([
    amount(hasEnded) < jobs.length && percentOf(finished, jobs.length),
    failed > 0 && `${failed} failed`,
    `${done} of ${jobs.length} done`,
    warned > 0 && `${warned} with a warning`,
    running > 0 && `${running} running`,
    cancelled > 0 && `${cancelled} cancelled`,
    retried > 0 && `${retried} retried`,
  ]);
}

/** What a job that has not failed has to show: its progress, or its result. */
export function jobNotes(job: JobInfo): string[] {
  const { state, progress, attempt, result, cluster, schedule } = job;
  const isActive = !hasEnded(state);
  return applicable([
    isActive && progress && percentOf(progress.fraction),
    isActive && progress?.message,
    ...stepNotes(job),
    state === "RUNNING" && cluster && `on ${cluster.name}`,
    attempt > 1 && `attempt ${attempt}`,
    result && `→ ${result}`,
    schedule && `schedule ${schedule}`,
  ]);
}

/** How long a job ran; empty until it has ended. */
export function jobDuration({ startedAtMs, endedAtMs }: JobInfo): string {
  return startedAtMs === null || endedAtMs === null ? "" : formatDuration(endedAtMs - startedAtMs);
}
