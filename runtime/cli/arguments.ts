import { type Command, InvalidArgumentError } from "commander";
import { parseArguments, parseJsonInput } from "../base/json-input";
import { troupeError } from "../contracts/errors/errors";
import { jsonOrText } from "../contracts/values/json";

export const TARGET_HELP = "path/file.ts:Export; the default export if none is named";
export const ARGUMENT_HELP = "JSON if it parses as JSON, else a string";
export const CONSTRUCTOR_HELP = "the constructor's arguments, as a JSON array";

export const CLUSTER_OPTION = [
  "--cluster <name>",
  "run it on this cluster of troupe.json (default: this machine)",
] as const;

/** The flags that commander gives as `ResourceOptions`. */
export function addResourceOptions(command: Command, each: string, cpus = positiveNumber): Command {
  return command
    .option("--cpus <count>", `CPUs that ${each} reserves`, cpus)
    .option("--gpus <count>", `GPUs that ${each} reserves`, wholeNumber)
    .option("--memory-gb <gib>", `memory that ${each} reserves`, positiveNumber);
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

export function restartLimit(text: string): number {
  if (/^(-1|\d{1,15})$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number, or -1 for no limit.");
}

export function jsonArray(text: string): unknown[] {
  const parsed = parseArguments(text);
  if (typeof parsed === "string") throw new InvalidArgumentError(parsed);
  return parsed;
}

/** Text that starts like JSON but is not is passed as a string, as promised; the user probably wants to know. */
export function callArguments(texts: readonly string[], warn: (text: string) => void): unknown[] {
  return texts.map((text) => {
    const value = jsonOrText(text);
    if (value === text && /^\s*[[{]/.test(text)) warn(`${text} is not valid JSON, so it is passed as a string.`);
    const rounded = value === text ? undefined : parseJsonInput(text).problem;
    if (rounded) throw troupeError("USAGE", `In the argument ${text}, ${rounded.text}.`);
    return value;
  });
}
