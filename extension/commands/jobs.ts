import { hasCode } from "../../runtime/protocol/errors";
import { submitJob } from "../../runtime/sdk/jobs/executor";
import { Job } from "../../runtime/sdk/jobs/job";
import type { Row } from "../tree/row";
import { pickExport } from "./pick-export";
import { askArguments, saveEdits, working } from "./prompts";
import type { CommandHandler, Tools } from "./tools";

export const runJob: CommandHandler = async (tools, row) => {
  const { job, name } = await submit(tools, row, "Run Job", false);
  await tools.sidebar.reveal();
  // The command is over once the job is submitted; the outcome is told whenever it comes.
  void tellOutcome(tools, job, name);
};

export const debugRunJob: CommandHandler = async (tools, row) => {
  const { job, name } = await submit(tools, row, "Debug-Run Job", true);
  tools.jobDebugger.debug(tools.monitor.client, job, name).then(
    () => tellOutcome(tools, job, name),
    (error: unknown) => hasCode(error, "RUNTIME_STOPPED", "CLOSED") || tools.notifier.failure(error),
  );
};

export const showJobResult: CommandHandler = async (tools, row) => {
  if (row?.subject.kind !== "job") return;
  const job = new Job(tools.monitor.client, row.subject.job);
  if (job.state === "CANCELLED") tools.notifier.info(`${row.label} was cancelled, and has no result.`);
  await tellOutcome(tools, job, row.label);
};

export const cancelJob: CommandHandler = async ({ monitor }, row) => {
  if (row?.subject.kind === "job") await new Job(monitor.client, row.subject.job).cancel();
};

async function submit(
  tools: Tools,
  row: Row | undefined,
  title: string,
  debug: boolean,
): Promise<{ job: Job; name: string }> {
  const { monitor } = tools;
  const query = {
    title,
    wanted: "an exported function",
    rank: ({ kind }: { kind: string }) => (kind === "function" ? 0 : undefined),
  };
  const { target, name, found } = await pickExport(tools, query, row?.subject.kind === "job" ? row.target : undefined);
  const args = await askArguments(title, name, found?.parameters);
  await saveEdits();
  const job = await working(`Submitting ${name}`, async () => {
    const { environment } = await monitor.findNode();
    return submitJob(monitor.client, { target, args, cwd: monitor.client.workspace.root, env: environment, debug });
  });
  return { job, name };
}

async function tellOutcome({ notifier, logs, monitor }: Tools, job: Job, name: string): Promise<void> {
  const actions = { "Show Log": () => logs.show(monitor.client, job.jobId) };
  try {
    notifier.value(name, await job.result(), actions);
  } catch (error) {
    // The user who cancelled the job or stopped the runtime knows about it.
    if (job.state !== "CANCELLED" && !hasCode(error, "RUNTIME_STOPPED", "CLOSED")) notifier.failure(error, actions);
  }
}
