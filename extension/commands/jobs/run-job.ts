import { launchOptions } from "../../../runtime/contracts/cluster/options";
import { jobOptions } from "../../../runtime/contracts/jobs/options";
import type { JobInfo } from "../../../runtime/contracts/jobs/status";
import { optionSet } from "../../../runtime/contracts/options/option-set";
import type { Job } from "../../../runtime/sdk";
import { type JobPlacement, jobSetupOf, submitJob } from "../../../runtime/sdk/tools/jobs";
import { rowId } from "../../../runtime/views/row-ids";
import { rowAction } from "../../row-action";
import { runCli } from "../../run-cli";
import { bareRow, type Row, targetOf } from "../../tree/row";
import type { CommandContext, CommandHandler } from "../command-context";
import { askArguments } from "../prompts/ask-arguments";
import { MoreOptions } from "../prompts/more-options";
import { submitOrOfferRetry } from "../prompts/offer-retry";
import { pickCluster } from "../prompts/pick-cluster";
import { type ExportQuery, jobFit, pickExport } from "../prompts/pick-export";
import { working } from "../prompts/progress";
import type { MoreOptionsMenu } from "../prompts/quick-input";
import { askCases } from "./ask-cases";
import { debugJob, tellArrayOutcome, tellOutcome } from "./job-outcome";
import { sweepCommand, sweepOptions } from "./sweep-options";

/** The options that matter only on a cluster come last. */
const OPTIONS_OF_ONE_JOB = optionSet({
  extends: [jobOptions.omit("maxParallel", "folder", "setup", "passEnv", "external", "slurm"), launchOptions],
  options: {},
});

/** What `troupe job run --detach` answers. */
interface Submitted {
  readonly id: string;
  readonly warnings?: readonly string[];
}

export const runJob: CommandHandler = async (context, row) => {
  const title = "Run Job";
  const { submit, name, more } = await askForJob(context, row, title);
  const cluster = await pickCluster(context, title, { more, current: jobOf(row)?.cluster?.name });
  await submitOrOfferRetry(context, title, more, async () => {
    const job = await working(`Submitting ${name}`, () => submit({ cluster }));
    await context.sidebar.reveal();
    // The command is over once the job is submitted; the outcome is told whenever it comes.
    void tellOutcome(context, job, name);
  });
};

export const debugRunJob: CommandHandler = async (context, row) => {
  const title = "Debug-Run Job";
  const { submit, name, more } = await askForJob(context, row, title);
  await submitOrOfferRetry(context, title, more, () => debugJob(context, name, (debugWatch) => submit({ debugWatch })));
};

export const runSweep: CommandHandler = async (context) => {
  const title = "Run Sweep";
  const more = new MoreOptions(title, sweepOptions);
  const { target, name } = await pickExport(context, queryFor(title, more));
  const cases = await askCases(context, title, target, more);
  const cluster = await pickCluster(context, title, { more });
  await submitOrOfferRetry(context, title, more, async () => {
    const command = sweepCommand({ target, cases, cluster, options: more.values });
    const { id, warnings = [] } = await working(`Submitting ${name}`, () =>
      runCli<Submitted>(context.monitor, command),
    );
    const cancel = rowAction(
      context.monitor,
      "troupe.cancelJob",
      bareRow(rowId.array(id), { kind: "array", id, size: 0 }),
    );
    for (const warning of warnings) context.notifier.warn(`${id} may go wrong: ${warning}`, { "Cancel Jobs": cancel });
    await context.sidebar.reveal();
    void tellArrayOutcome(context, id);
  });
};

function queryFor(title: string, more: MoreOptionsMenu): ExportQuery {
  return { title, wanted: "an exported function, or a class with a run method", fitOf: jobFit, more };
}

function jobOf(row: Row | undefined): JobInfo | undefined {
  return row?.subject.kind === "job" ? row.subject.job : undefined;
}

/**
 * Asks what to run and with which arguments. The caller decides where, and then submits the job. From a job's row, the
 * new job has whatever that job had, except for what the user changes.
 */
async function askForJob(
  context: CommandContext,
  row: Row | undefined,
  title: string,
): Promise<{ name: string; more: MoreOptions<object>; submit: (placement: JobPlacement) => Promise<Job> }> {
  const { monitor } = context;
  const { client } = monitor;
  const formerJob = jobOf(row);
  const former = formerJob && jobSetupOf(client, formerJob.id);
  const more = new MoreOptions(title, OPTIONS_OF_ONE_JOB);
  more.startFrom(former?.options);
  const { target, name, found } = await pickExport(context, queryFor(title, more), targetOf(row, "job"));
  const parameters =
    found?.kind === "class" ? found.methods.find((method) => method.name === "run")?.parameters : found?.parameters;
  const args = await askArguments(context, title, name, parameters, { more, current: former });
  const submit = async (placement: JobPlacement): Promise<Job> => {
    const { environment } = await monitor.findNode();
    // A job on Ray has been given only the variables that were named, which are too few to run it anywhere else.
    const env = { ...(environment as Record<string, string>), ...former?.env };
    const cwd = former?.cwd ?? client.workspace.root;
    return submitJob(client, target, { args, options: more.values, cwd, env }, placement);
  };
  return { submit, name, more };
}
