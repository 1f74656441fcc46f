import * as vscode from "vscode";
import { ignore } from "../../runtime/base/deferred";
import { count } from "../../runtime/base/words";
import type { FoundExport } from "../../runtime/code/find-exports";
import type { JobInfo } from "../../runtime/contracts/jobs/status";
import type { Job } from "../../runtime/sdk";
import { type JobPlacement, queuedJob, sourcesOf, submitJob } from "../../runtime/sdk/tools/jobs";
import { valueText } from "../inspector-documents";
import { runCli } from "../run-cli";
import { jobRow } from "../tree/job-rows";
import { type Row, targetOf } from "../tree/row";
import type { CommandContext, CommandHandler } from "./command-context";
import { debugJob, tellOutcome } from "./job-outcome";
import { pickCluster } from "./pick-cluster";
import { pickDataFile } from "./pick-data-file";
import { canRun, type ExportQuery, pickExport } from "./pick-export";
import { pickFailedJob } from "./pick-job";
import { askArguments, confirm, saveEdits, working } from "./prompts";

export const runJob: CommandHandler = async (context, row) => {
  const { submit, name } = await askForJob(context, row, "Run Job");
  const cluster = await pickCluster(context, "Run Job");
  const job = await working(`Submitting ${name}`, () => submit({ cluster }));
  await context.sidebar.reveal();
  // The command is over once the job is submitted; the outcome is told whenever it comes.
  void tellOutcome(context, job, name);
};

export const debugRunJob: CommandHandler = async (context, row) => {
  const { submit, name } = await askForJob(context, row, "Debug-Run Job");
  await debugJob(context, name, (debugWatch) => submit({ debugWatch }));
};

export const runSweep: CommandHandler = async (context) => {
  const title = "Run Sweep";
  const { target, name } = await pickExport(context, queryFor(title));
  const cases = await pickDataFile(
    title,
    "the cases: one job runs for each row",
    context.monitor.client.workspace.root,
  );
  const cluster = await pickCluster(context, title);
  await saveEdits();
  await working(`Submitting ${name}`, () =>
    runCli(context.monitor, ["job", "run", "--detach", `--executor=${cluster}`, `--each=${cases}`, "--", target]),
  );
  await context.sidebar.reveal();
};

export const showJobResult: CommandHandler = async (context, row) => {
  if (row?.subject.kind !== "job") return;
  const job = queuedJob(context.monitor.client, row.subject.job);
  if (job.state === "CANCELLED") return context.notifier.info(`${job.jobId} was cancelled, and has no result.`);
  const text = valueText(await job.result());
  await context.inspector.showText(`Result of ${job.jobId}`, job.jobId, text);
};

export const showReport: CommandHandler = async (context, row) => {
  const { client } = context.monitor;
  const info = await pickFailedJob(context, row, "Show Failure Report");
  const report = await queuedJob(client, info).report();
  const sources = sourcesOf(client, info.id);
  if (!report) return;
  const { root } = client.workspace;
  await context.reports.show(report, { ...jobRow(info), root }, root, (file) => sources.faithfulPath(file));
};

export const cancelJob: CommandHandler = async ({ monitor }, row) => {
  const id = idOf(row);
  if (row?.subject.kind === "array") {
    await confirm(
      `Cancel all that is left of ${row.label}?`,
      "The jobs that have ended keep their results.",
      "Cancel Jobs",
    );
  }
  if (id) await monitor.client.control.request("jobs.cancel", { id });
};

export const rerunJob: CommandHandler = (context, row) => rerun(context, row, false);

export const rerunFailed: CommandHandler = (context, row) => rerun(context, row, true);

export const deleteJob: CommandHandler = async ({ monitor }, row) => {
  const id = idOf(row);
  if (!id) return;
  const what = row?.subject.kind === "array" ? `all ${count(row.subject.size, "job")} of ${id}` : id;
  await confirm(`Delete ${what}?`, "Its results, reports and logs are removed for good.", "Delete");
  await monitor.client.control.request("jobs.delete", { id });
};

async function rerun(context: CommandContext, row: Row | undefined, failed: boolean): Promise<void> {
  const id = idOf(row);
  if (!id) return;
  await saveEdits();
  const jobs = await working(`Submitting ${id} again`, () =>
    context.monitor.client.control.request("jobs.rerun", { id, failed, code: "current" }),
  );
  const first = jobs[0] as JobInfo;
  if (first.array) {
    vscode.window.setStatusBarMessage(`Submitted ${count(jobs.length, "job")} as ${first.array.id}`, 5000);
  } else {
    tellOutcome(context, queuedJob(context.monitor.client, first), first.id).catch(ignore);
  }
}

/** The id of the job or the array that a row stands for. */
function idOf(row: Row | undefined): string | undefined {
  if (row?.subject.kind === "job") return row.subject.job.id;
  return row?.subject.kind === "array" ? row.subject.id : undefined;
}

function queryFor(title: string): ExportQuery {
  const rank = (found: FoundExport): number | undefined => (canRun(found) ? 0 : undefined);
  return { title, wanted: "an exported function, or a class with a run method", rank };
}

/** Asks what to run and with which arguments. The caller decides where, and then submits the job. */
async function askForJob(
  context: CommandContext,
  row: Row | undefined,
  title: string,
): Promise<{ name: string; submit: (placement: JobPlacement) => Promise<Job> }> {
  const { monitor } = context;
  const { target, name, found } = await pickExport(context, queryFor(title), targetOf(row, "job"));
  const parameters =
    found?.kind === "class" ? found.methods.find((method) => method.name === "run")?.parameters : found?.parameters;
  const args = await askArguments(context, title, name, parameters);
  await saveEdits();
  const submit = async (placement: JobPlacement): Promise<Job> => {
    const { environment } = await monitor.findNode();
    return submitJob(monitor.client, { target, args, env: environment as Record<string, string> }, placement);
  };
  return { submit, name };
}
