import { inspect } from "node:util";
import { defineHidden } from "../../base/thrown";
import { blankError, sharedClassOf } from "../errors/wire-error";
import { hintsOf } from "../retries/policy";
import { CALL_LIMIT } from "./size-limits";
import { encodeValue } from "./value-writer";

/**
 * Returns what was thrown, in a form that can travel. Errors often hold a socket or a callback in some field, and
 * refusing them for that would hide the failure itself; such a field is replaced by its description.
 */
export function sendableThrown(thrown: unknown, depth = 0): unknown {
  if (canTravel(thrown)) return thrown;
  if (!(thrown instanceof Error) || depth > 8) return inspect(thrown, { depth: 0, breakLength: Infinity });
  const copy = blankError(sharedClassOf(thrown), thrown.name, thrown.message, thrown.stack);
  if ("cause" in thrown) defineHidden(copy, "cause", sendableThrown(thrown.cause, depth + 1));
  for (const [key, hint] of Object.entries(hintsOf(thrown))) {
    if (hint !== undefined) defineHidden(copy, key, sendableThrown(hint, depth + 1));
  }
  for (const [key, { value, enumerable }] of Object.entries(Object.getOwnPropertyDescriptors(thrown))) {
    if (enumerable) Reflect.defineProperty(copy, key, { value: sendableThrown(value, depth + 1), enumerable });
  }
  return copy;
}

function canTravel(value: unknown): boolean {
  try {
    encodeValue(value, "", CALL_LIMIT);
    return true;
  } catch {
    return false;
  }
}
