import type { JobInfo } from "../../runtime/contracts/jobs/status";
import type { ScheduleInfo } from "../../runtime/contracts/schedules/status";
import { causeOf } from "../../runtime/views/cause";
import type { NestedJobs } from "../../runtime/views/jobs";
import { applicable, joinNotes } from "../../runtime/views/notes";
import { rowId } from "../../runtime/views/row-ids";
import { formatPastTime, formatRunTime, outcomeOf, scheduleCondition, skipNote } from "../../runtime/views/schedules";
import { jobRow } from "./job-rows";
import type { Paging } from "./paging";
import { bareRow, contextOf, groupRow, type Row, stateParts } from "./row";

/** `runs` are the schedule's jobs, oldest first. The filter finds a schedule by any of those too. */
export function isScheduleShown(schedule: ScheduleInfo, runs: readonly JobInfo[] = [], paging: Paging): boolean {
  return matches(schedule, paging) || runs.some((job) => isShown(job, paging));
}

/** A schedule tells of its next run. Its last run stands under it, and the earlier ones are folded away. */
export function scheduleRow(schedule: ScheduleInfo, own: NestedJobs, paging: Paging): Row {
  const { name, state, cron, timeZone, target, cluster, nextRunAtMs, lastRun, failedRun, skippedRuns } = schedule;
  const { jobs: runs } = own;
  const condition = scheduleCondition(schedule);
  const next = nextRunAtMs !== null && `next ${formatRunTime(nextRunAtMs, timeZone)}`;
  const facts = applicable([next, skippedRuns > 0 && `${skippedRuns} skipped`, cron]);
  const parts = stateParts(condition.state, facts, condition);
  return {
    ...parts,
    ...(condition.state === "ACTIVE" && { description: joinNotes(facts) }),
    details: applicable([
      ...parts.details,
      joinNotes([`In the time zone ${timeZone}`, cluster && `on ${cluster}`]),
      lastRun ? `Last run ${formatPastTime(lastRun.atMs, schedule)}: ${outcomeOf(lastRun)}` : "It has not run yet.",
      skipNote(schedule),
      schedule.warning,
    ]),
    id: rowId.schedule(name),
    subject: { kind: "schedule", schedule },
    label: name,
    context: contextOf("schedule", state.toLowerCase(), runs.length > 0 && "logs"),
    logName: runs.at(-1)?.id,
    target,
    location: failedRun?.location,
    children: runRows(schedule, own, paging),
  };
}

function matches({ name, state, target }: ScheduleInfo, paging: Paging): boolean {
  return paging.matches(name, state, target);
}

function isShown({ id, state }: JobInfo, paging: Paging): boolean {
  return paging.matches(id, state);
}

function runRows(schedule: ScheduleInfo, { jobs: runs, debugRunsOf }: NestedJobs, paging: Paging): Row[] {
  const { name, lastRun } = schedule;
  const runRow = (job: JobInfo): Row => {
    const row = jobRow(job, debugRunsOf(job.id));
    return { ...row, label: formatPastTime(job.submittedAtMs, schedule), details: [job.id, ...row.details] };
  };
  const lastJob = runs.find(({ id }) => id === lastRun?.jobId);
  const last = lastJob ? [runRow(lastJob)] : joblessRunRows(schedule);
  const showsAll = matches(schedule, paging);
  const earlier = runs.filter((job) => job !== lastJob && (showsAll || isShown(job, paging))).reverse();
  const key = `fold/${rowId.schedule(name)}`;
  const page = paging.page(key, earlier, runRow, { idOf: ({ id }) => rowId.job(id), isUrgent: () => false });
  return [
    ...last.map((row) => ({ ...row, label: `last ${row.label}` })),
    ...groupRow(key, "Earlier runs", page, true, earlier.length),
  ];
}

/** The row of a last run that could not start, or whose job is no longer kept. */
function joblessRunRows(schedule: ScheduleInfo): Row[] {
  const { name, lastRun, target } = schedule;
  if (!lastRun) return [];
  const hasFailed = lastRun.jobId === null;
  const outcome = outcomeOf(lastRun);
  return [
    {
      ...bareRow(rowId.lastRun(name), { kind: "schedule", schedule }),
      label: formatPastTime(lastRun.atMs, schedule),
      description: joinNotes([outcome, hasFailed && causeOf(lastRun)]),
      details: applicable([lastRun.jobId, outcome, lastRun.message]),
      icon: hasFailed ? "bad" : "off",
      target,
      location: lastRun.location,
    },
  ];
}
