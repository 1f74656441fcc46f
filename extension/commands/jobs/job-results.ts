import { setImmediate } from "node:timers/promises";
import { messageOf } from "../../../runtime/base/thrown";
import { unlessAborted } from "../../../runtime/base/unless-aborted";
import type { JobInfo } from "../../../runtime/contracts/jobs/status";
import { queuedJob } from "../../../runtime/sdk/tools/jobs";
import { arrayNotes, type JobGroup } from "../../../runtime/views/jobs";
import { joinNotes } from "../../../runtime/views/notes";
import { stateLabel } from "../../../runtime/views/states";
import { valueText } from "../../inspector-documents";
import type { CommandContext, CommandHandler } from "../command-context";
import { cancellable } from "../prompts/progress";
import { failureActions } from "./job-outcome";
import { pickJobOrArray } from "./pick-job";

/** An array's results are listed until the document has this many characters. */
const MAX_DOCUMENT_LENGTH = 20_000_000;

export const showJobResult: CommandHandler = async (context, row) => {
  const picked = await pickJobOrArray(context, row, { title: "Show Result of Job" });
  if (picked.isArray) await showResults(context, picked);
  else await showResult(context, picked.jobs[0]);
};

/** Waits for a job that has not ended. */
async function showResult(context: CommandContext, info: JobInfo): Promise<void> {
  const { id } = info;
  const job = queuedJob(context.monitor.client, info);
  await cancellable(`Waiting for the result of ${id}`, (signal) => unlessAborted(job.wait(), signal));
  if (job.state === "CANCELLED") return context.notifier.info(`${id} was cancelled, and has no result.`);
  if (job.state !== "DONE") return context.notifier.failure(await job.exception(), failureActions(context, job));
  await context.inspector.showText(`Result of ${id}`, id, valueText(await job.result()));
}

/** Lists each job with its result, its error or, if it has not ended, its state. */
async function showResults(context: CommandContext, { id, jobs }: JobGroup): Promise<void> {
  const text = await cancellable(`Reading the results of ${id}`, async (signal) => {
    let listed = `${id}: ${joinNotes(arrayNotes(jobs))}`;
    for (const job of jobs) {
      if (listed.length > MAX_DOCUMENT_LENGTH) {
        return `${listed}\n\nThere is no room for ${job.id} and the jobs after it. Run: troupe job result ${id} --all`;
      }
      // Results are read synchronously, and other extensions share this process.
      await setImmediate();
      signal.throwIfAborted();
      listed += `\n\n${await describeOutcome(context, job)}`;
    }
    return listed;
  });
  await context.inspector.showText(`Results of ${id}`, id, text);
}

async function describeOutcome({ monitor }: CommandContext, info: JobInfo): Promise<string> {
  const { id, label, state, message } = info;
  const lines = [`${id}${label && ` (${label})`}: ${stateLabel(state)}`];
  if (message) lines.push(message);
  // A result that cannot be read must not hide the others.
  if (state === "DONE") lines.push(await queuedJob(monitor.client, info).result().then(valueText, messageOf));
  return lines.join("\n");
}
