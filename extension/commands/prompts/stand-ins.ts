import { looksSecret, MASK, Scrubber } from "../../../runtime/base/secrets";
import { anyRefOf } from "../../../runtime/contracts/values/handle-ref";
import { isJob } from "../../../runtime/contracts/values/job-ref";

/** JSON that is longer than this cannot be read or edited in one line. */
export const MAX_SHOWN_LENGTH = 2000;

const STAND_IN = /\[(?:kept|masked)(?: [^\]]+)?\]/g;

export type Reading<T = unknown> = { readonly value: T; readonly problem?: undefined } | { readonly problem: string };

/**
 * Makes values fit to be edited as JSON in one prompt. A secret is shown as a stand-in such as `[masked]`, and a value
 * that JSON cannot carry as `[kept Map]` or the like. Wherever the edited text still has a stand-in, the original is put
 * back. A stand-in is never taken for the value itself.
 */
export class StandIns {
  readonly #originals = new Map<string, unknown>();
  readonly #countsByWords = new Map<string, number>();
  readonly #seen = new Set<object>();
  readonly #scrubber: Scrubber;

  /** A value may repeat the secrets among these `variables`. */
  constructor(variables: Record<string, string> = {}) {
    this.#scrubber = Scrubber.of(variables);
  }

  /** `name` is that of the parameter or the property which has the value. */
  show(value: unknown, name = ""): unknown {
    if (value === null || typeof value === "boolean") return value;
    if (value === undefined) return this.keep("undefined", value);
    if (looksSecret(name)) return this.mask(value);
    if (typeof value === "string") return this.#showText(value);
    if (typeof value === "number") {
      return Number.isFinite(value) && !Object.is(value, -0) ? value : this.keep(String(value), value);
    }
    if (anyRefOf(value)) return this.keep("handle", value);
    if (isJob(value)) return this.keep(value.jobId, value);
    return typeof value === "object" ? this.#showObject(value) : this.keep(typeof value, value);
  }

  mask(value: unknown): string {
    return this.#add("masked", value);
  }

  keep(kind: string, value: unknown): string {
    return this.#add(`kept ${kind}`, value);
  }

  /** Puts the originals back into a value that was parsed from the edited text. */
  restore(typed: unknown): Reading {
    let problem: string | undefined;
    const textFor = (standIn: string): string => {
      const original = this.#originals.get(standIn);
      if (typeof original === "string") return original;
      problem ??= this.#originals.has(standIn)
        ? `${standIn} cannot be part of a text. Leave it as it was, or type the whole value.`
        : `${standIn} stands for nothing here. Type the whole value.`;
      return standIn;
    };
    const restored = (value: unknown): unknown => {
      if (typeof value === "string") {
        return this.#originals.has(value) ? this.#originals.get(value) : value.replace(STAND_IN, textFor);
      }
      if (typeof value !== "object" || value === null) return value;
      if (Array.isArray(value)) return value.map(restored);
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, restored(item)]));
    };
    const value = restored(typed);
    return problem === undefined ? { value } : { problem };
  }

  #showText(text: string): string {
    const scrubbed = this.#scrubber.scrub(text);
    if (text.search(STAND_IN) >= 0) return scrubbed === text ? this.keep("text", text) : this.mask(text);
    if (scrubbed === text) return text;
    // Of a URL only the password is masked, so that its host and path can be edited.
    const [before = "", ...rest] = scrubbed.split(MASK);
    const after = rest.at(-1);
    if (after === undefined || !text.startsWith(before) || !text.endsWith(after)) return this.mask(text);
    return before + this.mask(text.slice(before.length, text.length - after.length)) + after;
  }

  #showObject(value: object): unknown {
    // An object that comes a second time may contain itself.
    if (this.#seen.has(value) || !isPlain(value)) return this.keep(kindOf(value), value);
    if (Object.keys(value).length > MAX_SHOWN_LENGTH) return this.keep("long value", value);
    this.#seen.add(value);
    if (!Array.isArray(value)) {
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, this.show(item, key)]));
    }
    // In a pair, such as an HTTP header, the first item is the name of the second.
    const pairName = value.length === 2 && typeof value[0] === "string" ? value[0] : "";
    return value.map((item, index) => this.show(item, index === 1 ? pairName : ""));
  }

  #add(words: string, value: unknown): string {
    const number = (this.#countsByWords.get(words) ?? 0) + 1;
    this.#countsByWords.set(words, number);
    const standIn = `[${words}${number > 1 ? ` ${number}` : ""}]`;
    this.#originals.set(standIn, value);
    return standIn;
  }
}

/** Whether JSON has a form for this container. It has none for an array with holes or with named properties. */
function isPlain(value: object): boolean {
  if (!Array.isArray(value)) return Object.getPrototypeOf(value) === Object.prototype;
  const keys = Object.keys(value);
  return keys.length === value.length && keys.every((key, index) => key === String(index));
}

/** "Map", "Date", "Uint8Array" and so on. */
function kindOf(value: object): string {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}
