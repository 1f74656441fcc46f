import { formatDuration } from "../base/words";
import { hasEnded, hasFailed, type JobInfo, type JobState } from "../contracts/jobs/status";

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
    if (!groups.get(id)?.jobs.push(job)) groups.set(id, { id, isArray: job.array !== null, jobs: [job] });
  }
  return [...groups.values()];
}

/** The one state that says most about an array. */
export function stateOfAll(jobs: readonly JobInfo[]): JobState {
  const has = (test: (state: JobState) => boolean): boolean => jobs.some(({ state }) => test(state));
  if (has((state) => !hasEnded(state))) return has((state) => state !== "QUEUED") ? "RUNNING" : "QUEUED";
  return has(hasFailed) ? "FAILED" : has((state) => state === "CANCELLED") ? "CANCELLED" : "DONE";
}

/** How far an array has come and how many of its jobs are in each state, in a few words each. */
export function arrayNotes(jobs: readonly JobInfo[]): string[] {
  const amount = (test: (state: JobState) => boolean): number => jobs.filter(({ state }) => test(state)).length;
  const finished = jobs.reduce(
    (sum, { state, progress }) => sum + (hasEnded(state) ? 1 : (progress?.fraction ?? 0)),
    0,
  );
  const others: [number, string][] = [
    [amount((state) => state === "RUNNING"), "running"],
    [amount((state) => state === "CANCELLED"), "cancelled"],
  ];
  return [
    ...(amount(hasEnded) < jobs.length ? [`${Math.floor((100 * finished) / jobs.length)}%`] : []),
    ...(amount(hasFailed) > 0 ? [`${amount(hasFailed)} failed`] : []),
    `${amount((state) => state === "DONE")} of ${jobs.length} done`,
    ...others.filter(([number]) => number > 0).map((pair) => pair.join(" ")),
  ];
}

/** What a job that has not failed has to show: its progress, or its result. */
export function jobNotes({ state, progress, attempt, result, cluster }: JobInfo): string[] {
  const isActive = !hasEnded(state);
  const notes = [
    isActive && progress && `${Math.floor(100 * progress.fraction)}%`,
    isActive && progress?.message,
    state === "RUNNING" && cluster && `on ${cluster.name}`,
    attempt > 1 && `attempt ${attempt}`,
    result && `→ ${result}`,
  ];
  return notes.filter((note): note is string => Boolean(note));
}

/** How long a job ran; empty until it has ended. */
export function jobDuration({ startedAtMs, endedAtMs }: JobInfo): string {
  return startedAtMs === null || endedAtMs === null ? "" : formatDuration(endedAtMs - startedAtMs);
}
