import { count } from "../../runtime/base/words";
import { hasFailed, type JobAttempt, type JobInfo } from "../../runtime/contracts/jobs/status";
import { joinNotes } from "../../runtime/views/notes";
import { stateLabel, toneOfWork } from "../../runtime/views/states";
import { shownSteps, unlistedSteps } from "../../runtime/views/steps";
import { contextOf, type Row, stateParts } from "./row";

/** The steps of a job's latest attempt. A step has no log of its own, so a click shows the job's. */
export function stepRows(job: JobInfo): Row[] {
  const rowOf = (key: string | number, parts: Pick<Row, "label" | "description" | "details" | "icon">): Row => ({
    ...parts,
    id: `step/${job.id}/${key}`,
    subject: { kind: "step", job },
    context: "step",
    command: "troupe.showLogs",
    logName: job.id,
  });
  const rows = shownSteps(job).map(({ name, state, note }, index) => {
    const description = joinNotes([state !== "CANCELLED" && stateLabel(state), note]);
    const details = [`A step of ${job.id}`, description];
    return rowOf(index, { label: name, description, details, icon: toneOfWork(state) });
  });
  const unlisted = unlistedSteps(job);
  if (unlisted <= 0) return rows;
  const details = ["Only the latest steps are listed."];
  return [
    rowOf("earlier", { label: count(unlisted, "earlier step"), description: "done", details, icon: "more" }),
    ...rows,
  ];
}

/** The latest comes first. */
export function attemptRows(job: JobInfo): Row[] {
  return job.earlierAttempts.map((attempt) => attemptRow(job, attempt)).reverse();
}

/** Its icon is not red, since the failure no longer counts, and its job may well be done. */
export function attemptRow(job: JobInfo, earlier: JobAttempt): Row {
  const { attempt, state, endedAtMs, location } = earlier;
  return {
    ...stateParts(state, [new Date(endedAtMs).toLocaleString()], earlier),
    icon: "earlier",
    id: `attempt/${job.id}/${attempt}`,
    subject: { kind: "attempt", job, attempt },
    label: `Attempt ${attempt}`,
    context: contextOf("attempt", hasFailed(state) && "failed"),
    command: hasFailed(state) ? "troupe.showReport" : "troupe.showLogs",
    logName: job.id,
    target: job.target,
    location,
  };
}
