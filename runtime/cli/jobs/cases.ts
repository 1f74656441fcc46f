import { basename } from "node:path";
import { readImport } from "../../code/read-import";
import { troupeError } from "../../contracts/errors/errors";
import { MAX_ARRAY_SIZE } from "../../contracts/limits";
import type { ReadOptions } from "../../contracts/options/types";
import { parseTarget } from "../../contracts/target";
import { casesOf, type Grid } from "../../sdk/tools/grid";
import { flagOf } from "../arguments";
import type { Context } from "../context";
import { withRows } from "../row-file";
import { throwWithReadingFlags } from "./flag-names";

export interface CaseFlags {
  readonly each?: string | undefined;
  readonly grid?: Grid | undefined;
}

/** The arguments that each job of an array gets after those of the command line, or `undefined` for a single job. */
export async function readCases(
  context: Context,
  { each, grid }: CaseFlags,
  reading: ReadOptions,
): Promise<unknown[][] | undefined> {
  // Commander sets `quotes` even if --no-quotes is not given.
  const stray = Object.entries(reading).find(([key, value]) => key !== "quotes" || value === false)?.[0];
  if (stray && each === undefined) {
    throw troupeError("USAGE", `${flagOf(stray === "quotes" ? "noQuotes" : stray)} needs --each.`);
  }
  if (grid) return casesOf(grid).map((combination) => [combination]);
  if (each === undefined) return undefined;
  // One row past the limit is enough to have an array refused.
  const rows = await withRows(context.troupe, each, reading, (dataset) => dataset.take(MAX_ARRAY_SIZE + 1)).catch(
    throwWithReadingFlags,
  );
  if (rows.length === 0) throw troupeError("INVALID_ARGUMENT", `${each} has no rows, so there is no job to run.`);
  return rows.map((row): unknown[] => (Array.isArray(row) ? row : [row]));
}

/** Refuses arguments with which no job could work, and gives a warning if they only look wrong. */
export async function checkCalls(target: string, calls: readonly (readonly unknown[])[]): Promise<string | undefined> {
  const ref = parseTarget(target, process.cwd());
  // A file that is missing is reported by the runtime, with a guess at what was meant.
  const source = readImport(`./${basename(ref.file)}`, ref.file);
  if (!source) return undefined;
  const { checkCases } = await import("../../code/check-cases");
  const mismatch = checkCases(source.text, { ...ref, file: source.file }, calls);
  if (mismatch?.isCertain) throw troupeError("INVALID_ARGUMENT", `Nothing was submitted: ${mismatch.text}`);
  return mismatch?.text;
}
