import { inspect } from "node:util";
import { count } from "../base/words";
import type { StorageEntry, StorageKey, StorageListOptions } from "../contracts/actors/storage";
import { jsonOrText } from "../contracts/values/json";
import { applicable } from "./notes";

/** A key as JSON, in which the user can also type it. */
export function keyText(key: StorageKey): string {
  if (typeof key === "object") return `[${key.map(keyText).join(", ")}]`;
  // JSON has no word for infinity, but reads a number that is too large as that.
  if (typeof key === "number") return String(key).replace("Infinity", "1e999");
  // JSON leaves the control characters above 126 as they are, and a terminal would act on those.
  return JSON.stringify(key).replace(/\p{Cc}/gu, (character) => `\\u00${character.charCodeAt(0).toString(16)}`);
}

/** A typed prefix is a JSON array or string, or else the text itself. */
export function parsePrefix(text: string): NonNullable<StorageListOptions["prefix"]> {
  const parsed = jsonOrText(text);
  return typeof parsed === "string" || Array.isArray(parsed) ? parsed : text;
}

export function entryLine({ key, value }: StorageEntry): string {
  const text = inspect(value, { depth: null, breakLength: Infinity, compact: true });
  return `${keyText(key)} = ${text.replace(/[\r\n]\s*/g, " ")}`;
}

/** What a page holds, as in `20 entries with the prefix ["message"], last first, and there are more`. */
export function describePage(size: number, options: StorageListOptions, hasMore: boolean): string {
  const { prefix, start, end, reverse } = options;
  const selection = applicable([
    size === 0 ? "no entries" : count(size, "entry", "entries"),
    prefix !== undefined && `with the prefix ${keyText(prefix)}`,
    start !== undefined && `from ${keyText(start)}`,
    end !== undefined && `below ${keyText(end)}`,
  ]).join(" ");
  if (size === 0 && typeof prefix === "string") {
    const example = prefix.startsWith("[") ? ["message", 7] : [prefix];
    return `${selection}. Keys that are arrays take a JSON array, such as ${keyText(example)}`;
  }
  return applicable([selection, size > 1 && reverse === true && "last first", hasMore && "and there are more"]).join(
    ", ",
  );
}
