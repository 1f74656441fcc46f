import { types } from "node:util";
import { ByteWriter, MessageTooLong } from "../../base/byte-writer";
import { TroupeError } from "../errors/errors";
import { sharedClassOf } from "../errors/wire-error";
import { MAX_VALUE_DEPTH } from "../limits";
import { anyRefOf, type HandleRef } from "./handle-ref";
import type { JobRef } from "./job-ref";
import { holdShared, Refusal, refuseIfOpaque, withStep } from "./refusal";
import type { SharedRef, UnsettledCall } from "./shared-ref";
import { type SizeLimit, STORAGE_LIMIT } from "./size-limits";
import { Tag, VIEW_KINDS } from "./value-tags";

/**
 * Encodes a value as `structuredClone` would carry it, and also keeps Buffers, URLs, handles and all of an error.
 * `label` names the value in the refusal of something that cannot travel, as in `args[0].onDone`.
 */
export function encodeValue(value: unknown, label: string, limit = STORAGE_LIMIT, findRef?: FindRef): Uint8Array {
  const writer = ValueWriter.borrow(limit);
  writer.root(value, label, undefined, findRef);
  return writer.release();
}

/** Gives the reference to write in an object's place, if there is one. */
export type FindRef = (object: object) => SharedRef | JobRef | undefined;

/** Most messages hold no more objects than this, and searching so short a list is quicker than using a map. */
const FEW_OBJECTS = 12;

/** The properties of an error that travel although they are not enumerable. */
const HIDDEN_KEYS = ["cause", "errors", "code", "retryable", "retryAfterS"];
const HIDDEN_TROUPE_KEYS = [...HIDDEN_KEYS, "reason", "summary"];

/**
 * Encodes values for calls and for storage.
 *
 * This is a codec of our own, and not V8's serializer. A value has to be walked anyway, to find handles, URLs and the
 * fields of errors, and to name the path in a refusal. Writing the value in that same pass is faster, and gives stored
 * data a format that does not depend on the Node version. Property tests hold the codec to `structuredClone`.
 */
export class ValueWriter extends ByteWriter {
  static #idle: ValueWriter | undefined;

  /**
   * A getter in one value may encode another, so a writer is lent out for one message at a time.
   * `headBytes` at the start of the message do not count towards the limit.
   */
  static borrow(limit: SizeLimit, headBytes = 0): ValueWriter {
    const writer = ValueWriter.#idle ?? new ValueWriter();
    ValueWriter.#idle = undefined;
    writer.#limit = limit;
    writer.maxBytes = limit.maxBytes + headBytes;
    return writer;
  }

  #limit = STORAGE_LIMIT;
  #call: UnsettledCall | undefined;
  #findRef: FindRef | undefined;
  /** The first objects that were met in the value. */
  readonly #few: object[] = [];
  /** The positions of the objects that were met after those. */
  #seen: Map<object, number> | undefined;

  /** Ends the message and gives the writer back. */
  release(): Uint8Array {
    ValueWriter.#idle = this;
    return this.finish();
  }

  /**
   * Writes one whole value. If that throws, the message is dropped and the writer given back. A `call` holds the shared
   * values that are met on the way.
   */
  root(value: unknown, label: string, call?: UnsettledCall, findRef?: FindRef): void {
    this.#call = call;
    this.#findRef = findRef;
    try {
      this.#value(value, 0);
      if (this.length > this.maxBytes) throw new MessageTooLong();
    } catch (error) {
      this.discard();
      this.release();
      if (error instanceof MessageTooLong) throw this.#limit.refusal();
      throw error instanceof Refusal ? error.toError(label) : error;
    } finally {
      this.#seen = undefined;
      this.#call = undefined;
      this.#findRef = undefined;
      // Popping is quicker than setting the length, which also frees the array's storage.
      while (this.#few.length > 0) this.#few.pop();
    }
  }

  #value(value: unknown, depth: number): void {
    switch (typeof value) {
      case "string":
        this.byte(Tag.string);
        return this.text(value);
      case "number":
        if (value >>> 0 === value && !Object.is(value, -0)) {
          this.byte(Tag.natural);
          return this.varint(value);
        }
        this.byte(Tag.float);
        return this.float64(value);
      case "boolean":
        return this.byte(value ? Tag.true : Tag.false);
      case "undefined":
        return this.byte(Tag.undefined);
      case "bigint":
        this.byte(Tag.bigint);
        return this.text(value.toString());
      case "object":
        return value === null ? this.byte(Tag.null) : this.#object(value, depth + 1);
      default:
        throw new Refusal(`a ${typeof value}`);
    }
  }

  #object(value: object, depth: number): void {
    const position = this.#remember(value);
    if (position !== undefined) {
      this.byte(Tag.seen);
      return this.varint(position);
    }
    if (depth > MAX_VALUE_DEPTH) throw new Refusal(`nested more than ${MAX_VALUE_DEPTH} levels deep`);
    const shared = this.#findRef?.(value);
    if (shared) return this.#reference(shared);
    if (Array.isArray(value)) return this.#array(value, depth);
    if (Object.getPrototypeOf(value) !== Object.prototype && this.#special(value, depth)) return;
    this.byte(Tag.object);
    this.#properties(value, Object.keys(value), depth);
  }

  /** Notes an object. If the same object was met before, returns the position at which it was. */
  #remember(value: object): number | undefined {
    const few = this.#few;
    for (let index = 0; index < few.length; index++) if (few[index] === value) return index;
    if (few.length < FEW_OBJECTS) {
      few.push(value);
      return undefined;
    }
    this.#seen ??= new Map<object, number>();
    const seen = this.#seen;
    const position = seen.get(value);
    if (position === undefined) seen.set(value, FEW_OBJECTS + seen.size);
    return position;
  }

  #array(array: unknown[], depth: number): void {
    const { length } = array;
    if (!isRegular(array)) {
      this.byte(Tag.irregularArray);
      this.varint(length);
      return this.#properties(array, Object.keys(array), depth);
    }
    this.byte(Tag.array);
    this.varint(length);
    let index = 0;
    try {
      for (; index < length; index++) this.#value(array[index], depth);
    } catch (error) {
      throw withStep(error, `[${index}]`);
    }
  }

  #properties(object: object, keys: readonly string[], depth: number): void {
    this.varint(keys.length);
    let key = "";
    try {
      for (key of keys) {
        this.text(key);
        this.#value((object as Record<string, unknown>)[key], depth);
      }
    } catch (error) {
      throw withStep(error, /^[A-Za-z_$][\w$]*$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`);
    }
  }

  /** Writes an object that is more than its properties. Returns false for an ordinary class instance. */
  #special(value: object, depth: number): boolean {
    const handle = anyRefOf(value);
    if (this.#call && handle?.kind === "value") holdShared(value, this.#call);
    if (handle) this.#reference(handle);
    else if (ArrayBuffer.isView(value)) this.#view(value);
    else if (types.isDate(value)) this.#wrapped(Tag.date, value.getTime());
    else if (types.isMap(value)) this.#collection(Tag.map, value, depth);
    else if (types.isSet(value)) this.#collection(Tag.set, value, depth);
    else if (value instanceof Error || types.isNativeError(value)) this.#error(value, depth);
    else if (value instanceof URL) this.#tagged(Tag.url, value.href);
    else if (value instanceof URLSearchParams) this.#tagged(Tag.urlSearchParams, value.toString());
    else if (types.isBoxedPrimitive(value)) this.#wrapped(Tag.boxed, value.valueOf());
    else if (types.isRegExp(value)) {
      this.#tagged(Tag.regExp, value.source);
      this.text(value.flags);
    } else if (types.isArrayBuffer(value)) {
      this.byte(Tag.arrayBuffer);
      this.bytes(new Uint8Array(value));
    } else {
      refuseIfOpaque(value);
      return false;
    }
    return true;
  }

  /** `find-shared.ts` searches encoded bytes for this JSON, so it must stay free of spaces. */
  #reference(ref: HandleRef | JobRef): void {
    this.#tagged(Tag.handle, JSON.stringify(ref));
  }

  #tagged(tag: number, text: string): void {
    this.byte(tag);
    this.text(text);
  }

  #wrapped(tag: number, primitive: unknown): void {
    this.byte(tag);
    this.#value(primitive, 0);
  }

  #view(view: ArrayBufferView): void {
    const kind = Buffer.isBuffer(view) ? "Buffer" : (view as Uint8Array)[Symbol.toStringTag];
    this.byte(Tag.view);
    this.byte(VIEW_KINDS.indexOf(kind));
    this.bytes(new Uint8Array(view.buffer, view.byteOffset, view.byteLength));
  }

  #collection(tag: number, collection: Iterable<unknown>, depth: number): void {
    const items = [...collection];
    this.byte(tag);
    this.varint(items.length);
    items.forEach((item, index) => {
      try {
        if (tag === Tag.set) this.#value(item, depth);
        else for (const half of item as [unknown, unknown]) this.#value(half, depth);
      } catch (error) {
        const key = tag === Tag.map ? (item as unknown[])[0] : undefined;
        throw withStep(error, typeof key === "string" ? `.get(${JSON.stringify(key)})` : `[entry ${index}]`);
      }
    });
  }

  #error(error: Error, depth: number): void {
    this.#tagged(Tag.error, sharedClassOf(error));
    for (const text of [error.name, error.message, error.stack]) {
      this.#value(typeof text === "string" ? text : undefined, depth);
    }
    const own = Object.keys(error).filter((key) => key !== "message" && key !== "stack");
    const hiddenKeys = error instanceof TroupeError ? HIDDEN_TROUPE_KEYS : HIDDEN_KEYS;
    const hidden = hiddenKeys.filter((key) => key in error && !own.includes(key));
    this.#properties(error, hidden, depth);
    this.#properties(error, own, depth);
  }
}

/** Whether an array has neither holes nor named properties. */
function isRegular(array: unknown[]): boolean {
  // `Object.values` builds no string for each index, so it is far cheaper than `Object.keys`.
  if (Object.values(array).length !== array.length) return false;
  for (let index = 0; index < array.length; index++) if (array[index] === undefined && !(index in array)) return false;
  return true;
}
