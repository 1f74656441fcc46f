import * as vscode from "vscode";
import { hasCode } from "../../../runtime/contracts/errors/errors";
import { hasEnded, hasFailed, type JobInfo } from "../../../runtime/contracts/jobs/status";
import type { Job } from "../../../runtime/sdk";
import type { Client } from "../../../runtime/sdk/tools/connection";
import { queuedJob } from "../../../runtime/sdk/tools/jobs";
import { arrayNotes, stateOfAll, wasRetried } from "../../../runtime/views/jobs";
import { headlineOf, joinNotes } from "../../../runtime/views/notes";
import { rowId } from "../../../runtime/views/row-ids";
import type { Actions } from "../../notifier";
import { rowAction } from "../../row-action";
import { jobRow } from "../../tree/job-rows";
import { bareRow } from "../../tree/row";
import type { CommandContext } from "../command-context";
import { working } from "../prompts/progress";

/** The arrays whose outcome is yet to be told, each with its folder. */
const awaitedArrays = new Set<string>();

/** Says what came of a job, whenever it ends. */
export async function tellOutcome(context: CommandContext, job: Job, name: string, wasDebugged = false): Promise<void> {
  const { notifier } = context;
  const actions = logAction(context, job);
  try {
    notifier.value(name, await job.result(), actions);
    const { id, message } = job.tracker.info;
    if (message) notifier.warn(`${id} is done, with a warning: ${message}`, actions);
  } catch (error) {
    if (job.state === "CANCELLED" || isKnownToUser(error)) return;
    // A notification cannot be taken back, so it has to stay true when a later attempt succeeds.
    const { info } = job.tracker;
    if (error instanceof Error && wasRetried(info)) error.message = `Attempt ${info.attempt}: ${error.message}`;
    notifier.failure(error, wasDebugged ? actions : failureActions(context, job));
  }
}

/** Says once what came of an array, whenever its last job ends, even if some are retried meanwhile. */
export async function tellArrayOutcome({ notifier, monitor }: CommandContext, id: string): Promise<void> {
  const key = `${id} in ${monitor.root}`;
  if (awaitedArrays.has(key)) return;
  awaitedArrays.add(key);
  let jobs: JobInfo[];
  try {
    jobs = await untilAllEnded(monitor.client, id);
  } catch (error) {
    if (!isKnownToUser(error)) notifier.failure(error);
    return;
  } finally {
    awaitedArrays.delete(key);
  }
  if (stateOfAll(jobs) === "CANCELLED") return;
  const row = bareRow(rowId.array(id), { kind: "array", id, size: jobs.length });
  const summary = `${id} has ended: ${joinNotes(arrayNotes(jobs))}.`;
  const actions = { "Show Results": rowAction(monitor, "troupe.showJobResult", row) };
  const failed = jobs.find(({ state }) => hasFailed(state));
  if (!failed) return notifier.info(summary, actions);
  notifier.warn(`${summary} The first failure is ${failed.id}: ${headlineOf(failed)}`, {
    ...actions,
    Report: rowAction(monitor, "troupe.showReport", row),
    "Retry Failed": rowAction(monitor, "troupe.retryFailedJobs", row),
  });
}

async function untilAllEnded(client: Client, id: string): Promise<JobInfo[]> {
  for (;;) {
    const jobs = await client.control.request("jobs.list", { id });
    const unfinished = jobs.filter(({ state }) => !hasEnded(state));
    if (unfinished.length === 0) return jobs;
    for (const info of unfinished) await queuedJob(client, info).wait();
  }
}

/** The buttons for the failure of a job. */
export function failureActions(context: CommandContext, job: Job): Actions {
  const row = jobRow(job.tracker.info);
  return {
    ...logAction(context, job),
    Report: rowAction(context.monitor, "troupe.showReport", row),
    Debug: rowAction(context.monitor, "troupe.debugFailure", row),
  };
}

/** Begins a debug watch, and gives its id to `submit`, whose job then waits until the debugger has attached. */
export async function debugJob(
  context: CommandContext,
  name: string,
  submit: (watch: string) => Promise<Job>,
): Promise<void> {
  const watch = await context.attacher.watch(context.monitor.client, { kind: "program" });
  try {
    const job = await working(`Starting ${name} in the debugger`, () => submit(watch.id));
    void tellOutcome(context, job, name, true).finally(() => watch.end());
  } catch (error) {
    watch.end();
    throw error;
  }
  // The editor opens the Debug view, which shows the locals, by itself only for a window's first session.
  await watch.attached;
  await vscode.commands.executeCommand("workbench.view.debug");
}

function logAction({ logs, monitor }: CommandContext, job: Job): Actions {
  return { "Show Log": () => logs.show(monitor.client, job.jobId) };
}

/** The user who has stopped the runtime needs no message that a wait has ended. */
function isKnownToUser(error: unknown): boolean {
  return hasCode(error, "RUNTIME_STOPPED", "CLOSED");
}
