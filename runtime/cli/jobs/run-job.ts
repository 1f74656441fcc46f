import { resolve } from "node:path";
import { type Command, InvalidArgumentError, Option } from "commander";
import { plainText } from "../../base/terminal-text";
import { LOCAL } from "../../contracts/cluster/status";
import { readOptions } from "../../contracts/data/read-options";
import { troupeError } from "../../contracts/errors/errors";
import { displayPath } from "../../contracts/errors/stack";
import { jobOptions } from "../../contracts/jobs/options";
import type { JobOptions, ReadOptions } from "../../contracts/options/types";
import { RETRY_DEFAULTS } from "../../contracts/retries/defaults";
import type { Job } from "../../sdk";
import { type Grid, GRID_EXAMPLE, parseGrid } from "../../sdk/tools/grid";
import { controlExit } from "../../worker/jobs/process-hooks";
import {
  addReadOptions,
  addResourceOptions,
  ARGUMENT_HELP,
  callArguments,
  positiveInteger,
  positiveNumber,
  restartLimit,
  seconds,
  TARGET_HELP,
  wholeNumber,
} from "../arguments";
import type { Context } from "../context";
import type { Output } from "../output";
import { type CaseFlags, checkCalls, readCases } from "./cases";
import { throwWithFlagNames } from "./flag-names";
import { DETACH, follow, printIds } from "./follow";
import { printResults } from "./job-results";

interface OptionFlags extends JobOptions {
  readonly locals: boolean;
  readonly backoffInitialS?: number;
  readonly backoffMaxS?: number;
}

interface RunFlags extends OptionFlags, CaseFlags, ReadOptions {
  readonly executor: string;
  readonly detach?: boolean;
}

export function addRunJobCommand(job: Command, context: Context): void {
  const { signalDelayS, maxNumTimeout } = jobOptions.defaults;
  const gridHelp = `run an array, with one job for each combination, which is one more argument: '${GRID_EXAMPLE}'`;
  const command = addResourceOptions(job.command("run"), "each job", positiveInteger)
    .description("run a function or class, show its log on standard error, and print its result")
    .argument("<target>", TARGET_HELP)
    .argument("[arg...]", ARGUMENT_HELP)
    .option(
      "--each <file>",
      "run an array, with one job for each row; a row is one more argument, or an array of them",
      once,
    )
    .addOption(new Option("--grid <json>", gridHelp).argParser(gridArgument).conflicts("each"))
    .option("--executor <name>", '"local", a cluster of troupe.json, or "debug" to run it in this process', LOCAL)
    .option("--max-parallel <count>", "the most jobs of the array that run at once", positiveInteger)
    .option("--after <id>", "start once this job or array is done; may be repeated", appended)
    .option("--env-file <file>", "a dotenv file whose variables each job gets too", once)
    .option("--retries <count>", "further tries after a failure, or -1 for no limit (default: 0)", restartLimit)
    .option(
      "--backoff-initial-s <seconds>",
      `the wait before the first retry, which then doubles (default: ${RETRY_DEFAULTS.initialS})`,
      seconds,
    )
    .option("--backoff-max-s <seconds>", `the longest wait between tries (default: ${RETRY_DEFAULTS.maxS})`, seconds)
    .option("--timeout-min <minutes>", "the time limit of each attempt (default: none)", positiveNumber)
    .option(
      "--signal-delay-s <seconds>",
      `how long before the timeout it is asked for a checkpoint (default: ${signalDelayS})`,
      seconds,
    )
    .option(
      "--max-num-timeout <count>",
      `how often it goes on from a checkpoint after a timeout (default: ${maxNumTimeout})`,
      wholeNumber,
    )
    .option("--no-locals", "leave local variables out of failure reports, which saves time")
    .option(...DETACH);
  addReadOptions(command).action((target: string, texts: string[], flags: RunFlags) =>
    run(context, target, texts, flags),
  );
}

async function run(context: Context, typed: string, texts: string[], flags: RunFlags): Promise<void> {
  const { troupe, output, client } = context;
  const { executor: name, each, grid, detach, ...optionFlags } = flags;
  const isDebug = name === "debug";
  if (isDebug && detach) {
    throw troupeError("USAGE", "The debug executor runs a job in this process, so it cannot --detach.");
  }
  if (isDebug && optionFlags.retries) output.note("The debug executor makes one attempt, so --retries has no effect.");
  const target = context.target(typed);
  const args = callArguments(texts, (text) => output.note(text));
  const cases = await readCases(context, { each, grid }, readOptions.select(flags));
  const isArray = cases !== undefined;
  const argumentLists = cases?.map((own) => [...args, ...own]) ?? [args];
  // The check loads a parser, which a single job is worth only if it may make the same mistake as a row.
  const warning = isArray || typeof args.at(-1) === "object" ? await checkCalls(target, argumentLists) : undefined;
  if (warning) output.note(plainText(warning));

  const executor = troupe.executor(name, optionsOf(optionFlags, client.workspace.root));
  const calls = argumentLists.map((list) => ({ target, args: list }));
  const jobs = await executor.submitCalls(calls, isArray).catch(throwWithFlagNames);
  if (detach) return printIds(output, jobs, isArray, warning);
  if (!isDebug) return follow(context, jobs);
  await runInThisProcess(output, jobs);
  await printResults(output, jobs, isArray);
}

function optionsOf(flags: OptionFlags, root: string): JobOptions {
  const { locals, backoffInitialS: initialS, backoffMaxS: maxS, envFile, ...options } = flags;
  const hasBackoff = initialS !== undefined || maxS !== undefined;
  if (hasBackoff && options.retries === undefined) {
    throw troupeError("USAGE", `--backoff-${initialS === undefined ? "max" : "initial"}-s needs --retries.`);
  }
  return {
    ...jobOptions.select(options),
    captureLocals: locals ? undefined : false,
    backoff: hasBackoff ? { initialS, maxS } : undefined,
    // A path that was typed is relative to the current folder, and the option is relative to the workspace.
    envFile: envFile && displayPath(resolve(envFile), root),
  };
}

/** For a flag whose earlier value would otherwise be dropped without a word. */
function once(text: string, earlier: unknown): string {
  if (earlier === undefined) return text;
  throw new InvalidArgumentError("This flag was given twice, and takes only one value.");
}

function gridArgument(text: string, earlier: Grid | undefined): Grid {
  const parsed = parseGrid(once(text, earlier));
  if (typeof parsed === "string") throw new InvalidArgumentError(parsed);
  return parsed;
}

function appended(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, text];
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
