import * as z from "zod/mini";
import { nameProblem } from "../names";
import { typed } from "./option-set";

// The kinds of value that options of several features take. A message continues a sentence that began with the key.

/** A timer holds a little over this many seconds. */
const MAX_SECONDS = 2_000_000;

export function wholeNumber(least: number): z.ZodMiniNumberFormat {
  const error = `must be a whole number of at least ${least}`;
  return z.int({ error }).check(z.gte(least, { error }));
}

/** For an option that is never stored, where a number beyond the safe integers may be given to mean "no limit". */
export function anyWholeNumber(least: number): z.ZodMiniNumber<number> {
  const error = `must be a whole number of at least ${least}`;
  return z.number({ error }).check(z.refine((value) => Number.isInteger(value) && value >= least, { error }));
}

export function oneOf<const Choice extends string>(...choices: Choice[]): z.ZodMiniEnum<{ [Key in Choice]: Key }> {
  const quoted = choices.map((choice) => `"${choice}"`);
  const last = quoted.pop() ?? "";
  return z.enum(choices, { error: `must be ${quoted.join(", ")} or ${last}` });
}

/** A string that `problemOf` has nothing against. */
export function textWithout(problemOf: (text: string) => string | undefined): z.ZodMiniString<string> {
  const hasNoProblem = z.superRefine((text: string, context) => {
    const problem = problemOf(text);
    if (problem) context.addIssue(problem);
  });
  return z.string({ error: "must be a string" }).check(hasNoProblem);
}

/** A function of the type that `typeName` spells out. Only its being a function is checked. */
export function callback<Callback>(typeName: string): z.ZodMiniCustom<Callback, Callback> {
  const isFunction = (value: unknown): boolean => typeof value === "function";
  return typed(typeName, z.custom<Callback>(isFunction, { error: "must be a function" }));
}

export const trueOrFalse = z.boolean({ error: "must be true or false" });

export const nonEmptyText = z.string().check(z.minLength(1));

export const nameSchema = textWithout(nameProblem);

/** A number of things, where -1 stands for no limit. */
export const limit = wholeNumber(-1).check(
  z.refine((value) => value !== 0, { error: "must be at least 1, or -1 for no limit" }),
);

const notSeconds = { error: "must be a number of at least 0, up to 2,000,000" };
export const seconds = z.number(notSeconds).check(z.gte(0, notSeconds), z.lte(MAX_SECONDS, notSeconds));

const notAboveZero = { error: "must be a number above 0, up to 2,000,000" };
export const aboveZero = z.number(notAboveZero).check(z.gt(0, notAboveZero), z.lte(MAX_SECONDS, notAboveZero));

export const port = z.int().check(z.gte(0), z.lte(65_535));

/** It is told by its method, because a signal may come from another realm, as it does under Jest. */
export const abortSignal = typed(
  "AbortSignal",
  z.custom<AbortSignal>((value) => typeof (value as Partial<AbortSignal> | null)?.addEventListener === "function", {
    error: "must be an AbortSignal",
  }),
);
