import { isStandIn } from "../../../runtime/base/json-input";
import { looksSecret, Scrubber } from "../../../runtime/base/secrets";
import { refOf } from "../../../runtime/contracts/values/handle-ref";

/** An argument whose JSON is longer than this cannot be read or edited in one line. */
const MAX_ARGUMENT_LENGTH = 2000;

/**
 * The arguments that something has now, as a text for the user to edit. A secret, or a value that JSON cannot carry, is
 * shown as a stand-in such as `"[masked]"` or `"[kept Map]"`. Wherever the edited text still has a stand-in, the original value is used.
 */
export class KeptArguments {
  /** A JSON array. */
  readonly text: string;
  readonly #originals = new Map<string, unknown>();
  readonly #countsByKind = new Map<string, number>();
  readonly #seen = new Set<object>();
  readonly #scrubber: Scrubber;

  /** `parameters` are as written in the source. `variables` are those of the thing, whose secrets an argument may repeat. */
  constructor(args: readonly unknown[], parameters: readonly string[] = [], variables: Record<string, string> = {}) {
    this.#scrubber = Scrubber.of(variables);
    const texts = Array.from(args, (value, index) => {
      const [name = ""] = (parameters[index] ?? parameters.find(isRest) ?? "").split(/[:=]/);
      const text = JSON.stringify(this.#shown(name, value));
      return text.length > MAX_ARGUMENT_LENGTH ? JSON.stringify(this.#standIn("long value", value)) : text;
    });
    this.text = `[${texts.join(", ")}]`;
  }

  /** Puts the original values back into the arguments that were parsed from the edited text. */
  restore(typed: readonly unknown[]): unknown[] {
    return typed.map((value) => this.#restored(value));
  }

  #restored(value: unknown): unknown {
    if (typeof value === "string") return this.#originals.has(value) ? this.#originals.get(value) : value;
    if (typeof value !== "object" || value === null) return value;
    if (Array.isArray(value)) return this.restore(value);
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, this.#restored(item)]));
  }

  #shown(name: string, value: unknown): unknown {
    if (value === null || typeof value === "boolean") return value;
    if (value === undefined) return this.#standIn("undefined", value);
    if (looksSecret(name)) return this.#standIn("secret", value);
    if (typeof value === "string") {
      if (this.#scrubber.scrub(value) !== value) return this.#standIn("secret", value);
      return isStandIn(value) ? this.#standIn("text", value) : value;
    }
    if (typeof value === "number") {
      return Number.isFinite(value) && !Object.is(value, -0) ? value : this.#standIn(String(value), value);
    }
    if (refOf(value)) return this.#standIn("handle", value);
    return typeof value === "object" ? this.#shownObject(value) : this.#standIn(typeof value, value);
  }

  #shownObject(value: object): unknown {
    // An object that comes a second time may contain itself.
    if (this.#seen.has(value) || !isPlain(value)) return this.#standIn(kindOf(value), value);
    if (Object.keys(value).length > MAX_ARGUMENT_LENGTH) return this.#standIn("long value", value);
    this.#seen.add(value);
    if (!Array.isArray(value)) {
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, this.#shown(key, item)]));
    }
    // In a pair, such as an HTTP header, the first item is the name of the second.
    const pairName = value.length === 2 && typeof value[0] === "string" ? value[0] : "";
    return value.map((item, index) => this.#shown(index === 1 ? pairName : "", item));
  }

  #standIn(kind: string, value: unknown): string {
    const number = (this.#countsByKind.get(kind) ?? 0) + 1;
    this.#countsByKind.set(kind, number);
    const words = kind === "secret" ? "masked" : `kept ${kind}`;
    const standIn = `[${words}${number > 1 ? ` ${number}` : ""}]`;
    this.#originals.set(standIn, value);
    return standIn;
  }
}

function isRest(parameter: string): boolean {
  return parameter.startsWith("...");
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
