import { unknownOption } from "../../../base/nearest";
import type { StorageListOptions } from "../../../contracts/actors/storage";
import { troupeError } from "../../../contracts/errors/errors";
import type { EntryRange } from "../../../storage/state-journal";
import { encodeKey, encodePrefix, endOfPrefix } from "./entry-keys";

/** Which entries to list, in terms of encoded keys. */
export interface Listing {
  readonly range: EntryRange;
  readonly limit: number | undefined;
}

const OPTION_NAMES = ["prefix", "start", "end", "reverse", "limit"];

/** Checks the user's options. `caller` names the function that was given them. */
export function listingOf(given: unknown, caller: string): Listing {
  const refuse = (problem: string): never => {
    throw troupeError("INVALID_ARGUMENT", `The options of ${caller} are wrong: ${problem}.`);
  };
  if (typeof given !== "object" || given === null || Array.isArray(given)) {
    refuse('they must be an object, such as { prefix: ["message"], limit: 50 }');
  }
  const options = given as StorageListOptions;
  const unknownName = Object.keys(options).find((name) => !OPTION_NAMES.includes(name));
  if (unknownName !== undefined) refuse(unknownOption(unknownName, OPTION_NAMES));

  const { prefix, reverse, limit } = options;
  if (reverse !== undefined && typeof reverse !== "boolean") refuse("reverse must be true or false");
  if (limit !== undefined && limit !== Infinity && !(Number.isInteger(limit) && limit >= 0)) {
    refuse("limit must be a whole number, 0 or more");
  }
  if (prefix !== undefined && typeof prefix !== "string" && !Array.isArray(prefix)) {
    refuse('prefix must be a string or an array, such as "user:" or ["message"]');
  }
  const boundOf = (name: "start" | "end"): string | undefined => {
    const bound = options[name];
    if (bound === undefined) return undefined;
    const encoded = encodeKey(bound, `The ${name} of ${caller}`);
    // Such a bound would select everything or nothing. Its author most likely meant it to follow the prefix.
    if (prefix !== undefined && typeof bound !== typeof prefix) {
      refuse(
        `${name} is a whole key, so it must be ${typeof prefix === "string" ? "a string" : "an array"} as prefix is`,
      );
    }
    return encoded;
  };
  const range = { start: boundOf("start"), end: boundOf("end"), reverse };
  return {
    range: prefix === undefined ? range : within(range, encodePrefix(prefix, `The prefix of ${caller}`)),
    limit,
  };
}

function within({ start, end, reverse }: EntryRange, prefix: string): EntryRange {
  const prefixEnd = endOfPrefix(prefix);
  return {
    start: start !== undefined && start > prefix ? start : prefix,
    end: end !== undefined && end < prefixEnd ? end : prefixEnd,
    reverse,
  };
}
