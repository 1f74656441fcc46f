// Writes a batcher's rows as JSON a part at a time, since a batch may be longer than the longest string.

import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { types } from "node:util";
import { toJson } from "../../contracts/values/json";
import { syncFolder } from "../../storage/atomic-file";

/** Text is gathered up to this length for one write, and a long typed array becomes text this many items at a time. */
const PART_LENGTH = 64 * 1024;

/** The rows are safely on disk when this resolves. */
export async function saveJsonLines(path: string, rows: readonly unknown[], signal: AbortSignal): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, gathered(jsonLinesOf(rows)), { flush: true, signal });
  syncFolder(dirname(path));
}

/** One row a line. */
export function* jsonLinesOf(rows: readonly unknown[], indent = ""): Generator<string, void> {
  for (const row of rows) {
    yield indent;
    yield* jsonPartsOf(row);
    yield "\n";
  }
}

export function* jsonPartsOf(row: unknown): Generator<string, void> {
  if (!types.isTypedArray(row) || row.length <= PART_LENGTH) {
    yield toJson(row);
    return;
  }
  for (let start = 0; start < row.length; start += PART_LENGTH) {
    yield `${start === 0 ? "[" : ","}${toJson(row.subarray(start, start + PART_LENGTH)).slice(1, -1)}`;
  }
  yield "]";
}

/** Joins small parts into ones that are worth a write. */
export function* gathered(...texts: Iterable<string>[]): Generator<string, void> {
  let joined = "";
  for (const text of texts) {
    for (const part of text) {
      joined += part;
      if (joined.length < PART_LENGTH) continue;
      yield joined;
      joined = "";
    }
  }
  yield joined;
}

/** Says in a sentence what becomes of the values for which JSON has no form. It is empty if the rows hold none. */
export function describeJsonChanges(rows: readonly unknown[]): string {
  const changes = new Set<string>();
  const ancestors = new Set<object>();
  const visit = (value: unknown): void => {
    const change = changeOf(value);
    if (change) changes.add(change);
    if (typeof value !== "object" || value === null) return;
    if (ancestors.has(value)) {
      changes.add('cycles as "[Circular]"');
      return;
    }
    ancestors.add(value);
    for (const item of itemsOf(value)) visit(item);
    ancestors.delete(value);
  };
  for (const row of rows) visit(row);
  return changes.size === 0 ? "" : `JSON holds ${new Intl.ListFormat("en-GB").format(changes)}.`;
}

function changeOf(value: unknown): string | undefined {
  if (value === undefined) return "undefined as null or not at all";
  if (typeof value === "bigint") return "big integers as text";
  if (typeof value === "number") return Number.isFinite(value) ? undefined : "NaN and Infinity as null";
  if (typeof value !== "object" || value === null || Array.isArray(value)) return undefined;
  if (types.isDate(value)) return Number.isNaN(value.getTime()) ? "invalid dates as null" : "dates as text";
  if (types.isTypedArray(value) || types.isAnyArrayBuffer(value)) return "typed arrays as plain arrays";
  if (types.isSet(value) || types.isMap(value)) return "sets and maps as arrays or objects";
  return Object.getPrototypeOf(value) === Object.prototype ? undefined : "other built-in objects as text or plain data";
}

function itemsOf(value: object): Iterable<unknown> {
  const hasItems = Array.isArray(value) || types.isTypedArray(value) || types.isSet(value) || types.isMap(value);
  return hasItems ? value : Object.values(value);
}
