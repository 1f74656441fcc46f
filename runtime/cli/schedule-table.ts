import type { ScheduleInfo } from "../contracts/schedules/status";
import { failureLineOf } from "../views/cause";
import { applicable, joinNotes } from "../views/notes";
import { formatPastTime, formatRunTime, outcomeOf, scheduleCondition, skipNote } from "../views/schedules";
import { table, type TableRow } from "./table";

export function scheduleTable(schedules: readonly ScheduleInfo[]): string {
  return table(["SCHEDULE", "STATE", "CRON", "NEXT RUN", "LAST RUN", ""], schedules.map(scheduleRow));
}

function scheduleRow(schedule: ScheduleInfo): TableRow {
  const { name, cron, timeZone, nextRunAtMs, lastRun, failedRun } = schedule;
  const condition = scheduleCondition(schedule);
  const next = nextRunAtMs === null ? "" : formatRunTime(nextRunAtMs, timeZone);
  const last = lastRun
    ? applicable([`${formatPastTime(lastRun.atMs, schedule)}:`, lastRun.jobId, outcomeOf(lastRun)])
    : [];
  const failure = failedRun && failureLineOf(failedRun);
  const isEarlier = failedRun?.jobId !== lastRun?.jobId;
  const notes = [failureLineOf(condition), failure && (isEarlier ? `before: ${failure}` : failure), skipNote(schedule)];
  return [name, condition.state, `${cron} (${timeZone})`, next, last.join(" "), joinNotes(notes)];
}
