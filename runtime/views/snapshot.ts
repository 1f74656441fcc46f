import { inspect, types } from "node:util";
import { looksSecret, MASK, type Scrubber } from "../base/secrets";
import { shortened } from "../base/words";
import type { Variable } from "../contracts/jobs/report";

/** A value as it was at one moment. A plain string stands for itself, and `text` is the start of a string value. */
export type ValueSnapshot = string | { readonly text: string; readonly length: number } | Container;

interface Container {
  readonly open: string;
  readonly close: string;
  readonly items: [label: string, value: ValueSnapshot][];
  readonly more: number;
}

const MAX_DEPTH = 4;
const MAX_ITEMS = 25;
const MAX_SHOWN_TEXT = 300;
/** More is kept than is shown, so that a secret across the cut is still found. */
const MAX_KEPT_TEXT = 4096;
const MAX_VARIABLE_VALUES = 150;
const LINE_LENGTH = 72;

const TYPED_ARRAY = Object.getPrototypeOf(Uint8Array.prototype) as object;

/** Copies values within fixed bounds, and runs none of the user's code on the way: no getter, trap or iterator. */
export class SnapshotTaker {
  #left = 0;

  /** `scrubber` learns each secret that is masked. After `total` values, only the outermost of each is taken. */
  constructor(
    private readonly scrubber: Scrubber,
    private total = 1500,
  ) {}

  take(name: string, value: unknown): ValueSnapshot {
    const allowed = (this.#left = Math.min(MAX_VARIABLE_VALUES, this.total));
    const snapshot = this.#named(name, value, []);
    this.total -= allowed - this.#left;
    return snapshot;
  }

  /** An object's own properties, as far as they are data. */
  takeProperties(object: object, names = Object.keys(object)): [string, ValueSnapshot][] {
    return names.map((name) => [name, accessorWord(object, name) ?? this.take(name, dataOf(object, name))]);
  }

  #named(name: string, value: unknown, ancestors: readonly object[]): ValueSnapshot {
    if (!looksSecret(name) || value === undefined || value === null || ["boolean", "function"].includes(typeof value)) {
      return this.#value(value, ancestors);
    }
    const isPlain = typeof value === "object" && !types.isProxy(value) && !ArrayBuffer.isView(value);
    const inner = isPlain
      ? Object.keys(value)
          .slice(0, MAX_ITEMS)
          .map((key) => dataOf(value, key))
      : [];
    for (const secret of [value, ...inner]) {
      if (typeof secret === "string" && secret.length <= MAX_KEPT_TEXT) this.scrubber.add(secret);
    }
    return MASK;
  }

  #value(value: unknown, ancestors: readonly object[]): ValueSnapshot {
    this.#left--;
    if (typeof value === "string") return { text: value.slice(0, MAX_KEPT_TEXT), length: value.length };
    if (value === null || (typeof value !== "object" && typeof value !== "function")) {
      return inspect(value).slice(0, MAX_SHOWN_TEXT);
    }
    if (types.isProxy(value)) return "[Proxy]";
    if (typeof value === "function") return `[Function ${textOf(dataOf(value, "name")) || "(anonymous)"}]`;
    if (value === process.env) return "[the environment]";
    if (ancestors.includes(value)) return "[Circular]";
    if (types.isDate(value)) return inspect(new Date(Date.prototype.getTime.call(value)));
    if (types.isRegExp(value)) {
      return `/${String(builtIn(RegExp.prototype, "source", value)).slice(0, MAX_SHOWN_TEXT)}/`;
    }
    if (Object.getPrototypeOf(value) === URL.prototype) return this.#url(value);
    return this.#container(value, [...ancestors, value]);
  }

  #url(url: object): ValueSnapshot {
    try {
      const copy = new URL(builtIn(URL.prototype, "href", url) as string);
      for (const [name, text] of copy.searchParams) this.#named(name, text, []);
      return this.#value(copy.href, []);
    } catch {
      return "[URL]";
    }
  }

  #container(value: object, path: readonly object[]): ValueSnapshot {
    const kind = textOf(dataOf(inherited(value, "constructor"), "name")) || "Object";
    const limit = path.length > MAX_DEPTH ? 0 : MAX_ITEMS;
    const gather = <Item>(
      open: string,
      size: number,
      all: Iterable<Item>,
      each: (item: Item) => [string, ValueSnapshot],
    ): Container => {
      const items: Container["items"] = [];
      for (const item of all) if (items.length >= limit || this.#left <= 0 || !items.push(each(item))) break;
      return { open, close: open.endsWith("[") ? "]" : "}", items, more: size - items.length };
    };
    const property = (key: string): ValueSnapshot =>
      accessorWord(value, key) ?? this.#named(key, dataOf(value, key), path);

    if (Array.isArray(value) || types.isTypedArray(value)) {
      const length = Array.isArray(value) ? value.length : (builtIn(TYPED_ARRAY, "length", value) as number);
      const indices = Array.from({ length: Math.min(length, MAX_ITEMS) }, (_, index) => String(index));
      // In a pair, as of headers, the first is the name of the second.
      const item = (index: string): ValueSnapshot =>
        length === 2 &&
        index === "1" &&
        looksSecret(textOf(dataOf(value, "0"))) &&
        typeof dataOf(value, "1") === "string"
          ? this.#named(textOf(dataOf(value, "0")), dataOf(value, "1"), path)
          : property(index);
      return gather(kind === "Array" ? "[" : `${kind}(${length}) [`, length, indices, (index) => ["", item(index)]);
    }
    if (types.isMap(value)) {
      const size = builtIn(Map.prototype, "size", value) as number;
      return gather(
        `${kind}(${size}) {`,
        size,
        Map.prototype.entries.call(value),
        ([key, item]: [unknown, unknown]) => [
          `${oneLine(this.#value(key, path), this.scrubber)} => `,
          this.#named(textOf(key), item, path),
        ],
      );
    }
    if (types.isSet(value)) {
      const size = builtIn(Set.prototype, "size", value) as number;
      return gather(`${kind}(${size}) {`, size, Set.prototype.values.call(value), (item) => [
        "",
        this.#value(item, path),
      ]);
    }
    if (types.isModuleNamespaceObject(value)) return "[Module]";
    const keys = types.isNativeError(value) ? [...new Set(["message", ...Object.keys(value)])] : Object.keys(value);
    const label = (key: string): string =>
      /^[\w$]{1,80}$/.test(key) ? key : inspect(this.scrubber.scrub(key).slice(0, 80));
    return gather(kind === "Object" ? "{" : `${kind} {`, keys.length, keys, (key) => [
      `${label(key)}: `,
      property(key),
    ]);
  }
}

export function variablesOf(snapshots: readonly [string, ValueSnapshot][], scrubber: Scrubber): Variable[] {
  return snapshots.map(([name, snapshot]) => ({ name, value: rendered(snapshot, scrubber, "") }));
}

/** A few words on a value, for a row of a list. */
export function brief(value: unknown, scrubber: Scrubber, length = 100): string {
  return shortened(oneLine(new SnapshotTaker(scrubber, 40).take("", value), scrubber), length);
}

function oneLine(snapshot: ValueSnapshot, scrubber: Scrubber): string {
  return rendered(snapshot, scrubber, undefined);
}

/** With no `indent`, it stays on one line. */
function rendered(snapshot: ValueSnapshot, scrubber: Scrubber, indent: string | undefined): string {
  if (typeof snapshot === "string") return snapshot;
  if ("text" in snapshot) {
    const text = scrubber.scrub(snapshot.text);
    return (
      JSON.stringify(text.slice(0, MAX_SHOWN_TEXT)) +
      (text.length > MAX_SHOWN_TEXT ? `… (${snapshot.length} characters)` : "")
    );
  }
  const { open, close, items, more } = snapshot;
  const inner = indent === undefined ? undefined : `${indent}  `;
  const parts = [
    ...items.map(([label, item]) => label + rendered(item, scrubber, inner)),
    ...(more > 0 ? [`… ${more} more`] : []),
  ];
  const gap = close === "}" && parts.length > 0 ? " " : "";
  const line = `${open}${gap}${parts.join(", ")}${gap}${close}`;
  const isFlat = close === "]" && items.every(([, item]) => typeof item === "string");
  if (inner === undefined || isFlat || (line.length <= LINE_LENGTH && !line.includes("\n"))) return line;
  return `${open}\n${parts.map((part) => `${inner}${part},\n`).join("")}${indent ?? ""}${close}`;
}

/** A property's value, from the object or its prototypes, if it is plain data. */
export function inherited(value: unknown, key: string): unknown {
  if ((key === "name" || key === "message") && isDomException(value)) {
    return builtIn(DOMException.prototype, key, value);
  }
  for (let level = value; Object(level) === level && !types.isProxy(level); level = Object.getPrototypeOf(level)) {
    if (Object.hasOwn(level as object, key)) return dataOf(level, key);
  }
  return undefined;
}

/** What an aborted `fetch` throws. Its name and message are getters of the platform's. */
export function isDomException(value: unknown): value is DOMException {
  return Object(value) === value && !types.isProxy(value) && Object.getPrototypeOf(value) === DOMException.prototype;
}

function dataOf(value: unknown, key: string): unknown {
  return Object(value) === value && !types.isProxy(value)
    ? Object.getOwnPropertyDescriptor(value, key)?.value
    : undefined;
}

function accessorWord(object: object, key: string): string | undefined {
  const descriptor = Object.getOwnPropertyDescriptor(object, key);
  return descriptor && !("value" in descriptor) ? "[Getter]" : undefined;
}

/** Calls the language's own getter, whatever a subclass has put in its place. */
function builtIn(prototype: object, key: string, value: object): unknown {
  return Reflect.get(prototype, key, value);
}

function textOf(value: unknown): string {
  return typeof value === "string" ? value.slice(0, 80) : "";
}
