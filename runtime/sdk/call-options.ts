import { callOptions } from "../contracts/options/common";
import type { CallOptions } from "../contracts/options/types";
import { WITH_OPTIONS } from "../rpc/handle";

/**
 * The same handle or parallel function, with options for the calls made through it.
 *
 * @example
 * await withOptions(model, { timeoutS: 2, retries: 1 }).embed("hello");
 */
export function withOptions<T extends object>(callable: T, options: CallOptions): T {
  const given = callable as { [WITH_OPTIONS]?: (options: CallOptions) => T } | null | undefined;
  const derive = given?.[WITH_OPTIONS];
  if (!derive) throw new TypeError("withOptions() takes a handle, or a function from troupe.remote().");
  return derive(callOptions.check(options, "call options"));
}
