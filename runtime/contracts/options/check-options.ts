import { unknownOption } from "../../base/nearest";
import { troupeError } from "../errors/errors";

/** What an option must be, in words and as a test. */
export type Rule = readonly [description: string, test: (value: unknown) => boolean];

export const wholeNumber = (least: number): Rule => [
  `a whole number of at least ${least}`,
  (value) => Number.isInteger(value) && (value as number) >= least,
];
export const aboveZero: Rule = [
  "a number above 0, up to 2,000,000",
  (value) => typeof value === "number" && value > 0 && value <= 2e6,
];
export const oneOf = (...choices: readonly string[]): Rule => [
  `"${choices.slice(0, -1).join('", "')}" or "${choices.at(-1) ?? ""}"`,
  (value) => choices.includes(value as string),
];
export const trueOrFalse: Rule = ["true or false", (value) => typeof value === "boolean"];

/**
 * Checks options that never reach the runtime, and returns those that are set. Loading the runtime's schema library
 * for this would slow down the start of every program.
 */
export function checkOptions<Options extends object>(
  options: Options,
  rules: Record<keyof Options, Rule>,
  what: string,
): Options {
  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  for (const [key, value] of given) {
    const rule = Object.hasOwn(rules, key) ? rules[key as keyof Options] : undefined;
    if (rule?.[1](value)) continue;
    const problem = rule ? `"${key}" must be ${rule[0]}` : unknownOption(key, Object.keys(rules));
    throw troupeError("INVALID_ARGUMENT", `Invalid ${what}: ${problem}.`);
  }
  return Object.fromEntries(given) as Options;
}
