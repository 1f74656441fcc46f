import { troupeError } from "../contracts/errors/errors";
import { describeThrown, locationOf, trimHostFrames } from "../contracts/errors/stack";
import { processHome } from "./process-role";

/** The error for a throw in user code that Troupe ran, with the file and line in its message. */
export function userCodeFailed(code: "LOAD_FAILED" | "ACTOR_DIED", what: string, cause: unknown): Error {
  trimHostFrames(cause);
  const message = `${what} threw ${describeThrown(cause, processHome()?.root ?? "")}`;
  return troupeError(code, message, { cause, location: locationOf(cause) });
}
