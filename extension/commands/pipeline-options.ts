import * as z from "zod/mini";
import type { DataCommand, DataFlags } from "../../runtime/contracts/data/command";
import { errorOptions } from "../../runtime/contracts/data/options";
import { readOptions } from "../../runtime/contracts/data/read-options";
import { option, optionSet } from "../../runtime/contracts/options/option-set";
import { aboveZero, anyWholeNumber, oneOf, trueOrFalse } from "../../runtime/contracts/options/schemas";

const notPaths = { error: 'must be an array of paths, such as ["b.csv", "more/*.csv"]' };
const paths = z.array(z.string(notPaths).check(z.minLength(1, notPaths)), notPaths);

// A tab cannot be typed into a prompt.
const notDelimiter = { error: 'must be "tab", or one ASCII character other than a quote' };
const delimiter = z.string(notDelimiter).check(z.regex(/^(tab|\\t|(?!["\r\n])\p{ASCII})$/u, notDelimiter));

/** The flags of `troupe data` for which Run Pipeline has no prompt. */
export const pipelineOptions = optionSet({
  extends: [
    optionSet({
      options: {
        moreInputs: option(paths, "Further files, folders or patterns, which are read after the first."),
        limit: option(anyWholeNumber(0), "Reads only this many rows.", { note: "all of them" }),
        shuffle: option(anyWholeNumber(1), "Shuffles the rows, drawing from this many.", { note: "no shuffle" }),
        seed: option(z.int({ error: "must be a whole number" }), "Makes the shuffle repeatable."),
        resume: option(trueOrFalse, "Whether to go on from an interrupted write of the same file.", { default: true }),
        concurrency: option(anyWholeNumber(1), "Processes that run the function or class at once.", {
          note: "one for each CPU",
        }),
        cpus: option(aboveZero, "CPUs that each of those processes reserves.", { default: 1 }),
        gpus: option(anyWholeNumber(0), "GPUs that each of those processes reserves.", { default: 0 }),
        memoryGb: option(aboveZero, "GiB of memory that each of those processes reserves.", { note: "none" }),
        priority: option(oneOf("low", "medium", "high"), "Its claim to this machine's CPUs.", { default: "medium" }),
      },
    }),
    errorOptions,
    readOptions.omit("onError", "delimiter"),
  ],
  options: {
    delimiter: option(delimiter, 'CSV: the character between cells, or "tab".', { note: "whichever fits" }),
  },
});

/** What is wrong with options that are each right alone, or that the command line has no way to write. */
export function problemOfOptions(flags: Partial<DataFlags>): string | undefined {
  const { seed, shuffle, columns, nullValues, types } = flags;
  if (seed !== undefined && shuffle === undefined) return 'In More Options, set "shuffle" too, or clear "seed".';
  const lists = { columns, nullValues, types: typeof types === "object" ? Object.keys(types) : undefined };
  for (const [name, items] of Object.entries(lists)) {
    if (items?.length === 0) return `In More Options, "${name}" is empty. Fill it or clear it.`;
    if (items?.some((item) => item.includes(","))) return `In More Options, no text in "${name}" may hold a comma.`;
  }
  return undefined;
}

/** The command line, with `extraFlags` for what concerns only one run. */
export function dataArguments({ inputs, flags, namespace }: DataCommand, ...extraFlags: string[]): string[] {
  const written = Object.entries({ ...flags, namespace }).flatMap(([name, value]) => flagsFor(name, value));
  return ["data", ...written, ...extraFlags, "--", ...inputs];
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
