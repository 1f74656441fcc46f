import { formatDuration } from "../base/words";
import { hasEnded, hasFailed, type JobInfo, type JobState } from "../contracts/jobs/status";
import { applicable, percentOf } from "./notes";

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
  return applicable([
    amount(hasEnded) < jobs.length && percentOf(finished, jobs.length),
    failed > 0 && `${failed} failed`,
    `${done} of ${jobs.length} done`,
    warned > 0 && `${warned} with a warning`,
    running > 0 && `${running} running`,
    cancelled > 0 && `${cancelled} cancelled`,
  ]);
}

/** What a job that has not failed has to show: its progress, or its result. */
export function jobNotes({ state, progress, attempt, result, cluster }: JobInfo): string[] {
  const isActive = !hasEnded(state);
  return applicable([
    isActive && progress && percentOf(progress.fraction),
    isActive && progress?.message,
    state === "RUNNING" && cluster && `on ${cluster.name}`,
    attempt > 1 && `attempt ${attempt}`,
    result && `→ ${result}`,
  ]);
}

/** How long a job ran; empty until it has ended. */
export function jobDuration({ startedAtMs, endedAtMs }: JobInfo): string {
  return startedAtMs === null || endedAtMs === null ? "" : formatDuration(endedAtMs - startedAtMs);
}
