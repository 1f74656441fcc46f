import { type Command, InvalidArgumentError, Option } from "commander";
import { count, formatDuration } from "../../base/words";
import { troupeError } from "../../contracts/errors/errors";
import type { ColumnType, ErrorOptions, PlacementOptions, Priority, ReadOptions } from "../../contracts/options/types";
import {
  addResourceOptions,
  CLUSTER_OPTION,
  CONSTRUCTOR_HELP,
  integer,
  jsonArray,
  positiveInteger,
  wholeNumber,
} from "../arguments";
import type { Context } from "../context";

interface DataFlags extends ReadOptions, ErrorOptions, PlacementOptions {
  readonly priority?: Lowercase<Priority>;
  readonly out: string;
  readonly map?: string;
  readonly args?: unknown[];
  readonly batchSize?: number;
  readonly concurrency?: number;
  readonly shuffle?: number;
  readonly seed?: number;
  readonly limit?: number;
  readonly resume: boolean;
}

const INTERRUPTED_EXIT_CODE = 130;

export function addDataCommand(program: Command, context: Context): void {
  const command = program
    .command("data")
    .description("read files, pass their rows through a function or class, and write the result; a rerun resumes")
    .argument("<input...>", "files, folders or patterns: CSV, TSV, JSON Lines, JSON, Parquet, Arrow or text")
    .requiredOption("--out <file>", "a .jsonl, .csv, .tsv or .parquet file")
    .option("--map <target>", "an exported function or class that takes an array of rows and returns one")
    .option("--args <json>", CONSTRUCTOR_HELP, jsonArray)
    .option("--batch-size <rows>", "the most rows in one call (default: 1024)", positiveInteger)
    .option("--concurrency <count>", "processes that run it at once (default: one for each CPU)", positiveInteger)
    .option("--shuffle <rows>", "shuffle, drawing from this many rows", positiveInteger)
    .option("--seed <number>", "make the shuffle repeatable", integer)
    .option("--limit <rows>", "read only this many rows", wholeNumber)
    .addOption(
      new Option("--on-error <action>", "what to do about a bad row (default: stop)").choices([
        "stop",
        "skip",
        "retry",
      ]),
    )
    .option("--retries <count>", "further tries before it stops or skips", wholeNumber)
    .option("--no-resume", "start over, even if an interrupted write could be resumed")
    .option(...CLUSTER_OPTION)
    .addOption(
      new Option("--priority <level>", "its claim to this machine's CPUs (default: medium)").choices([
        "low",
        "medium",
        "high",
      ]),
    );
  addReadOptions(addResourceOptions(command, "each process of --map")).action((inputs: string[], flags: DataFlags) =>
    run(context, inputs, flags),
  );
}

/** The flags that override what is guessed about a file. Commander gives them as `ReadOptions`. */
export function addReadOptions(command: Command): Command {
  return command
    .optionsGroup("Reading (each is guessed unless it is given):")
    .option("--format <name>", "csv, tsv, jsonl, json, parquet, arrow or text")
    .option("--encoding <label>", "such as windows-1250")
    .option("--delimiter <character>", 'between cells; "tab" for a tab', (text) =>
      /^(tab|\\t)$/.test(text) ? "\t" : text,
    )
    .option("--no-quotes", "a quote is ordinary text")
    .option("--decimal <mark>", '"." or ","')
    .option("--header", "the first line holds names, even if they are numbers")
    .option("--no-header", "the first line is a row")
    .option("--columns <names>", "names for the columns, as a,b,c", (text) => text.split(","))
    .option("--skip-lines <count>", "lines above the header", wholeNumber)
    .option("--null-values <texts>", "what else stands for a missing value, as NA,null", (text) => text.split(","))
    .option("--types <list>", 'as zip=text,id=bigint,day=date; or "text" for every column', columnTypes)
    .option("--keep-blank-lines", "take an empty line for a row")
    .option("--timestamps <kind>", '"text" keeps the microseconds of Parquet and Arrow');
}

async function run(context: Context, inputs: string[], flags: DataFlags): Promise<void> {
  const { troupe, output } = context;
  const { out, map, args, batchSize, concurrency, shuffle, seed, limit, retries, resume, onError, ...rest } = flags;
  const { cluster, priority, cpus, gpus, memoryGb, ...reading } = rest;
  if (seed !== undefined && shuffle === undefined) throw troupeError("USAGE", "--seed needs --shuffle.");
  if (args && map === undefined) throw troupeError("USAGE", "--args needs --map.");

  let dataset = troupe.data.read(inputs, reading);
  if (limit !== undefined) dataset = dataset.limit(limit);
  // Shuffling first means that a rerun repeats only the reading, and none of the user's work.
  if (shuffle !== undefined) dataset = dataset.shuffle({ shuffleBufferMinSize: shuffle, shuffleSeed: seed });
  if (map !== undefined) {
    dataset = dataset.mapBatches(context.target(map), { args, batchSize, concurrency, cpus, gpus, memoryGb });
  }

  const interrupt = new AbortController();
  const cancel = (): void => {
    process.once("exit", () => (process.exitCode = INTERRUPTED_EXIT_CODE));
    interrupt.abort(troupeError("PIPELINE_CANCELLED", "The pipeline was interrupted. Run it again to resume."));
  };
  process.once("SIGINT", cancel).once("SIGTERM", cancel);
  const summary = await dataset.write(out, {
    onError,
    retries,
    resume,
    cluster,
    priority: priority?.toUpperCase() as Priority | undefined,
    signal: interrupt.signal,
  });
  const skipped = summary.failedRows > 0 ? `, and skipped ${summary.failedRows.toLocaleString("en-US")}` : "";
  output.result(
    summary,
    `Wrote ${count(summary.rows, "row")} to ${out} in ${formatDuration(summary.elapsedMs)}${skipped}.`,
  );
}

function columnTypes(text: string): ReadOptions["types"] {
  if (text === "text") return text;
  const pairs = text.split(",").map((pair) => /^(.+)=(\w+)$/.exec(pair)?.slice(1));
  if (pairs.includes(undefined)) throw new InvalidArgumentError("Write it as name=type, with commas between columns.");
  return Object.fromEntries(pairs as [string, ColumnType][]);
}
