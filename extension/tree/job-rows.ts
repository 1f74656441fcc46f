import { count, formatDuration } from "../../runtime/base/words";
import { hasEnded, hasFailed, type JobInfo, type JobState } from "../../runtime/contracts/jobs/status";
import {
  arrayNotes,
  canRetry,
  groupJobs,
  jobDuration,
  type JobGroup,
  jobNotes,
  nestDebugRuns,
  stateOfAll,
  wasRetried,
} from "../../runtime/views/jobs";
import { applicable, joinNotes } from "../../runtime/views/notes";
import { rowId } from "../../runtime/views/row-ids";
import { stateLabel, toneOfWork } from "../../runtime/views/states";
import { attemptRows, stepRows } from "./job-part-rows";
import type { Paging } from "./paging";
import { contextOf, exportNameOf, groupRow, type Row, stateParts } from "./row";

/**
 * How many jobs that have failed or were retried stand right under their array, beside the running jobs. All others are
 * folded away by state.
 */
const MAX_OPEN_FAILURES = 20;
const FOLDS: [label: string, test: (state: JobState) => boolean][] = [
  ["More failures", hasFailed],
  ["Queued", (state) => state === "QUEUED"],
  ["Done", (state) => state === "DONE"],
  ["Cancelled", (state) => state === "CANCELLED"],
];

/** One thing right under the Jobs section: a job, an array, or the runs of a schedule. Its row is made only if it is shown. */
export interface JobEntry {
  readonly id: string;
  readonly row: () => Row;
}

/** What the rows of jobs are made with. */
interface Listing {
  readonly paging: Paging;
  readonly isListed: (job: JobInfo) => boolean;
  readonly rowOf: (job: JobInfo) => Row;
}

/** The entries that the filter lets through, the latest first. A schedule stands where its latest run would. */
export function jobEntries(all: readonly JobInfo[], paging: Paging): JobEntry[] {
  const { jobs, debugRunsOf } = nestDebugRuns(all);
  const listing: Listing = {
    paging,
    isListed: (job) => [job, ...debugRunsOf(job.id)].some((each) => isShown(each, paging)),
    rowOf: (job) => jobRow(job, debugRunsOf(job.id)),
  };
  const runsBySchedule = new Map<string, JobInfo[]>();
  const entries: (JobEntry & { readonly jobs: readonly JobInfo[] })[] = [];
  for (const group of groupJobs(jobs).reverse()) {
    const [job] = group.jobs;
    const { schedule } = job;
    if (group.isArray) {
      entries.push({ id: rowId.array(group.id), jobs: group.jobs, row: () => arrayRow(group, listing) });
    } else if (!schedule) {
      entries.push({ id: rowId.job(job.id), jobs: group.jobs, row: () => listing.rowOf(job) });
    } else if (runsBySchedule.has(schedule)) {
      runsBySchedule.get(schedule)?.push(job);
    } else {
      const runs: [JobInfo, ...JobInfo[]] = [job];
      runsBySchedule.set(schedule, runs);
      entries.push({ id: rowId.runsOf(schedule), jobs: runs, row: () => runsRow(schedule, runs, listing) });
    }
  }
  return entries.filter((entry) => entry.jobs.some(listing.isListed));
}

export function isShown({ id, state, target, label, schedule }: JobInfo, paging: Paging): boolean {
  return paging.matches(id, state, target, label, schedule);
}

/** A job's steps, earlier attempts and debug runs are folded away under it, until a debug run is going on. */
export function jobRow(job: JobInfo, debugRuns: readonly JobInfo[] = []): Row {
  const { id, array, label, state, target, location, cluster } = job;
  const notes = [jobDuration(job), ...jobNotes(job), debugRuns.length > 0 && count(debugRuns.length, "debug run")];
  const parts = stateParts(state, applicable(notes), job);
  const task = cluster?.engineId && `Task ${cluster.engineId} of ${cluster.name}`;
  return {
    ...parts,
    icon: toneOfWork(state),
    id: rowId.job(id),
    subject: { kind: "job", job },
    label: array ? `${array.index}: ${label}` : `${id} ${exportNameOf(target)}${job.isDebugRun ? " (debug run)" : ""}`,
    details: applicable([array && id, ...parts.details, task]),
    context: contextOf("job", phaseOf(state), canRetry(job) && "retryable"),
    logName: id,
    target,
    location,
    isCollapsed: debugRuns.every((run) => hasEnded(run.state)),
    children: [...stepRows(job), ...attemptRows(job), ...debugRuns.map((run) => debugRunRow(run, job)).reverse()],
  };
}

/** A debug run stops being red when the failure that it has repeated is gone. */
function debugRunRow(run: JobInfo, repeated: JobInfo): Row {
  const isPast = hasFailed(run.state) && !hasFailed(repeated.state);
  return isPast ? { ...jobRow(run), icon: "earlier" } : jobRow(run);
}

function phaseOf(state: JobState): string {
  if (!hasEnded(state)) return "active";
  return hasFailed(state) ? "failed" : "ended";
}

/** `runs` has the latest first, whose state is that of the row. */
function runsRow(schedule: string, runs: readonly [JobInfo, ...JobInfo[]], { paging, isListed, rowOf }: Listing): Row {
  const id = rowId.runsOf(schedule);
  const { state } = runs[0];
  const failedIds = new Set(runs.filter((run) => hasFailed(run.state)).map((run) => rowId.job(run.id)));
  const failed = failedIds.size;
  const notes = applicable([
    `latest ${stateLabel(state)}`,
    count(runs.length, "run"),
    failed > 0 && `${failed} failed`,
  ]);
  // An old failure would otherwise be on a later page.
  const extras = { idOf: (run: JobInfo) => rowId.job(run.id), isUrgent: (runId: string) => failedIds.has(runId) };
  return {
    icon: toneOfWork(state),
    id,
    subject: { kind: "section" },
    label: `Runs of ${schedule}`,
    description: joinNotes(notes),
    details: [`The jobs that the schedule ${schedule} has started`, ...notes],
    context: "runs",
    isCollapsed: true,
    children: paging.page(id, runs.filter(isListed), rowOf, extras),
  };
}

/** An array's own row counts all of its jobs, even those that the filter hides. */
function arrayRow({ id, jobs }: JobGroup, { paging, isListed, rowOf }: Listing): Row {
  const state = stateOfAll(jobs);
  const hasFailures = jobs.some((job) => hasFailed(job.state));
  const shown = jobs.filter(isListed);
  // A retried job keeps its place among the failures, so that the user sees the same row turn green.
  const troubled = new Set([...shown.filter((job) => hasFailed(job.state)), ...shown.filter(wasRetried)]);
  const kept = new Set([...troubled].slice(0, MAX_OPEN_FAILURES));
  const open = new Set([...shown.filter((job) => kept.has(job)), ...shown.filter((job) => job.state === "RUNNING")]);
  const folds = FOLDS.flatMap(([label, test]) => {
    const key = `fold/${id}/${label}`;
    const members = shown.filter((job) => test(job.state) && !open.has(job));
    if (members.length === 1) return members.map(rowOf);
    return groupRow(key, label, paging.page(key, members, rowOf), true, members.length);
  });
  const { target, submittedAtMs } = jobs[0];
  const endedAtMs = jobs.reduce((latest, job) => Math.max(latest, job.endedAtMs ?? 0), 0);
  // The time up to a retry's end would include however long the failures had been left lying.
  const isTimed = hasEnded(state) && !jobs.some(wasRetried);
  const notes = applicable([...arrayNotes(jobs), isTimed && formatDuration(endedAtMs - submittedAtMs)]);
  const canRerunSome = hasFailures || state === "CANCELLED";
  return {
    icon: toneOfWork(state),
    id: rowId.array(id),
    subject: { kind: "array", id, size: jobs.length },
    label: `${id} ${exportNameOf(target)}`,
    description: joinNotes(notes),
    details: [`An array of ${count(jobs.length, "job")}`, ...notes],
    context: contextOf(
      "array",
      hasEnded(state) ? "ended" : "active",
      canRerunSome && "rerunnable",
      hasFailures && "failures",
      jobs.some(canRetry) && "retryable",
    ),
    target,
    isCollapsed: !hasFailures,
    children: [...paging.page(rowId.array(id), [...open], rowOf), ...folds],
  };
}
