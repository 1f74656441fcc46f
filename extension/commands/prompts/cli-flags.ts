// Options that the user sets in the editor, for a command of the command line that reads files.

import * as z from "zod/mini";
import { readOptions } from "../../../runtime/contracts/data/read-options";
import { option, optionSet } from "../../../runtime/contracts/options/option-set";
import type { ReadOptions } from "../../../runtime/contracts/options/types";

// A tab cannot be typed into a prompt.
const notDelimiter = { error: 'must be "tab", or one ASCII character other than a quote' };
const delimiter = z.string(notDelimiter).check(z.regex(/^(tab|\\t|(?!["\r\n])\p{ASCII})$/u, notDelimiter));

/** The read options, as the command line takes them. */
export const readFlags = optionSet({
  extends: [readOptions.omit("delimiter")],
  options: {
    delimiter: option(delimiter, 'CSV: the character between cells, or "tab".', { note: "whichever fits" }),
  },
});

/** What is wrong with a list that the command line has no way to write. */
export function problemOfLists({ columns, nullValues, types }: ReadOptions): string | undefined {
  const lists = { columns, nullValues, types: typeof types === "object" ? Object.keys(types) : undefined };
  for (const [name, items] of Object.entries(lists)) {
    if (items?.length === 0) return `In More Options, "${name}" is empty. Fill it or clear it.`;
    if (items?.some((item) => item.includes(","))) return `In More Options, no text in "${name}" may hold a comma.`;
  }
  return undefined;
}

export function flagsOf(options: object): string[] {
  return Object.entries(options).flatMap(([name, value]) => flagsFor(name, value));
}

function flagsFor(name: string, value: unknown): string[] {
  const flag = name.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`);
  if (value === undefined) return [];
  // These switches have no flag for their default.
  if ((name === "quotes" && value === true) || (name === "keepBlankLines" && value === false)) return [];
  if (typeof value === "boolean") return [value ? `--${flag}` : `--no-${flag}`];
  return [`--${flag}=${name === "args" ? JSON.stringify(value) : textOf(value)}`];
}

function textOf(value: unknown): string {
  if (Array.isArray(value)) return value.join(",");
  if (typeof value !== "object" || value === null) return String(value);
  return Object.entries(value)
    .map((pair) => pair.join("="))
    .join(",");
}
