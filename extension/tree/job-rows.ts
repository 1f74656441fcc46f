import { count, formatDuration } from "../../runtime/base/words";
import { hasEnded, hasFailed, type JobInfo, type JobState } from "../../runtime/contracts/jobs/status";
import { arrayNotes, jobDuration, type JobGroup, jobNotes, stateOfAll } from "../../runtime/views/jobs";
import type { Paging } from "./paging";
import { groupRow, type Row, stateParts } from "./row";

/** Of an array's failures, this many stand right under it, with its running jobs. All others are folded away by state. */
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

/** An array's own row speaks of all its jobs, whatever the filter leaves of them. */
export function submissionRow(group: JobGroup, paging: Paging): Row {
  return group.isArray ? arrayRow(group, paging) : jobRow(group.jobs[0]);
}

export function jobRow(job: JobInfo): Row {
  const { id, array, label, state, target, message, location, cluster } = job;
  const parts = stateParts(state, [jobDuration(job), ...jobNotes(job)].filter(Boolean), message);
  return {
    ...parts,
    ...(state === "RUNNING" && { tone: "busy" }),
    ...(hasFailed(state) && { command: "troupe.showReport" }),
    id: `job/${id}`,
    subject: { kind: "job", job },
    label: array ? `${array.index}: ${label}` : `${id} ${nameOf(target)}${job.isDebugRun ? " (debug run)" : ""}`,
    details: [
      ...(array ? [id] : []),
      ...parts.details,
      ...(cluster?.engineId ? [`Task ${cluster.engineId} of ${cluster.name}`] : []),
    ],
    context: !hasEnded(state) ? "job-active" : hasFailed(state) ? "job-failed" : "job-ended",
    logName: id,
    target,
    location,
  };
}

function arrayRow({ id, jobs }: JobGroup, paging: Paging): Row {
  const state = stateOfAll(jobs);
  const failures = jobs.filter((job) => hasFailed(job.state));
  const shown = jobs.filter((job) => isShown(job, paging));
  const open = new Set([
    ...shown.filter((job) => hasFailed(job.state)).slice(0, MAX_OPEN_FAILURES),
    ...shown.filter((job) => job.state === "RUNNING"),
  ]);
  const folds = FOLDS.flatMap(([label, test]) => {
    const key = `fold/${id}/${label}`;
    const members = shown.filter((job) => test(job.state) && !open.has(job));
    return groupRow(key, label, paging.page(key, members, jobRow), true, members.length);
  });
  const { target, submittedAtMs } = jobs[0];
  const endedAtMs = jobs.reduce((latest, job) => Math.max(latest, job.endedAtMs ?? 0), 0);
  const notes = [...arrayNotes(jobs), ...(hasEnded(state) ? [formatDuration(endedAtMs - submittedAtMs)] : [])];
  return {
    ...stateParts(state, notes, ""),
    ...(state === "RUNNING" && { tone: "busy" }),
    id: `array/${id}`,
    subject: { kind: "array", id, size: jobs.length },
    label: `${id} ${nameOf(target)}`,
    description: notes.join(" · "),
    details: [`An array of ${count(jobs.length, "job")}`, ...notes],
    context: `array-${hasEnded(state) ? "ended" : "active"}${failures.length > 0 || state === "CANCELLED" ? "-failures" : ""}`,
    target,
    isCollapsed: failures.length === 0,
    children: [...paging.page(`array/${id}`, [...open], jobRow), ...folds],
  };
}

function nameOf(target: string): string {
  return target.slice(target.lastIndexOf(":") + 1);
}
