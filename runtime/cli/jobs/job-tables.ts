import { count } from "../../base/words";
import { hasEnded, type JobInfo } from "../../contracts/jobs/status";
import { failureLineOf } from "../../views/cause";
import {
  arrayNotes,
  groupJobs,
  jobDuration,
  type JobGroup,
  jobNotes,
  nestDebugRuns,
  stateOfAll,
} from "../../views/jobs";
import { joinNotes } from "../../views/notes";
import { shownSteps, unlistedSteps } from "../../views/steps";
import { table, type TableRow } from "../table";
import { jobWithFlagNames } from "./flag-names";

const SUBMISSION_HEADINGS = ["JOB", "STATE", "TARGET", "TIME", ""];

/** All submissions. An array takes one row, and each debug run stands under the job or the array that it repeats. */
export function jobTable(all: readonly JobInfo[]): string {
  const { jobs, debugRunsOf } = nestDebugRuns(all);
  const rows = groupJobs(jobs).flatMap((group) => [
    submissionRow(group),
    ...group.jobs.flatMap(({ id }) => debugRunsOf(id).map(debugRunRow)),
  ]);
  return table(SUBMISSION_HEADINGS, rows);
}

/** The latest `limit` submissions. Only its latest run counts for a schedule, and only a debug run that goes on is shown. */
export function latestJobsTable(all: readonly JobInfo[], limit: number): string {
  const { jobs, debugRunsOf } = nestDebugRuns(all);
  const groups = groupJobs(jobs);
  const latestRuns = new Map(jobs.map((job) => [job.schedule, job]));
  const shown = groups.filter(({ jobs: [job] }) => !job.schedule || latestRuns.get(job.schedule) === job).slice(-limit);
  const rows = shown.flatMap((group) => {
    const debugRuns = group.jobs.flatMap(({ id }) => debugRunsOf(id));
    return [submissionRow(group), ...debugRuns.filter(({ state }) => !hasEnded(state)).map(debugRunRow)];
  });
  const earlier =
    groups.length > shown.length ? `\n${groups.length - shown.length} earlier: see "troupe job list"` : "";
  return table(SUBMISSION_HEADINGS, rows) + earlier;
}

/**
 * The members of an array, each with its debug runs, which are found in `all`. A job that is listed alone also has its
 * earlier attempts and its steps.
 */
export function memberTable(members: readonly JobInfo[], all: readonly JobInfo[]): string {
  const { debugRunsOf } = nestDebugRuns(all);
  const rows = members.flatMap((job): TableRow[] => [
    [job.id, job.state, job.label, ...jobCells(job)],
    ...(members.length === 1 ? [...attemptRows(job), ...stepRows(job)] : []),
    ...debugRunsOf(job.id).map(debugRunRow),
  ]);
  return table(["JOB", "STATE", "ARGUMENTS", "TIME", ""], rows);
}

function submissionRow({ id, isArray, jobs }: JobGroup): TableRow {
  const [first] = jobs;
  if (isArray) return [id, stateOfAll(jobs), first.target, "", arrayNotes(jobs).join(", ")];
  const [duration, notes] = jobCells(first);
  return [id, first.state, first.target, duration, joinNotes([first.isDebugRun && "debug run", notes])];
}

function debugRunRow(run: JobInfo): TableRow {
  return [`  ${run.id}`, run.state, `debug run of ${run.repeats ?? ""}`, ...jobCells(run)];
}

function attemptRows(job: JobInfo): TableRow[] {
  return job.earlierAttempts.map(({ attempt, state, message }) => {
    const shown = jobWithFlagNames({ ...job, state, message, summary: undefined, startedAtMs: 0 });
    return [`  attempt ${attempt}`, state, "", "", shown.message];
  });
}

function stepRows(job: JobInfo): TableRow[] {
  const steps = shownSteps(job);
  const rows = steps.map(({ name, state, note }): TableRow => [`  step ${name}`, state, "", "", note]);
  const unlisted = unlistedSteps(job);
  return unlisted > 0 ? [[`  ${count(unlisted, "earlier step")}`, "DONE"], ...rows] : rows;
}

function jobCells(job: JobInfo): [duration: string, notes: string] {
  return [jobDuration(job), joinNotes([failureLineOf(jobWithFlagNames(job)), ...jobNotes(job)])];
}
