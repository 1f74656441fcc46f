import { type Command, Option } from "commander";
import { count } from "../../base/words";
import { batcherOptions } from "../../contracts/batchers/options";
import type { ReadOptions } from "../../contracts/options/types";
import { toJson } from "../../contracts/values/json";
import { addReadOptions, checkShuffleFlags, integer, positiveInteger, positiveNumber } from "../arguments";
import type { Context } from "../context";
import { withRows } from "../row-file";
import { batcherTable } from "../status-tables";

interface CreateFlags {
  readonly batchSize: number;
  readonly shuffle?: number;
  readonly seed?: number;
  readonly maxWait?: number;
  readonly maxRows?: number;
}

const ROWS_AT_ONCE = 10_000;

export function addBatcherCommands(program: Command, context: Context): void {
  const batcher = program
    .command("batcher")
    .description("named batchers: queues of rows on disk that come out in batches");
  const named = (name: string, description: string): Command =>
    batcher.command(name).description(description).argument("<name>");

  named("create", "create a batcher, unless an equal one exists")
    .requiredOption("--batch-size <rows>", "rows in each batch", positiveInteger)
    .option("--shuffle <rows>", "shuffle, keeping this many rows to draw from", positiveInteger)
    .option("--seed <number>", "make the shuffle repeatable", integer)
    .option("--max-wait <seconds>", "release a short batch once its rows have waited this long", positiveNumber)
    .option(
      "--max-rows <rows>",
      `make producers wait once it holds this many (default: ${batcherOptions.defaults.maxRows})`,
      positiveInteger,
    )
    .action(async (name: string, flags: CreateFlags) => {
      checkShuffleFlags(flags);
      const { batchSize, shuffle, seed, maxWait, maxRows } = flags;
      const options = { batchSize, shuffleBufferMinSize: shuffle, shuffleSeed: seed, maxWaitS: maxWait, maxRows };
      await context.troupe.batchers.create(name, options);
      const batches = `${shuffle ? "shuffled " : ""}batches of ${count(batchSize, "row")}`;
      context.output.result({ name, ...options }, `Batcher "${name}" gives ${batches}.`);
    });

  const add = named("add", "add the rows of a file, or none if any is bad").argument(
    "<file>",
    'as for "troupe data"; - for standard input',
  );
  add.addOption(new Option("--on-error <action>", "skip: add the good rows all the same").choices(["stop", "skip"]));
  addReadOptions(add).action(async (name: string, file: string, options: ReadOptions) => {
    const { troupe, output } = context;
    const found = await troupe.batchers.get(name);
    const added = await withRows(troupe, file, options, async (dataset) => {
      // Counting reads the whole file first, so that a bad row is found before any row has been added.
      const rows = await dataset.count();
      for await (const batch of dataset.batches({ batchSize: ROWS_AT_ONCE })) {
        await output.whileWaiting(
          found.add(batch),
          `"${name}" is full, so this waits until batches are taken from it.`,
        );
      }
      return rows;
    });
    output.result({ name, added }, `Added ${count(added, "row")} to "${name}".`);
  });

  named("next", "take a batch, and print one row a line").action(async (name: string) => {
    const found = await context.troupe.batchers.get(name);
    const delivery = await found.take({ wait: false });
    if (!delivery && !context.output.isJson) context.output.note("No batch is ready.");
    context.output.result(delivery?.rows ?? null, delivery?.rows.map((row) => toJson(row)).join("\n") ?? "");
    await outputWritten();
    await delivery?.finish();
  });

  named("done", "say that no more rows will come, which releases the last, short batch").action(
    async (name: string) => {
      const found = await context.troupe.batchers.get(name);
      await found.done();
      context.output.result({ name }, `Batcher "${name}" takes no more rows.`);
    },
  );

  batcher
    .command("list")
    .description("list the batchers")
    .action(async () => {
      const batchers = await context.troupe.batchers.list();
      context.output.result(batchers, batcherTable(batchers) || "There are no batchers.");
    });

  named("delete", "delete a batcher, with the rows that it still holds").action(async (name: string) => {
    await context.troupe.batchers.delete(name);
    context.output.result({ name }, `Deleted batcher "${name}".`);
  });
}

/**
 * Resolves once standard output has taken all that was printed. If its reader has gone, this never resolves and the
 * process ends, so the batch is not marked as finished and will be delivered again.
 */
function outputWritten(): Promise<void> {
  return new Promise((resolve) => {
    process.stdout.write("", (error) => {
      if (!error) resolve();
    });
  });
}
