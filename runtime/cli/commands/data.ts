import { relative } from "node:path";
import { type Command, Option } from "commander";
import { ignore } from "../../base/deferred";
import { count, formatNumber } from "../../base/words";
import type { DataFlags } from "../../contracts/data/command";
import { batchStageOptions, errorOptions, runOptions } from "../../contracts/data/options";
import { troupeError } from "../../contracts/errors/errors";
import type { Priority } from "../../contracts/options/types";
import { Datasets } from "../../sdk/tools/datasets";
import { describeSavedWork, describeWrite } from "../../views/pipelines";
import {
  addReadOptions,
  addResourceOptions,
  checkShuffleFlags,
  CLUSTER_OPTION,
  CONSTRUCTOR_HELP,
  flagOf,
  integer,
  jsonArray,
  positiveInteger,
  positiveNumber,
  restartLimit,
  seconds,
  wholeNumber,
} from "../arguments";
import type { Context } from "../context";

/** The flags that concern only this one run. */
interface RunFlags {
  readonly resume: boolean;
  readonly dryRun?: boolean;
}

const FLAGS_OF_MAP = ["args", "rate", "inFlight", "timeoutS", "envFile"] as const;
const INTERRUPTED_EXIT_CODE = 130;

export function addDataCommand(program: Command, context: Context): void {
  const onError = new Option(
    "--on-error <action>",
    `what to do about a bad row (default: ${errorOptions.defaults.onError})`,
  );
  const priority = new Option(
    "--priority <level>",
    `its claim to this machine's CPUs (default: ${runOptions.defaults.priority.toLowerCase()})`,
  );
  const command = program
    .command("data")
    .description("read files, pass their rows through a function or class, and write the result; a rerun resumes")
    .argument("<input...>", "files, folders or patterns: CSV, TSV, JSON Lines, JSON, Parquet, Arrow or text")
    .requiredOption("--out <file>", "a .jsonl, .csv, .tsv or .parquet file")
    .option("--map <target>", "an exported function or class that takes an array of rows and returns one")
    .option("--args <json>", CONSTRUCTOR_HELP, jsonArray)
    .option(
      "--batch-size <rows>",
      `the most rows in one call (default: ${batchStageOptions.defaults.batchSize})`,
      positiveInteger,
    )
    .option(
      "--concurrency <count>",
      "processes that run it at once (default: one for each CPU, or 1 with --in-flight)",
      positiveInteger,
    )
    .option("--in-flight <calls>", "async calls that each process runs at once (default: 1)", positiveInteger)
    .option("--rate <calls>", "the most calls a second, retries included; a call is a batch", positiveNumber)
    .option("--timeout-s <seconds>", "fail a try of a batch after this long", positiveNumber)
    .option("--env-file <file>", "a dotenv file whose variables --map gets too")
    .option("--shuffle <rows>", "shuffle, drawing from this many rows", positiveInteger)
    .option("--seed <number>", "make the shuffle repeatable", integer)
    .option("--limit <rows>", "read only this many rows", wholeNumber)
    .addOption(onError.choices(["stop", "skip", "retry"]))
    .option("--retries <count>", "further tries before it stops or skips, or -1 for no limit", restartLimit)
    .option("--backoff-initial-s <seconds>", "the wait before the first retry, which then doubles", seconds)
    .option("--backoff-max-s <seconds>", "the longest wait between tries", seconds)
    .option("--no-resume", "start over, even if an interrupted write could be resumed")
    .option("--dry-run", "only say how many saved rows it would keep or discard, and whether the code has changed")
    .option(...CLUSTER_OPTION)
    .addOption(priority.choices(["low", "medium", "high"]));
  addResourceOptions(command, "each process of --map");
  addReadOptions(command);
  command.action((inputs: string[], flags: DataFlags & RunFlags) => run(context, inputs, flags));
}

async function run(context: Context, inputs: string[], given: DataFlags & RunFlags): Promise<void> {
  const { client, namespace, output } = context;
  const { resume, dryRun, ...flags } = given;
  const { out, map, args, batchSize, concurrency, shuffle, seed, limit, retries, onError, ...rest } = flags;
  const { cluster, priority, cpus, gpus, memoryGb, rate, inFlight, timeoutS, envFile, ...others } = rest;
  const { backoffInitialS: initialS, backoffMaxS: maxS, ...reading } = others;
  checkShuffleFlags(flags);
  const stray = FLAGS_OF_MAP.find((name) => flags[name] !== undefined);
  if (stray && map === undefined) throw troupeError("USAGE", `${flagOf(stray)} needs --map.`);
  if (rate !== undefined && batchSize === undefined) {
    const { batchSize: rows } = batchStageOptions.defaults;
    output.note(
      `--rate counts batches of up to ${rows} rows. If --map makes a request for each row, add --batch-size 1.`,
    );
  }

  const command = { inputs, flags, cwd: relative(client.workspace.root, process.cwd()), namespace };
  let dataset = new Datasets({ client, namespace, command }).read(inputs, reading);
  if (limit !== undefined) dataset = dataset.limit(limit);
  // Shuffling first means that a rerun repeats only the reading, and none of the user's work.
  if (shuffle !== undefined) dataset = dataset.shuffle({ shuffleBufferMinSize: shuffle, shuffleSeed: seed });
  if (map !== undefined) {
    dataset = dataset.mapBatches(context.target(map), {
      args,
      batchSize,
      concurrency,
      cpus,
      gpus,
      memoryGb,
      inFlight,
      timeoutS,
      rate: rate === undefined ? undefined : { perS: rate },
      // Like the command's other paths, this one is relative to the current folder.
      envFile: envFile && relative(client.workspace.root, envFile),
    });
  }

  if (dryRun) {
    const found = await dataset.savedWork(out);
    const discardedRows = found.savedRows + found.discardedRows;
    const saved = resume ? found : { savedRows: 0, isCodeChanged: false, discardedRows };
    return output.result(saved, describeSavedWork(saved));
  }

  // The run goes on when the reader of its warnings has gone, as the editor has after a reload of its window.
  process.stderr.on("error", ignore);
  const interrupt = new AbortController();
  const cancel = (): void => {
    // The abort is reported like any failure, which sets an exit code. This one has to come after that.
    process.once("exit", () => {
      process.exitCode = INTERRUPTED_EXIT_CODE;
    });
    interrupt.abort(troupeError("PIPELINE_CANCELLED", "The pipeline was interrupted. Run it again to resume."));
  };
  process.once("SIGINT", cancel).once("SIGTERM", cancel);
  const summary = await dataset.write(out, {
    onError,
    retries,
    backoff: (initialS ?? maxS) === undefined ? undefined : { initialS, maxS },
    resume,
    cluster,
    priority: priority?.toUpperCase() as Priority | undefined,
    signal: interrupt.signal,
  });
  const skipped = summary.failedRows > 0 ? `, and skipped ${formatNumber(summary.failedRows)}` : "";
  const resumed = summary.resumedRows > 0 ? ` It resumed after ${count(summary.resumedRows, "row")}.` : "";
  output.result(summary, `${describeWrite(out, summary)}${skipped}.${resumed}`);
}
