import type { Command } from "commander";
import { count } from "../../protocol/format";
import { toJson } from "../../protocol/json";
import { positiveInteger } from "../arguments";
import type { Context } from "../context";
import { readRows } from "../row-file";
import { batcherTable } from "../tables";

export function addBatcherCommands(program: Command, context: Context): void {
  const batcher = program
    .command("batcher")
    .description("named batchers: queues of rows on disk that come out in batches");
  const named = (name: string, description: string): Command =>
    batcher.command(name).description(description).argument("<name>");

  named("create", "create a batcher, unless an equal one exists")
    .requiredOption("--batch-size <rows>", "rows in each batch", positiveInteger)
    .action(async (name: string, options: { batchSize: number }) => {
      await context.troupe.batchers.create(name, options);
      context.output.result(
        { name, ...options },
        `Batcher "${name}" gives batches of ${count(options.batchSize, "row")}.`,
      );
    });

  named("add", "add the rows of a file")
    .argument("<file>", "a JSON array or JSON Lines; - for standard input")
    .action(async (name: string, file: string) => {
      const rows = await readRows(file);
      await (await context.troupe.batchers.get(name)).add(rows);
      context.output.result({ name, added: rows.length }, `Added ${count(rows.length, "row")} to "${name}".`);
    });

  named("next", "take the oldest batch, and print one row a line").action(async (name: string) => {
    const batch = await (await context.troupe.batchers.get(name)).next();
    if (!batch && !context.output.isJson) context.output.note("No batch is ready.");
    context.output.result(batch, batch?.map((row) => toJson(row)).join("\n") ?? "");
  });

  named("done", "say that no more rows will come, which releases the last, short batch").action(
    async (name: string) => {
      await (await context.troupe.batchers.get(name)).done();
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
