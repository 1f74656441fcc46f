import { aboveZero, checkOptions, type Rule, trueOrFalse, wholeNumber } from "../contracts/options/check-options";
import type { CallOptions } from "../contracts/options/types";
import { WITH_OPTIONS } from "../rpc/handle";

/**
 * The same handle or parallel function, with options for the calls made through it.
 *
 * @example
 * await withOptions(model, { timeoutS: 2, retries: 1 }).embed("hello");
 */
export function withOptions<T extends object>(callable: T, options: CallOptions): T {
  const derive = (callable as { [WITH_OPTIONS]?: (options: CallOptions) => T } | null | undefined)?.[WITH_OPTIONS];
  if (!derive) throw new TypeError("withOptions() takes a handle, or a function from troupe.remote().");
  return derive(checkOptions(options, CALL_OPTION_RULES, "call options"));
}

export const CALL_OPTION_RULES = {
  timeoutS: aboveZero,
  signal: ["an AbortSignal", (value) => typeof (value as Partial<AbortSignal> | null)?.addEventListener === "function"],
  group: ["a name", (value) => typeof value === "string" && value !== ""],
  retries: wholeNumber(-1),
  retryExceptions: trueOrFalse,
} satisfies Record<keyof CallOptions, Rule>;
