import * as vscode from "vscode";
import { count } from "../../runtime/base/words";
import { troupeError } from "../../runtime/contracts/errors/errors";
import { hasEnded, hasEndedUndone, type JobInfo } from "../../runtime/contracts/jobs/status";
import { isSourceEdited, queuedJob } from "../../runtime/sdk/tools/jobs";
import { stateOfAll } from "../../runtime/views/jobs";
import { stateLabel } from "../../runtime/views/states";
import type { Row } from "../tree/row";
import type { CommandContext, CommandHandler } from "./command-context";
import { tellArrayOutcome, tellOutcome } from "./jobs/job-outcome";
import { pickJobOrArray } from "./jobs/pick-job";
import { confirm } from "./prompts";
import { askWhichCode } from "./prompts/ask-which-code";
import { working } from "./prompts/progress";
import { saveEdits } from "./prompts/save-edits";

export { showJobResult } from "./jobs/job-results";
export { retryFailedJobs } from "./jobs/retry-jobs";
export { debugRunJob, runJob, runSweep } from "./jobs/run-job";
export { showReport } from "./jobs/show-report";

const STATUS_MESSAGE_MS = 5000;

export const cancelJob: CommandHandler = async (context, row) => {
  const { id, isArray, jobs } = await pickJobOrArray(context, row, {
    title: "Cancel Job",
    fits: (candidates) => !haveAllEnded(candidates),
    noneFits: "No job is queued or running, so there is nothing to cancel.",
  });
  if (isArray && !haveAllEnded(jobs)) {
    const label = row?.subject.kind === "array" ? row.label : id;
    await confirm(
      `Cancel all that is left of ${label}?`,
      "The jobs that have ended keep their results.",
      "Cancel Jobs",
    );
  }
  const after = await working(`Cancelling ${id}`, () => context.monitor.client.control.request("jobs.cancel", { id }));
  const isCancelled = !haveAllEnded(jobs) && after.some(({ state }) => state === "CANCELLED");
  if (isCancelled) vscode.window.setStatusBarMessage(`Cancelled ${id}`, STATUS_MESSAGE_MS);
  else context.notifier.info(`${id} had ended already (${stateLabel(stateOfAll(after))}), so nothing was cancelled.`);
};

export const rerunJob: CommandHandler = (context, row) => rerun(context, row, "Rerun Job", false);

export const rerunFailed: CommandHandler = (context, row) => rerun(context, row, "Rerun Failed Jobs", true);

export const deleteJob: CommandHandler = async (context, row) => {
  const { control } = context.monitor.client;
  const picked = await pickJobOrArray(context, row, {
    title: "Delete Job",
    fits: haveAllEnded,
    noneFits: 'Only a job that has ended can be deleted, and none has. Run "Troupe: Cancel Job" first.',
    withMembers: false,
  });
  // An array's results go by position, so a member can be deleted only with all the others.
  const id = picked.jobs[0].array?.id ?? picked.id;
  const jobs = id === picked.id ? picked.jobs : await control.request("jobs.list", { id });
  if (!haveAllEnded(jobs)) throw troupeError("INVALID_ARGUMENT", `${id} has not ended. Cancel it first.`);
  const what = picked.jobs[0].array ? `all ${count(jobs.length, "job")} of ${id}` : id;
  const why = id === picked.id ? "" : `${picked.id} is part of an array, which can be deleted only as a whole. `;
  await confirm(`Delete ${what}?`, `${why}Its results, reports and logs are removed for good.`, "Delete");
  await control.request("jobs.delete", { id });
  vscode.window.setStatusBarMessage(`Deleted ${id}`, STATUS_MESSAGE_MS);
};

async function rerun(context: CommandContext, row: Row | undefined, title: string, failed: boolean): Promise<void> {
  const { client } = context.monitor;
  const fitsRerun = (job: JobInfo): boolean => !failed || hasEndedUndone(job.state);
  const { id, jobs } = await pickJobOrArray(context, row, {
    title,
    fits: (candidates) => candidates.some(fitsRerun),
    noneFits: "No job that is kept has failed or been cancelled, so there is nothing to run again.",
    withMembers: !failed,
  });
  await saveEdits();
  const isEdited = isSourceEdited(client, jobs.filter(fitsRerun));
  const code = isEdited ? await askWhichCode(title, { event: "was submitted", first: "current" }) : "current";
  const submitted = await working(`Submitting ${id} again`, () =>
    client.control.request("jobs.rerun", { id, failed, code }),
  );
  context.failures.markJobSeen(context.monitor, jobs[0]);
  const first = submitted[0] as JobInfo;
  if (first.array) {
    const text = `Submitted ${count(submitted.length, "job")} as ${first.array.id}`;
    vscode.window.setStatusBarMessage(text, STATUS_MESSAGE_MS);
    void tellArrayOutcome(context, first.array.id);
  } else {
    void tellOutcome(context, queuedJob(client, first), first.id);
  }
}

function haveAllEnded(jobs: readonly JobInfo[]): boolean {
  return jobs.every(({ state }) => hasEnded(state));
}
