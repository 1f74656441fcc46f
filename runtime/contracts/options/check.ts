import { troupeError } from "../errors/errors";
import { MAX_OPTION_DEPTH } from "../limits";

/** Refuses options that would overflow the stack of whatever checks or stores them. */
export function checkNesting(options: unknown, depth = 0): void {
  if (typeof options !== "object" || options === null) return;
  if (depth > MAX_OPTION_DEPTH) {
    const problem = `An option refers to itself, or is nested more than ${MAX_OPTION_DEPTH} levels deep.`;
    throw troupeError("INVALID_ARGUMENT", `${problem} Give it plain, flatter data.`);
  }
  for (const value of Object.values(options)) checkNesting(value, depth + 1);
}
