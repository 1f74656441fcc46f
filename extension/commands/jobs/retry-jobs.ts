import * as vscode from "vscode";
import { count } from "../../../runtime/base/words";
import type { JobInfo } from "../../../runtime/contracts/jobs/status";
import { queuedJob } from "../../../runtime/sdk/tools/jobs";
import { canRetry } from "../../../runtime/views/jobs";
import { rowId } from "../../../runtime/views/row-ids";
import type { CommandHandler } from "../command-context";
import { working } from "../prompts/progress";
import { saveEdits } from "../prompts/save-edits";
import { tellArrayOutcome, tellOutcome } from "./job-outcome";
import { pickJobOrArray } from "./pick-job";

const STATUS_MESSAGE_MS = 5000;

/** Like the Testing view's button, this asks nothing: it saves the edits and runs the code as it is now. */
export const retryFailedJobs: CommandHandler = async (context, row) => {
  const { client } = context.monitor;
  const { id, isArray } = await pickJobOrArray(context, row, {
    title: "Retry Failed Jobs",
    fits: (candidates) => candidates.some(canRetry),
    noneFits: "No job that is kept has failed or been cancelled, so there is nothing to retry.",
  });
  await saveEdits();
  const retried = await working(`Retrying ${id}`, () => client.control.request("jobs.retry", { id, code: "current" }));
  const what = isArray ? `${count(retried.length, "job")} of ${id}` : id;
  vscode.window.setStatusBarMessage(`Retrying ${what}`, STATUS_MESSAGE_MS);
  if (isArray) void tellArrayOutcome(context, id);
  else void tellOutcome(context, queuedJob(client, retried[0] as JobInfo), id);
  if (!row) await context.sidebar.reveal(isArray ? rowId.array(id) : rowId.job(id));
};
