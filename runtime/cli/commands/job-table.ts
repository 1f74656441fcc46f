import type { Command } from "commander";
import { plainText } from "../../base/terminal-text";
import { count } from "../../base/words";
import { hasEnded } from "../../contracts/jobs/status";
import { type JobTable, readJobTable, rowsOf, writeJobTable } from "../../sdk/tools/job-table";
import { valueIn } from "../../views/job-table/columns";
import { shortTextOf, withSpelledNumbers } from "../../views/job-table/fields";
import type { Context } from "../context";
import type { Output } from "../output";
import { table, type TableRow } from "../table";

interface TableFlags {
  readonly sort?: string;
  readonly descending?: boolean;
  readonly filter?: string;
  readonly out?: string;
}

const MAX_CELL_LENGTH = 60;
const MAX_ERROR_LENGTH = 200;

/** Adds `job table`, and so must come after `addJobCommands`. */
export function addJobTableCommand(program: Command, context: Context): void {
  const job = program.commands.find((command) => command.name() === "job") as Command;
  job
    .command("table")
    .description("list each job's arguments, result and last metrics, as they are now")
    .argument("<id>", "a job or an array")
    .option("--sort <column>", "lowest first; jobs with no value, or with NaN, come last")
    .option("--descending", "highest first")
    .option("--filter <terms>", 'only the jobs that match, such as "loss < 0.3, state = done"', withEarlierTerms)
    .option("--out <file>", "write the table to a .csv, .tsv, .json, .jsonl or .parquet file")
    .action((id: string, flags: TableFlags) => showTable(context, id, flags));
}

function withEarlierTerms(terms: string, earlier: string | undefined): string {
  return earlier === undefined ? terms : `${earlier}, ${terms}`;
}

async function showTable({ client, output }: Context, id: string, { out, ...options }: TableFlags): Promise<void> {
  const jobTable = await readJobTable(client, id, options);
  const rows = jobTable.cases.length;
  if (out !== undefined) {
    const path = await writeJobTable(jobTable, out);
    output.result({ path, rows }, `Wrote ${count(rows, "row")} to ${out}.`);
  } else if (output.isJson) {
    output.result(withSpelledNumbers(rowsOf(jobTable)), "");
  } else {
    printTable(output, jobTable);
  }
  const unfinished = jobTable.cases.filter(({ state }) => !hasEnded(state)).length;
  if (unfinished > 0) output.note(`${count(unfinished, "job has", "jobs have")} not ended yet.`);
}

function printTable(output: Output, { columns, cases }: JobTable): void {
  // The first two columns are the id and the state.
  const others = columns.slice(2);
  const cells = cases.map((each) =>
    others.map((column) =>
      shortTextOf(valueIn(each, column), column.key === "error" ? MAX_ERROR_LENGTH : MAX_CELL_LENGTH),
    ),
  );
  const rows = cases.map(({ id, state }, index): TableRow => [id, state, ...(cells[index] ?? [])]);
  const headings = columns.map(({ name }) => plainText(name));
  output.result(null, table(headings, rows) || "No job matches the filter.");
  if (cells.some((row) => row.some((text) => text.includes("…")))) {
    output.note('Values with "…" are shortened. --json and --out give all of them.');
  }
}
