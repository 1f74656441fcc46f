import type { Command } from "commander";
import { plainText } from "../../base/terminal-text";
import { count } from "../../base/words";
import { LOCAL } from "../../contracts/cluster/status";
import { troupeError } from "../../contracts/errors/errors";
import { jobOptions } from "../../contracts/jobs/options";
import { hasFailed } from "../../contracts/jobs/status";
import { MAX_ARRAY_SIZE } from "../../contracts/limits";
import type { JobOptions } from "../../contracts/options/types";
import type { Job } from "../../sdk";
import { stateOfAll } from "../../views/jobs";
import { reportText } from "../../views/report";
import { controlExit } from "../../worker/jobs/process-hooks";
import {
  addResourceOptions,
  ARGUMENT_HELP,
  callArguments,
  positiveInteger,
  positiveNumber,
  TARGET_HELP,
  wholeNumber,
} from "../arguments";
import type { Context } from "../context";
import { noteWarnings, printOutcomes, printResults, watchJobs } from "../job-progress";
import type { Output } from "../output";
import { withRows } from "../row-file";
import { jobTable, memberTable } from "../status-tables";

interface RunFlags extends JobOptions {
  readonly executor: string;
  readonly each?: string;
  readonly detach?: boolean;
  readonly locals: boolean;
}

export const DETACH = ["--detach", "print the id and leave it running"] as const;

export function addJobCommands(program: Command, context: Context): void {
  const job = program.command("job").description("jobs: functions that run once, in a process of their own");
  const byId = (name: string, description: string): Command =>
    job.command(name).description(description).argument("<id>", "a job or an array");

  addResourceOptions(job.command("run"), "each job", positiveInteger)
    .description("run a function or class, show its log on standard error, and print its result")
    .argument("<target>", TARGET_HELP)
    .argument("[arg...]", ARGUMENT_HELP)
    .option("--each <file>", "run an array, with one job for each row; a row is one more argument, or an array of them")
    .option("--executor <name>", '"local", a cluster of troupe.json, or "debug" to run it in this process', LOCAL)
    .option("--max-parallel <count>", "the most jobs of the array that run at once", positiveInteger)
    .option("--timeout-min <minutes>", "the time limit of each attempt (default: none)", positiveNumber)
    .option(
      "--max-num-timeout <count>",
      `how often it goes on from a checkpoint after a timeout (default: ${jobOptions.defaults.maxNumTimeout})`,
      wholeNumber,
    )
    .option("--no-locals", "leave local variables out of failure reports, which saves time")
    .option(...DETACH)
    .action((target: string, texts: string[], flags: RunFlags) => run(context, target, texts, flags));

  job
    .command("list")
    .description("list the jobs, oldest first, or the members of an array")
    .argument("[array]")
    .action(async (id: string | undefined) => {
      const jobs = await context.client.control.request("jobs.list", { id });
      const table = id === undefined ? jobTable(jobs) : memberTable(jobs);
      context.output.result(jobs, table || "There are no jobs.");
    });

  byId("result", "wait, and print the result")
    .option("--all", "list each job with its result or its error, even if some have failed")
    .action(async (id: string, { all }: { all?: boolean }) => {
      const jobs = await context.troupe.jobs.getArray(id);
      const isArray = jobs[0]?.jobId !== id;
      await noteWarnings(context.output, jobs);
      if (all) await printOutcomes(context.output, jobs);
      else await printResults(context.output, jobs, isArray);
    });

  byId("report", "print why it failed: the error, frames, arguments and local variables").action((id: string) =>
    report(context, id),
  );

  byId("cancel", "stop it, and all that it started").action(async (id: string) => {
    const jobs = await context.client.control.request("jobs.cancel", { id });
    const state = jobs.some((each) => each.state === "CANCELLED") ? "CANCELLED" : stateOfAll(jobs);
    context.output.result({ id, state }, `${id} is ${state}.`);
  });

  byId("rerun", "run it again, with the same arguments and environment")
    .option("--failed", "only the jobs that failed or were cancelled")
    .option("--frozen", "on the code as it was submitted, not as it is now")
    .option(...DETACH)
    .action(async (id: string, { failed, frozen, detach }: Record<string, boolean | undefined>) => {
      const jobs = await context.troupe.jobs.rerun(id, { failed, code: frozen ? "frozen" : "current" });
      await follow(context, jobs, detach);
    });

  byId("delete", "remove one that has ended, with its results and logs").action(async (id: string) => {
    await context.troupe.jobs.delete(id);
    context.output.result({ id }, `Deleted ${id}.`);
  });
}

async function run(context: Context, typed: string, texts: string[], flags: RunFlags): Promise<void> {
  const { troupe, output } = context;
  const { executor: name, each, detach, locals, ...options } = flags;
  const isDebug = name === "debug";
  if (isDebug && detach) {
    throw troupeError("USAGE", "The debug executor runs a job in this process, so it cannot --detach.");
  }
  const target = context.target(typed);
  const args = callArguments(texts, (text) => output.note(text));
  const isArray = each !== undefined;
  // A single job is one case that adds no argument. One row past the limit is enough to have an array refused.
  const cases = isArray ? await withRows(troupe, each, {}, (rows) => rows.take(MAX_ARRAY_SIZE + 1)) : [[]];
  if (cases.length === 0) {
    throw troupeError("INVALID_ARGUMENT", `${each ?? ""} has no rows, so there is no job to run.`);
  }

  const calls = cases.map((row) => {
    const ownArgs: unknown[] = Array.isArray(row) ? row : [row];
    return { target, args: [...args, ...ownArgs] };
  });
  const executor = troupe.executor(name, { ...options, captureLocals: locals ? undefined : false });
  const jobs = await executor.submitCalls(calls, isArray);
  if (!isDebug) return follow(context, jobs, detach);
  await runInThisProcess(output, jobs);
  await printResults(output, jobs, isArray);
}

/** Runs the debug executor's jobs, each of which starts when it is waited for. */
async function runInThisProcess(output: Output, jobs: readonly Job[]): Promise<void> {
  // Standard output is for the result alone, so what the jobs print goes to standard error.
  const write = process.stdout.write.bind(process.stdout);
  process.stdout.write = process.stderr.write.bind(process.stderr);
  const leftEarly = (): void => {
    process.stdout.write = write;
    output.failure(
      troupeError(
        "JOB_UNCOMPLETED",
        "The job called process.exit(), or waits for a promise that nothing is left to settle.",
      ),
    );
  };
  process.once("exit", leftEarly);
  // A job's own exit hooks must not turn its failure into a success.
  const areAllDone = (): boolean => jobs.every(({ state }) => state === "DONE");
  controlExit({
    onListenerError(error) {
      console.error(error);
      process.exitCode = 1;
    },
    exitCode: (asked) => (areAllDone() ? asked : 1),
  });
  for (const job of jobs) await job.wait();
  process.off("exit", leftEarly);
  process.stdout.write = write;
}

/** Prints the results of jobs that were just submitted or, with `detach`, only their ids. */
export async function follow(context: Context, jobs: Job[], detach: boolean | undefined): Promise<void> {
  const { output } = context;
  const first = jobs[0] as Job;
  const { id, array } = first.tracker.info;
  if (detach) {
    if (!array) return output.result({ id }, id);
    return output.result({ id: array.id, jobs: jobs.map(({ jobId }) => jobId) }, array.id);
  }
  if (!output.isJson) {
    output.note(array ? `Submitted ${array.id}, an array of ${count(jobs.length, "job")}.` : `Submitted ${id}.`);
  }
  const waitReason = async (): Promise<string> => {
    const { state, message } = await first.getInfo();
    return state === "QUEUED" ? message : "";
  };
  await output.whileWaiting(watchJobs(context, jobs, array?.id), "", waitReason);
  // A single job's log has been shown, with any warning.
  if (array) await noteWarnings(output, jobs);
  await printResults(output, jobs, array !== null);
}

async function report({ troupe, client, output }: Context, id: string): Promise<void> {
  const jobs = await troupe.jobs.getArray(id);
  const [first, ...others] = jobs.filter(({ state }) => hasFailed(state));
  const found = await first?.report();
  if (!found) {
    const why = jobs[0]?.jobId === id ? `${id} is ${jobs[0].state}` : `No job of ${id} has failed`;
    throw troupeError("INVALID_ARGUMENT", `${why}, so there is no failure report.`);
  }
  const lines = reportText(found, client.workspace.root).split("\n");
  output.result(found, lines.map(plainText).join("\n"));
  if (others.length > 0) {
    output.note(`${count(others.length, "more job")} of ${id} failed. "troupe job list ${id}" shows them.`);
  }
}
