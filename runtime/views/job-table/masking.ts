import { types } from "node:util";
import { looksSecret, MASK, Scrubber } from "../../base/secrets";

/** Words that name a secret in `accessToken`, and a measure in `tokenCount` or `passRate`. */
const AMBIGUOUS_WORDS = /pass(?!w|phrase)|token|auth/gi;
const MEASURE_WORDS = /(^| )(count|limit|rate|ratio|budget|length|size|usage|cost|loss|max|min|num|total|per)( |$)/;
/** A number with fewer digits is no secret. */
const LEAST_SECRET_NUMBER = 1000;
/** A shorter text would be found in values that have nothing to do with the secret. */
const MIN_LEARNED_LENGTH = 6;

/**
 * Copies a job's decoded values without their secrets. Unlike a snapshot, the copy is whole: it is made of plain objects,
 * arrays, typed arrays, valid dates and primitives, and loses nothing else.
 */
export class Masker {
  /** The secrets that were found by their names, and that may turn up again in a result or an error. */
  readonly #learned = new Scrubber();

  /** `environment` knows the secrets among the job's environment variables. */
  constructor(private readonly environment: Scrubber) {}

  /** Notes the secrets in a value. All of a job's values go through this before any is copied. */
  learn(name: string, value: unknown, isInSecret = false, seen = new Set<object>()): void {
    const isHidden = isInSecret || isSecret(name, value);
    if (isHidden && typeof value === "string" && value.length >= MIN_LEARNED_LENGTH) this.#learned.add(value);
    if (typeof value !== "object" || value === null || ArrayBuffer.isView(value) || seen.has(value)) return;
    seen.add(value);
    for (const [key, item] of namedItems(value)) this.learn(key, item, isHidden, seen);
  }

  scrub(text: string): string {
    return this.#learned.scrubKnown(this.environment.scrub(text));
  }

  copy(name: string, value: unknown, ancestors: readonly object[] = []): unknown {
    if (isSecret(name, value)) return MASK;
    if (typeof value === "string") return this.scrub(value);
    if (typeof value !== "object" || value === null) return value ?? null;
    if (types.isDate(value)) return Number.isNaN(value.getTime()) ? "Invalid Date" : value;
    if (types.isTypedArray(value)) return value;
    if (types.isAnyArrayBuffer(value)) return new Uint8Array(value);
    if (types.isDataView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
    if (types.isBoxedPrimitive(value)) return this.copy(name, value.valueOf());
    if (value instanceof URL || value instanceof RegExp) return this.scrub(String(value));
    // The scrubber knows a query by its question mark.
    if (value instanceof URLSearchParams) return this.scrub(`?${String(value)}`).slice(1);
    if (ancestors.includes(value)) return "[Circular]";

    const inside = [...ancestors, value];
    const items = namedItems(value);
    if (isList(value)) return items.map(([key, item]) => this.copy(key, item, inside));
    return Object.fromEntries(items.map(([key, item]) => [this.scrub(key), this.copy(key, item, inside)]));
  }
}

/** A sweep measures things, so a name such as `passRate` or `tokenCount` hides only a value that could be a secret. */
function isSecret(name: string, value: unknown): boolean {
  if (name === "" || value === undefined || value === null || typeof value === "boolean") return false;
  if (!looksSecret(name)) return false;
  if (typeof value === "string" || looksSecret(name.replace(AMBIGUOUS_WORDS, " "))) return true;
  if (typeof value === "number" && !(Number.isInteger(value) && value >= LEAST_SECRET_NUMBER)) return false;
  const words = name.replace(/([a-z])([A-Z])/g, "$1 $2").replace(/[^a-z]+/gi, " ");
  return !MEASURE_WORDS.test(words.toLowerCase());
}

/** A map whose keys are not all text becomes a list of pairs. */
function isList(value: object): value is Iterable<unknown> {
  if (types.isMap(value)) return [...value.keys()].some((key) => typeof key !== "string");
  return Array.isArray(value) || types.isSet(value);
}

/** The items of a list have no names, except that in a pair, such as an HTTP header, the first names the second. */
function namedItems(value: object): [name: string, item: unknown][] {
  if (isList(value)) {
    const items = [...value];
    const [first, second] = items;
    const isPair = items.length === 2 && typeof first === "string" && typeof second === "string";
    return items.map((item, index) => [isPair && index === 1 ? first : "", item]);
  }
  if (types.isMap(value)) return [...value] as [string, unknown][];
  if (value instanceof Error) return [["name", value.name], ["message", value.message], ...Object.entries(value)];
  return Object.entries(value);
}
