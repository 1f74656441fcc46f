import { type Command, Option } from "commander";
import { PEEK_ROWS } from "../../contracts/batchers/calls";
import { batcherOptions } from "../../contracts/batchers/options";
import { troupeError } from "../../contracts/errors/errors";
import type { ReadOptions } from "../../contracts/options/types";
import { describeAdded, describeBatches, describeSettled } from "../../views/batcher-messages";
import { addReadOptions, checkShuffleFlags, integer, positiveInteger, positiveNumber } from "../arguments";
import { addDataset } from "../batcher-input";
import { printFailedBatches, printRows } from "../batcher-output";
import type { Context } from "../context";
import { withRows } from "../row-file";
import { batcherTable } from "../status-tables";

interface CreateFlags {
  readonly batchSize: number;
  readonly shuffle?: number;
  readonly seed?: number;
  readonly maxWait?: number;
  readonly maxRows?: number;
  readonly maxDeliveries?: number;
}

interface FailedFlags {
  readonly requeue?: boolean;
  readonly discard?: boolean;
  readonly batch?: string[];
}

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
    .option(
      "--max-deliveries <times>",
      "set a batch aside once it has been taken this often and not finished; also for a batcher that exists",
      positiveInteger,
    )
    .action(async (name: string, flags: CreateFlags) => {
      checkShuffleFlags(flags);
      const { batchSize, shuffle, seed, maxWait, maxRows, maxDeliveries } = flags;
      const options = {
        batchSize,
        shuffleBufferMinSize: shuffle,
        shuffleSeed: seed,
        maxWaitS: maxWait,
        maxRows,
        maxDeliveries,
      };
      await context.troupe.batchers.create(name, options);
      context.output.result({ name, ...options }, `Batcher "${name}" ${describeBatches(options)}.`);
    });

  const add = named("add", "add the rows of a file, or none if any is bad").argument(
    "<file>",
    'as for "troupe data"; - for standard input',
  );
  add.addOption(new Option("--on-error <action>", "skip: add the good rows all the same").choices(["stop", "skip"]));
  addReadOptions(add).action(async (name: string, file: string, options: ReadOptions) => {
    const { troupe, output } = context;
    const found = await troupe.batchers.get(name);
    const outcome = await withRows(troupe, file, options, (dataset) => addDataset(found, dataset, context));
    output.result(outcome, describeAdded(outcome));
  });

  named("next", "take a batch, and print one row a line").action(async (name: string) => {
    const found = await context.troupe.batchers.get(name);
    const delivery = await found.take({ wait: false });
    if (!delivery) return reportNothing(context, null, "No batch is ready.");
    // If the reader of the output has gone, the process ends in here, and the batch will be delivered again.
    await printRows(delivery.rows, context.output);
    await delivery.finish();
  });

  named("peek", "print the oldest rows, one a line, and take none")
    .option("--rows <count>", "how many", positiveInteger, PEEK_ROWS)
    .action(async (name: string, flags: { rows: number }) => {
      const found = await context.troupe.batchers.get(name);
      const rows = await found.peek(flags.rows);
      if (rows.length === 0) return reportNothing(context, rows, `Batcher "${name}" has no rows waiting.`);
      await printRows(rows, context.output);
    });

  named("failed", "print the batches that have been set aside")
    .option("--requeue", "have them delivered anew")
    .addOption(new Option("--discard", "remove them for good").conflicts("requeue"))
    .option("--batch <id>", "only this batch; may be repeated", (id, ids?: string[]) => [...(ids ?? []), id])
    .action((name: string, flags: FailedFlags) => handleFailed(context, name, flags));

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

async function handleFailed(
  context: Context,
  name: string,
  { requeue, discard, batch: ids }: FailedFlags,
): Promise<void> {
  const { troupe, output } = context;
  const found = await troupe.batchers.get(name);
  if (requeue) {
    const requeued = await found.requeue(ids);
    return output.result({ name, requeued }, describeSettled("Requeued", requeued, name));
  }
  if (discard) {
    const discarded = await found.discard(ids);
    return output.result({ name, discarded }, describeSettled("Discarded", discarded, name));
  }
  const batches = (await found.failed()).filter(({ id }) => !ids || ids.includes(id));
  const unknown = ids?.find((id) => !batches.some((batch) => batch.id === id));
  if (unknown !== undefined) {
    const message = `Batcher "${name}" has no batch "${unknown}" set aside. Leave --batch out to see those that it has.`;
    throw troupeError("INVALID_ARGUMENT", message);
  }
  if (batches.length === 0) return reportNothing(context, batches, `Batcher "${name}" has set no batch aside.`);
  await printFailedBatches(batches, output);
  if (!output.isJson) output.note("Add --requeue to have them delivered anew, or --discard to remove them.");
}

/** The note goes to standard error, so that a pipe gets nothing but rows. */
function reportNothing({ output }: Context, value: unknown, note: string): void {
  if (!output.isJson) output.note(note);
  output.result(value, "");
}
