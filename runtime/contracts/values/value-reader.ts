import { ByteReader } from "../../base/byte-reader";
import { defineHidden } from "../../base/thrown";
import { blankError } from "../errors/wire-error";
import { MAX_VALUE_DEPTH } from "../limits";
import type { HandleRef } from "./handle-ref";
import { type JobRef, JobReference } from "./job-ref";
import { Tag, VIEW_KINDS } from "./value-tags";

/** Turns a handle's reference back into something that can be called. */
export type ReviveHandle = (ref: HandleRef) => unknown;

/** Gives what is to stand in the place of the job with this id. */
export type ReviveJob = (id: string) => unknown;

export function decodeValue(bytes: Uint8Array, revive?: ReviveHandle, reviveJob?: ReviveJob): unknown {
  return new ValueReader(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)).root(revive, reviveJob);
}

/** Reads what `ValueWriter` wrote. Nothing in the result shares memory with the input. */
export class ValueReader extends ByteReader {
  #objects: unknown[] | undefined;
  #revive: ReviveHandle | undefined;
  #reviveJob: ReviveJob | undefined;

  /** Reads one whole value. Without `revive`, a handle stays a plain reference. */
  root(revive: ReviveHandle | undefined, reviveJob?: ReviveJob): unknown {
    this.#revive = revive;
    this.#reviveJob = reviveJob;
    this.#objects = undefined;
    return this.#value(0);
  }

  #value(depth: number): unknown {
    const tag = this.byte();
    switch (tag) {
      case Tag.undefined:
        return undefined;
      case Tag.null:
        return null;
      case Tag.false:
        return false;
      case Tag.true:
        return true;
      case Tag.natural:
        return this.varint();
      case Tag.float:
        return this.float64();
      case Tag.string:
        return this.text();
      case Tag.bigint:
        return BigInt(this.text());
      case Tag.seen:
        return this.#objects?.[this.varint()];
      default:
        if (depth > MAX_VALUE_DEPTH) throw new RangeError("The data is nested too deeply.");
        return this.#object(tag, depth + 1);
    }
  }

  /** A container is remembered before it is filled, because its contents may refer back to it. */
  #object(tag: number, depth: number): unknown {
    switch (tag) {
      case Tag.object:
        return this.#properties(this.#remember({}), depth);
      case Tag.array: {
        const length = this.varint();
        // Damaged data may claim any length.
        const array = this.#remember(new Array<unknown>(Math.min(length, this.remaining)));
        for (let index = 0; index < length; index++) array[index] = this.#value(depth);
        return array;
      }
      case Tag.irregularArray:
        return this.#properties(this.#remember(new Array<unknown>(this.varint())), depth);
      case Tag.map: {
        const map = this.#remember(new Map<unknown, unknown>());
        for (let left = this.varint(); left > 0; left--) map.set(this.#value(depth), this.#value(depth));
        return map;
      }
      case Tag.set: {
        const set = this.#remember(new Set<unknown>());
        for (let left = this.varint(); left > 0; left--) set.add(this.#value(depth));
        return set;
      }
      case Tag.error:
        return this.#error(depth);
      default:
        return this.#remember(this.#leaf(tag, depth));
    }
  }

  #leaf(tag: number, depth: number): unknown {
    switch (tag) {
      case Tag.date:
        return new Date(this.#value(depth) as number);
      case Tag.boxed:
        return Object(this.#value(depth));
      case Tag.regExp:
        return new RegExp(this.text(), this.text());
      case Tag.url:
        return new URL(this.text());
      case Tag.urlSearchParams:
        return new URLSearchParams(this.text());
      case Tag.arrayBuffer:
        return this.bytes();
      case Tag.view:
        return viewOn(VIEW_KINDS[this.byte()], this.bytes());
      case Tag.handle: {
        const ref = JSON.parse(this.text()) as HandleRef | JobRef;
        if (ref.kind === "job") return this.#reviveJob ? this.#reviveJob(ref.id) : new JobReference(ref.id);
        return this.#revive ? this.#revive(ref) : ref;
      }
      default:
        throw new RangeError(`The data holds a value of unknown kind ${tag}.`);
    }
  }

  #properties(object: object, depth: number): object {
    for (let left = this.varint(); left > 0; left--) {
      const key = this.name();
      const value = this.#value(depth);
      if (key === "__proto__") defineOwn(object, key, value);
      else (object as Record<string, unknown>)[key] = value;
    }
    return object;
  }

  #error(depth: number): Error {
    const className = this.text();
    const name = (this.#value(depth) as string | undefined) ?? "Error";
    const message = (this.#value(depth) as string | undefined) ?? "";
    const stack = this.#value(depth) as string | undefined;
    const error = this.#remember(blankError(className, name, message, stack));
    // The hidden properties, such as `cause`, come first, and then the enumerable ones.
    for (let left = this.varint(); left > 0; left--) defineHidden(error, this.name(), this.#value(depth));
    for (let left = this.varint(); left > 0; left--) defineOwn(error, this.name(), this.#value(depth));
    return error;
  }

  #remember<T>(object: T): T {
    this.#objects ??= [];
    this.#objects.push(object);
    return object;
  }
}

function defineOwn(object: object, key: string, value: unknown): void {
  Object.defineProperty(object, key, { value, writable: true, configurable: true, enumerable: true });
}

function viewOn(kind: string | undefined, memory: ArrayBuffer): unknown {
  if (kind === "Buffer") return Buffer.from(memory);
  const View = Reflect.get(globalThis, kind ?? "") as (new (memory: ArrayBuffer) => unknown) | undefined;
  if (!View) throw new RangeError(`This Node has no ${kind ?? "such view"}.`);
  return new View(memory);
}
