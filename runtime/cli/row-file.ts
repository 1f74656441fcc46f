import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { decodeText } from "../io/text";
import { messageOf, troupeError } from "../protocol/errors";
import { type JsonProblem, parseJsonInput } from "../protocol/json-input";

/** The rows of a JSON array or of JSON Lines, from a file or, for `-`, from standard input. One bad row refuses all. */
export async function readRows(path: string): Promise<unknown[]> {
  const bytes = await (path === "-" ? buffer(process.stdin) : readFile(path)).catch((cause: unknown) => {
    throw troupeError("FILE_NOT_FOUND", `Cannot read ${path}: ${messageOf(cause)}.`);
  });
  const text = decodeText(bytes);
  const refuse = ({ line, column, text: what }: JsonProblem): Error =>
    troupeError(
      "INVALID_ARGUMENT",
      `${path}:${line}:${column}: ${what}. Rows are read from a JSON array, or from one JSON value a line. None was added.`,
    );

  const lines = text.split(/\r\n?|\n/);
  // In a file of JSON Lines, an array on a line of its own is one row.
  const isOneRow = /\.(jsonl|ndjson)$/i.test(path) && lines.filter((line) => line.trim() !== "").length === 1;
  const whole = isOneRow ? undefined : parseJsonInput(text);
  if (whole && !whole.problem) return Array.isArray(whole.value) ? (whole.value as unknown[]) : [whole.value];

  const rows: unknown[] = [];
  for (const [index, line] of lines.entries()) {
    if (line.trim() === "") continue;
    const parsed = parseJsonInput(line);
    if (!parsed.problem) rows.push(parsed.value);
    else throw refuse(whole && rows.length === 0 ? whole.problem : { ...parsed.problem, line: index + 1 });
  }
  return rows;
}
