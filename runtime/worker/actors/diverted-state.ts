import { decodeValue, type ReviveHandle } from "../../contracts/values/value-reader";
import { encodeValue } from "../../contracts/values/value-writer";

/**
 * Stands in for an object's `state` property once a call has been doomed; see `CallOutcomes`. Doomed code gets a copy, so
 * its changes are never stored and never seen by other calls. The copy follows the real state, because the doomed call
 * may be an endless stream that only reads.
 */
export class DivertedState {
  /** `source` is the encoded state from which the copy was made. */
  #copy: { value: unknown; readonly source: Uint8Array } | undefined;
  /** Other calls can change the state only while doomed code waits, so one comparison serves until the next microtask. */
  #isCopyFresh = false;
  readonly #get = (): unknown => (this.isDoomed() ? this.#freshCopy()?.value : this.value);

  private constructor(
    /** The real state. */
    public value: unknown,
    private readonly object: object,
    private readonly isDoomed: () => boolean,
    private readonly revive: ReviveHandle,
  ) {}

  /** Gives nothing if `state` is no ordinary field of the object. */
  static install(object: object, isDoomed: () => boolean, revive: ReviveHandle): DivertedState | undefined {
    const field = Object.getOwnPropertyDescriptor(object, "state");
    if (!field?.configurable || !("value" in field)) return undefined;
    const diverted = new DivertedState(field.value, object, isDoomed, revive);
    Object.defineProperty(object, "state", { get: diverted.#get, set: (value: unknown) => diverted.#set(value) });
    // The state can be encoded now, which it may not be when doomed code first asks for it.
    diverted.#refreshCopy();
    return diverted;
  }

  /** False once the user's code has deleted the property. */
  get isInPlace(): boolean {
    return Object.getOwnPropertyDescriptor(this.object, "state")?.get === this.#get;
  }

  #set(value: unknown): void {
    if (!this.isDoomed()) this.value = value;
    else if (this.#copy) this.#copy.value = value;
  }

  #freshCopy(): { value: unknown } | undefined {
    if (this.#isCopyFresh) return this.#copy;
    this.#isCopyFresh = true;
    queueMicrotask(() => {
      this.#isCopyFresh = false;
    });
    this.#refreshCopy();
    return this.#copy;
  }

  #refreshCopy(): void {
    try {
      const source = encodeValue(this.value, "state");
      if (this.#copy && Buffer.compare(this.#copy.source, source) === 0) return;
      this.#copy = { value: decodeValue(source, this.revive), source: source.slice() };
    } catch {
      // Another call has left the state unfit to encode, and answers for that. The last copy has to do.
    }
  }
}
