import { HANDLE_REF } from "../../contracts/values/handle-ref";
import { SHARED_ACCESS, type SharedAccess, type SharedRef } from "../../contracts/values/shared-ref";

/** @internal */
export interface ValueLink extends SharedAccess {
  release(): Promise<void>;
  /** Also throws for a value that this process has released, and that is left only for its earlier calls. */
  throwIfGone(): void;
}

/**
 * Stands for a value that `troupe.put` has stored. Where it is among a callee's arguments, at any depth, the callee
 * receives the value. Anywhere else, as in a result or in an actor's state, it stays a `SharedValue`.
 */
export class SharedValue<T = unknown> implements AsyncDisposable {
  /** What the value takes on disk. */
  readonly bytes: number;
  readonly #ref: SharedRef;
  readonly #link: ValueLink;

  /** @internal */
  constructor(ref: SharedRef, link: ValueLink) {
    this.bytes = ref.bytes;
    this.#ref = ref;
    this.#link = link;
  }

  /** Gives this process's one copy of the value, which must not be changed. Rejects with `VALUE_GONE` after a release. */
  async get(): Promise<T> {
    this.#link.throwIfGone();
    await this.#link.fetch("owner");
    return this.#link.read("owner", this) as T;
  }

  /** Frees the value for all who hold it. The calls that this process has made before still get it. Releasing twice is harmless. */
  release(): Promise<void> {
    return this.#link.release();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }

  /** @internal JSON cannot carry a reference, so it gets words that say what is missing. */
  toJSON(): string {
    return `[SharedValue of ${this.bytes} bytes]`;
  }

  /** @internal */
  get [HANDLE_REF](): SharedRef {
    return this.#ref;
  }

  /** @internal */
  get [SHARED_ACCESS](): SharedAccess {
    return this.#link;
  }
}
