import { inspect, types } from "node:util";
import { looksSecret, MASK, type Scrubber } from "../base/secrets";
import { shortened } from "../base/words";
import type { Variable } from "../contracts/jobs/report";
import { builtInGet, inheritedData, isAccessor, ownData } from "./inert-reads";

/**
 * A value as it was at one moment. Taking a snapshot and rendering it are two steps, because a secret that is found in a
 * later value must be masked in the earlier values too. A snapshot that is a plain string is shown as it is.
 */
export type ValueSnapshot = string | StringSnapshot | ContainerSnapshot;

export type NamedSnapshot = [name: string, value: ValueSnapshot];

/** The start of a string, and the length of the whole. */
interface StringSnapshot {
  readonly text: string;
  readonly length: number;
}

/** An array, map, set or other object. */
interface ContainerSnapshot {
  /** The text up to and including the opening bracket. */
  readonly open: string;
  readonly close: string;
  readonly items: readonly ContainerItem[];
  /** How many items were left out. */
  readonly more: number;
}

/** `label` is what is shown before the value, such as `key: `. */
type ContainerItem = [label: string, value: ValueSnapshot];

const MAX_DEPTH = 4;
const MAX_ITEMS = 25;
const MAX_SHOWN_TEXT = 300;
/** More is kept than is shown, so that a secret which straddles the end of the shown part is still masked. */
const MAX_KEPT_TEXT = 4096;
const MAX_VARIABLE_VALUES = 150;
const MAX_BRIEF_VALUES = 40;
const MAX_NAME_LENGTH = 80;
const LINE_LENGTH = 72;
const GETTER = "[Getter]";

const TYPED_ARRAY = Object.getPrototypeOf(Uint8Array.prototype) as object;

/** Copies values within fixed bounds, and runs none of the user's code on the way: no getter, trap or iterator. */
export class SnapshotTaker {
  /** How many more values may be copied for the variable that is being taken. */
  #valuesLeft = 0;

  /**
   * `scrubber` learns each secret that is masked. `budget` is the number of values to copy for all variables together.
   * Once the budget is spent, only the outermost value of each further variable is copied.
   */
  constructor(
    private readonly scrubber: Scrubber,
    private budget = 1500,
  ) {}

  take(name: string, value: unknown): ValueSnapshot {
    const allowed = Math.min(MAX_VARIABLE_VALUES, this.budget);
    this.#valuesLeft = allowed;
    const snapshot = this.#named(name, value, []);
    this.budget -= allowed - this.#valuesLeft;
    return snapshot;
  }

  /** Takes each of these own properties as a variable. */
  takeProperties(object: object, names: readonly string[]): NamedSnapshot[] {
    return names.map((name) => [name, isAccessor(object, name) ? GETTER : this.take(name, ownData(object, name))]);
  }

  /** Takes each argument under the name of its parameter or, where that is unknown, under its position from 1. */
  takeArguments(args: readonly unknown[], names: readonly (string | undefined)[]): NamedSnapshot[] {
    return args.map((value, index) => {
      const name = names[index] ?? "";
      return [name || String(index + 1), this.take(name, value)];
    });
  }

  /** Masks the value if its name looks like that of a secret. */
  #named(name: string, value: unknown, ancestors: readonly object[]): ValueSnapshot {
    const canBeSecret = value !== undefined && value !== null && !["boolean", "function"].includes(typeof value);
    if (!canBeSecret || !looksSecret(name)) return this.#value(value, ancestors);
    // The strings directly inside a secret object, such as a set of credentials, are secrets too.
    const hasFields = typeof value === "object" && !types.isProxy(value) && !ArrayBuffer.isView(value);
    const keys = hasFields ? Object.keys(value).slice(0, MAX_ITEMS) : [];
    for (const secret of [value, ...keys.map((key) => ownData(value, key))]) {
      if (typeof secret === "string" && secret.length <= MAX_KEPT_TEXT) this.scrubber.add(secret);
    }
    return MASK;
  }

  #value(value: unknown, ancestors: readonly object[]): ValueSnapshot {
    this.#valuesLeft--;
    if (typeof value === "string") return { text: value.slice(0, MAX_KEPT_TEXT), length: value.length };
    if (value === null || (typeof value !== "object" && typeof value !== "function")) {
      return inspect(value).slice(0, MAX_SHOWN_TEXT);
    }
    if (types.isProxy(value)) return "[Proxy]";
    if (typeof value === "function") return `[Function ${asName(ownData(value, "name")) || "(anonymous)"}]`;
    if (value === process.env) return "[the environment]";
    if (ancestors.includes(value)) return "[Circular]";
    if (types.isDate(value)) return inspect(new Date(Date.prototype.getTime.call(value)));
    if (types.isRegExp(value)) {
      return `/${String(builtInGet(RegExp.prototype, "source", value)).slice(0, MAX_SHOWN_TEXT)}/`;
    }
    if (Object.getPrototypeOf(value) === URL.prototype) return this.#url(value);
    return this.#container(value, [...ancestors, value]);
  }

  #url(url: object): ValueSnapshot {
    try {
      const copy = new URL(builtInGet(URL.prototype, "href", url) as string);
      // This teaches the scrubber the secrets in the query, which it then masks in the URL's text.
      for (const [name, text] of copy.searchParams) this.#named(name, text, []);
      return this.#value(copy.href, []);
    } catch {
      return "[URL]";
    }
  }

  /** `path` holds the objects from the variable down to `value`, which is the last of them. */
  #container(value: object, path: readonly object[]): ValueSnapshot {
    const className = asName(ownData(inheritedData(value, "constructor"), "name")) || "Object";
    if (Array.isArray(value) || types.isTypedArray(value)) return this.#array(value, className, path);
    if (types.isMap(value)) {
      const size = builtInGet(Map.prototype, "size", value) as number;
      const entries: Iterable<[unknown, unknown]> = Map.prototype.entries.call(value);
      const items = this.#items(entries, path, ([key, item]) => {
        const label = `${oneLine(this.#value(key, path), this.scrubber)} => `;
        return [label, this.#named(asName(key), item, path)];
      });
      return { open: `${className}(${size}) {`, close: "}", items, more: size - items.length };
    }
    if (types.isSet(value)) {
      const size = builtInGet(Set.prototype, "size", value) as number;
      const items = this.#items(Set.prototype.values.call(value), path, (item) => ["", this.#value(item, path)]);
      return { open: `${className}(${size}) {`, close: "}", items, more: size - items.length };
    }
    if (types.isModuleNamespaceObject(value)) return "[Module]";
    const keys = types.isNativeError(value) ? [...new Set(["message", ...Object.keys(value)])] : Object.keys(value);
    const items = this.#items(keys, path, (key) => [`${this.#keyLabel(key)}: `, this.#property(value, key, path)]);
    return {
      open: className === "Object" ? "{" : `${className} {`,
      close: "}",
      items,
      more: keys.length - items.length,
    };
  }

  #array(array: object, className: string, path: readonly object[]): ContainerSnapshot {
    const length = Array.isArray(array) ? array.length : (builtInGet(TYPED_ARRAY, "length", array) as number);
    const indices = Array.from({ length: Math.min(length, MAX_ITEMS) }, (_, index) => String(index));
    const items = this.#items(indices, path, (index) => {
      // In a pair, such as an HTTP header, the first item is the name of the second.
      const name = length === 2 && index === "1" ? asName(ownData(array, "0")) : "";
      const isSecret = name !== "" && looksSecret(name) && typeof ownData(array, index) === "string";
      return ["", isSecret ? this.#named(name, ownData(array, index), path) : this.#property(array, index, path)];
    });
    return {
      open: className === "Array" ? "[" : `${className}(${length}) [`,
      close: "]",
      items,
      more: length - items.length,
    };
  }

  /** Copies as many of a container's items as the bounds allow. */
  #items<Item>(all: Iterable<Item>, path: readonly object[], copy: (item: Item) => ContainerItem): ContainerItem[] {
    const limit = path.length > MAX_DEPTH ? 0 : MAX_ITEMS;
    const items: ContainerItem[] = [];
    for (const item of all) {
      if (items.length >= limit || this.#valuesLeft <= 0) break;
      items.push(copy(item));
    }
    return items;
  }

  #property(object: object, key: string, path: readonly object[]): ValueSnapshot {
    return isAccessor(object, key) ? GETTER : this.#named(key, ownData(object, key), path);
  }

  #keyLabel(key: string): string {
    const isPlain = key.length <= MAX_NAME_LENGTH && /^[\w$]+$/.test(key);
    return isPlain ? key : inspect(this.scrubber.scrub(key).slice(0, MAX_NAME_LENGTH));
  }
}

export function variablesOf(snapshots: readonly NamedSnapshot[], scrubber: Scrubber): Variable[] {
  return snapshots.map(([name, snapshot]) => ({ name, value: rendered(snapshot, scrubber, "") }));
}

/** A few words on a value, for a row of a list. */
export function brief(value: unknown, scrubber: Scrubber, length = 100): string {
  const snapshot = new SnapshotTaker(scrubber, MAX_BRIEF_VALUES).take("", value);
  return shortened(oneLine(snapshot, scrubber), length);
}

function oneLine(snapshot: ValueSnapshot, scrubber: Scrubber): string {
  return rendered(snapshot, scrubber, undefined);
}

/** Without an `indent`, the text stays on one line however long it is. */
function rendered(snapshot: ValueSnapshot, scrubber: Scrubber, indent: string | undefined): string {
  if (typeof snapshot === "string") return snapshot;
  if ("text" in snapshot) {
    const text = scrubber.scrub(snapshot.text);
    const quoted = JSON.stringify(text.slice(0, MAX_SHOWN_TEXT));
    return text.length > MAX_SHOWN_TEXT ? `${quoted}… (${snapshot.length} characters)` : quoted;
  }
  const { open, close, items, more } = snapshot;
  const innerIndent = indent === undefined ? undefined : `${indent}  `;
  const parts = items.map(([label, item]) => label + rendered(item, scrubber, innerIndent));
  if (more > 0) parts.push(`… ${more} more`);

  const gap = close === "}" && parts.length > 0 ? " " : "";
  const line = `${open}${gap}${parts.join(", ")}${gap}${close}`;
  const fitsOnLine = line.length <= LINE_LENGTH && !line.includes("\n");
  // An array of numbers and the like reads better on one long line than with a line for each item.
  const isSimpleArray = close === "]" && items.every(([, item]) => typeof item === "string");
  if (indent === undefined || fitsOnLine || isSimpleArray) return line;
  const lines = parts.map((part) => `${indent}  ${part},\n`);
  return `${open}\n${lines.join("")}${indent}${close}`;
}

/** The start of a value that serves as a name, or an empty string if the value is no string. */
function asName(value: unknown): string {
  return typeof value === "string" ? value.slice(0, MAX_NAME_LENGTH) : "";
}
