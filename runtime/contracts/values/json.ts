import { isDeepStrictEqual, types } from "node:util";
import { anyRefOf } from "./handle-ref";

/**
 * Writes any value that can travel as JSON. Typed arrays and sets become arrays, maps become objects (or arrays of
 * pairs, if a key is not a string), big integers become strings, and `undefined` on its own becomes `null`.
 */
export function toJson(value: unknown, indent?: number): string {
  return JSON.stringify(plain(value, []) ?? null, undefined, indent);
}

/** A command-line argument: JSON if it parses as JSON, else the text itself. */
export function jsonOrText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

function plain(value: unknown, ancestors: readonly object[]): unknown {
  if (typeof value === "bigint") return value.toString();
  if (typeof value !== "object" || value === null) return value;
  if (ancestors.includes(value)) return "[Circular]";
  const inside = [...ancestors, value];
  const each = (items: Iterable<unknown>): unknown[] => Array.from(items, (item) => plain(item, inside));
  const object = (entries: Iterable<[unknown, unknown]>): unknown =>
    Object.fromEntries(Array.from(entries, ([key, item]) => [key, plain(item, inside)]));

  const handle = anyRefOf(value);
  if (handle) return handle;
  if (Array.isArray(value) || types.isTypedArray(value) || types.isSet(value)) return each(value);
  if (types.isAnyArrayBuffer(value)) return each(new Uint8Array(value));
  if (types.isMap(value)) {
    return [...value.keys()].every((key) => typeof key === "string") ? object(value) : each(value);
  }
  if (types.isRegExp(value) || value instanceof URLSearchParams) return String(value);
  if (value instanceof Error) {
    return object([["name", value.name], ["message", value.message], ...Object.entries(value)]);
  }
  if ("toJSON" in value && typeof value.toJSON === "function") return value;
  return object(Object.entries(value));
}

/** Whether two values would be equal after being stored as JSON, whatever the order of their keys. */
export function sameJson(a: unknown, b: unknown): boolean {
  const stored = (value: unknown): unknown => JSON.parse(JSON.stringify({ value }));
  return isDeepStrictEqual(stored(a), stored(b));
}
