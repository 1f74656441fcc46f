import { count, formatDuration } from "../../runtime/base/words";
import { hasEnded, hasFailed, type JobInfo, type JobState } from "../../runtime/contracts/jobs/status";
import { arrayNotes, jobDuration, type JobGroup, jobNotes, stateOfAll } from "../../runtime/views/jobs";
import { applicable, joinNotes } from "../../runtime/views/notes";
import { rowId } from "../../runtime/views/row-ids";
import { toneOfWork } from "../../runtime/views/states";
import type { Paging } from "./paging";
import { contextOf, exportNameOf, groupRow, type Row, stateParts } from "./row";

/** How many failed jobs stand right under their array, beside the running jobs. All others are folded away by state. */
const MAX_OPEN_FAILURES = 20;
const FOLDS: [label: string, test: (state: JobState) => boolean][] = [
  ["More failures", hasFailed],
  ["Queued", (state) => state === "QUEUED"],
  ["Done", (state) => state === "DONE"],
  ["Cancelled", (state) => state === "CANCELLED"],
];

export function isShown({ id, state, target, label }: JobInfo, paging: Paging): boolean {
  return paging.matches(id, state, target, label);
}

/** The row of a job or an array. An array's own row counts all of its jobs, even those that the filter hides. */
export function submissionRow(group: JobGroup, paging: Paging): Row {
  return group.isArray ? arrayRow(group, paging) : jobRow(group.jobs[0]);
}

export function jobRow(job: JobInfo): Row {
  const { id, array, label, state, target, location, cluster } = job;
  const parts = stateParts(state, applicable([jobDuration(job), ...jobNotes(job)]), job);
  const task = cluster?.engineId && `Task ${cluster.engineId} of ${cluster.name}`;
  return {
    ...parts,
    icon: toneOfWork(state),
    id: rowId.job(id),
    subject: { kind: "job", job },
    label: array ? `${array.index}: ${label}` : `${id} ${exportNameOf(target)}${job.isDebugRun ? " (debug run)" : ""}`,
    details: applicable([array && id, ...parts.details, task]),
    context: jobContext(state),
    logName: id,
    target,
    location,
  };
}

function jobContext(state: JobState): string {
  if (!hasEnded(state)) return "job-active";
  return hasFailed(state) ? "job-failed" : "job-ended";
}

function arrayRow({ id, jobs }: JobGroup, paging: Paging): Row {
  const state = stateOfAll(jobs);
  const hasFailures = jobs.some((job) => hasFailed(job.state));
  const shown = jobs.filter((job) => isShown(job, paging));
  const open = new Set([
    ...shown.filter((job) => hasFailed(job.state)).slice(0, MAX_OPEN_FAILURES),
    ...shown.filter((job) => job.state === "RUNNING"),
  ]);
  const folds = FOLDS.flatMap(([label, test]) => {
    const key = `fold/${id}/${label}`;
    const members = shown.filter((job) => test(job.state) && !open.has(job));
    if (members.length === 1) return members.map(jobRow);
    return groupRow(key, label, paging.page(key, members, jobRow), true, members.length);
  });
  const { target, submittedAtMs } = jobs[0];
  const endedAtMs = jobs.reduce((latest, job) => Math.max(latest, job.endedAtMs ?? 0), 0);
  const notes = applicable([...arrayNotes(jobs), hasEnded(state) && formatDuration(endedAtMs - submittedAtMs)]);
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
    ),
    target,
    isCollapsed: !hasFailures,
    children: [...paging.page(rowId.array(id), [...open], jobRow), ...folds],
  };
}
