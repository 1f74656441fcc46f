import { messageOf } from "../../base/thrown";
import { troupeError } from "../../contracts/errors/errors";
import type { Case } from "../../contracts/jobs/table";
import { loadEngine } from "../../data/load-engine";
import { valueIn } from "../../views/job-table/columns";
import { withSpelledNumbers } from "../../views/job-table/fields";
import { type JobTable, rowsOf } from "./job-table";

/** Writes the table in the format that the file's name stands for, whole or not at all. Gives the file's full path. */
export async function writeJobTable(table: JobTable, path: string): Promise<string> {
  const { rowsFormatOf, writeRows } = loadEngine();
  const format = rowsFormatOf(path);
  const isJson = format.kind === "json" || format.kind === "jsonl";
  // CSV and Parquet can hold NaN and infinity, but a list in a CSV cell is JSON.
  const cellOf = (value: unknown): unknown =>
    format.kind === "csv" && typeof value === "object" ? withSpelledNumbers(value) : value;
  // A file with a header takes the order of its columns from the first row, so that row must have them all.
  const fullRow = (row: Case): object =>
    Object.fromEntries(table.columns.map((column) => [column.name, cellOf(valueIn(row, column) ?? null)]));
  const rows = isJson ? rowsOf(table).map(withSpelledNumbers) : table.cases.map(fullRow);
  const columnNames = table.columns.map(({ name }) => name);
  try {
    return await writeRows(path, format, rows, columnNames);
  } catch (cause) {
    if (!(cause instanceof TypeError || cause instanceof RangeError)) throw cause;
    throw troupeError("BAD_DATA", `Cannot write ${path}: ${messageOf(cause)}. Write .csv or .jsonl instead.`);
  }
}
