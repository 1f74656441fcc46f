import { types } from "node:util";
import { MAX_VALUE_DEPTH } from "../../contracts/limits";
import { standIn } from "./stand-ins";

/**
 * A row as JSON. Unlike `JSON.stringify`, it writes a big integer as its digits, a typed array or a set as an array,
 * and a map as an object.
 */
export function rowJson(row: unknown): string {
  return (typeof row === "object" && isOrdinary(row, 0) ? JSON.stringify(row) : written(row, 0)) ?? "null";
}

/** Rows as lines of JSON. */
export function jsonLines(rows: readonly unknown[]): string {
  if (rows.length > 0 && rows.every(isFlat)) {
    // One call for many rows saves a quarter of the time. If no text holds the seam, each seam is the end of a row.
    const lines = JSON.stringify(rows).slice(1, -1).split("},{");
    if (lines.length === rows.length) return `${lines.join("}\n{")}\n`;
  }
  return rows.map((row) => `${rowJson(row)}\n`).join("");
}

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

function written(given: unknown, depth: number): string | undefined {
  const value = standIn(given);
  if (typeof value === "bigint") return String(value);
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  if (depth > MAX_VALUE_DEPTH) throw new RangeError(TOO_DEEP);
  if (Array.isArray(value) || types.isTypedArray(value) || types.isSet(value)) {
    return `[${Array.from(value as Iterable<unknown>, (item) => written(item, depth + 1) ?? "null").join()}]`;
  }
  if ("toJSON" in value && typeof value.toJSON === "function") return JSON.stringify(value);
  if (value instanceof Promise) throw new TypeError("it holds a promise that was not awaited");
  const own = Object.entries(value);
  const entries = types.isMap(value)
    ? [...value]
    : value instanceof Error
      ? [["name", value.name], ["message", value.message], ...own]
      : own;
  const members = entries.flatMap(([key, item]) => {
    const json = written(item, depth + 1);
    return json === undefined ? [] : `${JSON.stringify(String(key))}:${json}`;
  });
  return `{${members.join()}}`;
}
