import { type Command, InvalidArgumentError } from "commander";
import { parseArguments, parseJsonInput } from "../base/json-input";
import { troupeError } from "../contracts/errors/errors";
import type { ColumnType, ReadOptions } from "../contracts/options/types";
import { jsonOrText } from "../contracts/values/json";

export const TARGET_HELP = "path/file.ts:Export; the default export if none is named";
export const ARGUMENT_HELP = "JSON if it parses as JSON, else a string";
export const CONSTRUCTOR_HELP = "the constructor's arguments, as a JSON array";

export const CLUSTER_OPTION = [
  "--cluster <name>",
  "run it on this cluster of troupe.json (default: this machine)",
] as const;

/** Adds the flags that commander parses into `ResourceOptions`. `each` names what reserves them, as in "each job". */
export function addResourceOptions(command: Command, each: string, parseCpus = positiveNumber): Command {
  return command
    .option("--cpus <count>", `CPUs that ${each} reserves`, parseCpus)
    .option("--gpus <count>", `GPUs that ${each} reserves`, wholeNumber)
    .option("--memory-gb <gib>", `memory that ${each} reserves`, positiveNumber);
}

/** Adds the flags that override what is guessed about a file. Commander parses them into `ReadOptions`. */
export function addReadOptions(command: Command): Command {
  return command
    .optionsGroup("Reading (each is guessed unless it is given):")
    .option("--format <name>", "csv, tsv, jsonl, json, parquet, arrow or text")
    .option("--encoding <label>", "such as windows-1250")
    .option("--delimiter <character>", 'between cells; "tab" for a tab', delimiter)
    .option("--no-quotes", "a quote is ordinary text")
    .option("--decimal <mark>", '"." or ","')
    .option("--header", "the first line holds names, even if they are numbers")
    .option("--no-header", "the first line is a row")
    .option("--columns <names>", "names for the columns, as a,b,c", commaList)
    .option("--skip-lines <count>", "lines above the header", wholeNumber)
    .option("--null-values <texts>", "what else stands for a missing value, as NA,null", commaList)
    .option("--types <list>", 'as zip=text,id=bigint,day=date; or "text" for every column', columnTypes)
    .option("--keep-blank-lines", "take an empty line for a row")
    .option("--timestamps <kind>", '"text" keeps the microseconds of Parquet and Arrow');
}

/** The flag as the user types it, for the key under which commander gives its value: `--memory-gb` for `memoryGb`. */
export function flagOf(key: string): string {
  return `--${key.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
}

export function checkShuffleFlags({ shuffle, seed }: { shuffle?: number; seed?: number }): void {
  if (seed !== undefined && shuffle === undefined) throw troupeError("USAGE", "--seed needs --shuffle.");
}

export function positiveInteger(text: string): number {
  if (/^[1-9]\d{0,14}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number of at least 1.");
}

export function wholeNumber(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number of at least 0.");
}

export function integer(text: string): number {
  if (/^-?\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number.");
}

export function positiveNumber(text: string): number {
  if (/^[\d.]+$/.test(text) && Number(text) > 0) return Number(text);
  throw new InvalidArgumentError("Give a number above 0.");
}

export function seconds(text: string): number {
  if (/^[\d.]+$/.test(text) && Number(text) >= 0) return Number(text);
  throw new InvalidArgumentError("Give a number of seconds.");
}

export function restartLimit(text: string): number {
  if (/^(-1|\d{1,15})$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number, or -1 for no limit.");
}

export function jsonArray(text: string): unknown[] {
  const parsed = parseArguments(text);
  if (typeof parsed === "string") throw new InvalidArgumentError(parsed);
  return parsed;
}

/**
 * Parses the arguments of a call or a job. Text that starts like JSON and is not valid is passed as a string, as the
 * help promises, but with a warning, since it is probably a mistake. A number that parsing would round is refused.
 */
export function callArguments(texts: readonly string[], warn: (text: string) => void): unknown[] {
  return texts.map((text) => {
    const value = jsonOrText(text);
    if (value === text) {
      if (/^\s*[[{]/.test(text)) warn(`${text} is not valid JSON, so it is passed as a string.`);
      return text;
    }
    const { problem } = parseJsonInput(text);
    if (problem) throw troupeError("USAGE", `In the argument ${text}, ${problem.text}.`);
    return value;
  });
}

function delimiter(text: string): string {
  return text === "tab" || text === "\\t" ? "\t" : text;
}

function commaList(text: string): string[] {
  return text.split(",");
}

function columnTypes(text: string): ReadOptions["types"] {
  if (text === "text") return text;
  const pairs = commaList(text).map((pair) => /^(.+)=(\w+)$/.exec(pair)?.slice(1));
  if (pairs.includes(undefined)) throw new InvalidArgumentError("Write it as name=type, with commas between columns.");
  return Object.fromEntries(pairs as [string, ColumnType][]);
}
