import * as z from "zod/mini";
import type { DataCommand, DataFlags } from "../../../runtime/contracts/data/command";
import { errorOptions } from "../../../runtime/contracts/data/options";
import { option, optionSet } from "../../../runtime/contracts/options/option-set";
import {
  aboveZero,
  anyWholeNumber,
  nonEmptyText,
  oneOf,
  seconds,
  trueOrFalse,
} from "../../../runtime/contracts/options/schemas";
import { flagsOf, problemOfLists, readFlags } from "../prompts/cli-flags";

const notPaths = { error: 'must be an array of paths, such as ["b.csv", "more/*.csv"]' };
const paths = z.array(z.string(notPaths).check(z.minLength(1, notPaths)), notPaths);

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
          note: "one for each CPU, or 1 with `inFlight`",
        }),
        inFlight: option(anyWholeNumber(1), "Async calls that each of those processes runs at once.", { default: 1 }),
        rate: option(aboveZero, "The most calls a second, retries included. A call is a batch.", { note: "no limit" }),
        timeoutS: option(aboveZero, "Seconds after which one try of a batch fails.", { note: "none" }),
        envFile: option(nonEmptyText, "A dotenv file whose variables the function or class gets too.", {
          note: "none",
        }),
        cpus: option(aboveZero, "CPUs that each of those processes reserves.", { default: 1 }),
        gpus: option(anyWholeNumber(0), "GPUs that each of those processes reserves.", { default: 0 }),
        memoryGb: option(aboveZero, "GiB of memory that each of those processes reserves.", { note: "none" }),
        priority: option(oneOf("low", "medium", "high"), "Its claim to this machine's CPUs.", { default: "medium" }),
      },
    }),
    errorOptions.omit("backoff"),
    optionSet({
      options: {
        backoffInitialS: option(seconds, "Seconds before the first retry. Each further wait is twice as long.", {
          note: "0.1, or 1 with `backoffMaxS`",
        }),
        backoffMaxS: option(seconds, "The longest wait between tries, in seconds.", {
          note: "10, or 60 with `backoffInitialS`",
        }),
      },
    }),
    readFlags.omit("onError"),
  ],
  options: {},
});

/** What is wrong with options that are each right alone, or that the command line has no way to write. */
export function problemOfOptions(flags: Partial<DataFlags>): string | undefined {
  const { seed, shuffle } = flags;
  if (seed !== undefined && shuffle === undefined) return 'In More Options, set "shuffle" too, or clear "seed".';
  return problemOfLists(flags);
}

/** The command line, with `extraFlags` for what concerns only one run. */
export function dataArguments({ inputs, flags, namespace }: DataCommand, ...extraFlags: string[]): string[] {
  const written = flagsOf({ ...flags, namespace });
  return ["data", ...written, ...extraFlags, "--", ...inputs];
}
