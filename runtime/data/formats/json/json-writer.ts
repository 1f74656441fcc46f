import { types } from "node:util";
import { MAX_VALUE_DEPTH } from "../../../contracts/limits";
import type { JsonLinesOutput } from "../file-formats";
import { type EncodedBlock, type FormatWriter, writeTextFile } from "../format-writer";
import { standIn } from "../stand-ins";

/** V8 takes fresh pages from the system for each large string, which costs more than joining small buffers. */
const ROWS_IN_A_STRING = 128;

export const jsonLinesWriter: FormatWriter<JsonLinesOutput> = {
  encode(rows) {
    const pieces: Buffer[] = [];
    for (let start = 0; start < rows.length; start += ROWS_IN_A_STRING) {
      pieces.push(Buffer.from(jsonLines(rows.slice(start, start + ROWS_IN_A_STRING))));
    }
    return { bytes: Buffer.concat(pieces), shape: "null" };
  },
  assemble: (path, { isGzip }, _shape, blocks) => writeTextFile(path, bytesOf(blocks), isGzip),
  isFileOfBlocks: ({ isGzip }) => !isGzip,
};

/**
 * A row as JSON. Unlike `JSON.stringify`, it writes a big integer as its digits, a typed array or a set as an array,
 * and a map as an object.
 */
export function rowJson(row: unknown): string {
  const json = typeof row === "object" && isOrdinary(row, 0) ? JSON.stringify(row) : extendedJson(row, 0);
  return json ?? "null";
}

async function* bytesOf(blocks: AsyncIterable<EncodedBlock>): AsyncGenerator<Uint8Array> {
  for await (const { bytes } of blocks) yield bytes;
}

function jsonLines(rows: readonly unknown[]): string {
  if (rows.length > 0 && rows.every(isFlat)) {
    // One call for many rows saves a quarter of the time. Between flat rows stands `},{`. If a string holds that too,
    // the split gives too many pieces, and the rows are written one by one after all.
    const lines = JSON.stringify(rows).slice(1, -1).split("},{");
    if (lines.length === rows.length) return `${lines.join("}\n{")}\n`;
  }
  return rows.map((row) => `${rowJson(row)}\n`).join("");
}

/** Whether a row is a plain object of strings, numbers, booleans and nulls. */
function isFlat(row: unknown): boolean {
  if (typeof row !== "object" || row === null || Object.getPrototypeOf(row) !== Object.prototype) return false;
  for (const key in row) {
    const value = (row as Record<string, unknown>)[key];
    if (typeof value !== "string" && typeof value !== "number" && typeof value !== "boolean" && value !== null) {
      return false;
    }
  }
  return true;
}

const TOO_DEEP = `it refers to itself, or is nested more than ${MAX_VALUE_DEPTH} levels deep`;

/** Whether `JSON.stringify`, which is much faster, writes a value as `extendedJson` would. */
function isOrdinary(value: unknown, depth: number): boolean {
  if (typeof value !== "object") return typeof value !== "bigint";
  if (value === null) return true;
  if (depth > MAX_VALUE_DEPTH) throw new RangeError(TOO_DEEP);
  if (Array.isArray(value)) return value.every((item) => isOrdinary(item, depth + 1));
  if (Object.getPrototypeOf(value) !== Object.prototype) return types.isDate(value);
  for (const key in value) {
    const item = (value as Record<string, unknown>)[key];
    if (typeof item !== "string" && typeof item !== "number" && !isOrdinary(item, depth + 1)) return false;
  }
  return true;
}

/** Like `JSON.stringify`, this gives `undefined` for a value that JSON leaves out, such as a function. */
function extendedJson(given: unknown, depth: number): string | undefined {
  const value = standIn(given);
  if (typeof value === "bigint") return String(value);
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  if (depth > MAX_VALUE_DEPTH) throw new RangeError(TOO_DEEP);
  if (Array.isArray(value) || types.isTypedArray(value) || types.isSet(value)) {
    const items = Array.from(value as Iterable<unknown>, (item) => extendedJson(item, depth + 1) ?? "null");
    return `[${items.join()}]`;
  }
  if ("toJSON" in value && typeof value.toJSON === "function") return JSON.stringify(value);
  if (value instanceof Promise) throw new TypeError("it holds a promise that was not awaited");
  const members = entriesOf(value).flatMap(([key, item]) => {
    const json = extendedJson(item, depth + 1);
    return json === undefined ? [] : `${JSON.stringify(String(key))}:${json}`;
  });
  return `{${members.join()}}`;
}

function entriesOf(value: object): [key: unknown, item: unknown][] {
  if (types.isMap(value)) return [...value];
  if (value instanceof Error) return [["name", value.name], ["message", value.message], ...Object.entries(value)];
  return Object.entries(value);
}
