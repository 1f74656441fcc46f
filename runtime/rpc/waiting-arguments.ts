import { decodeValue, type ReviveHandle } from "../contracts/values/value-reader";
import { callMemory, type Reservation } from "./call-memory";

/**
 * The large arguments of an incoming call that has not started. Until they are released, they count towards the
 * process's bound on the memory of calls, and past that bound they lie on disk.
 *
 * A busy callee cannot bound its mailbox by reading no further, since the call that frees it may be the last to come.
 */
export class WaitingArguments {
  readonly #reservation: Reservation;

  /**
   * Throws if there is no room. `revived` has the handles and shared values among the arguments, in the order of their
   * decoding. Those stay in memory, because a shared value may be released while the call waits.
   */
  constructor(
    method: string,
    encoded: Uint8Array,
    private readonly revived: unknown[],
  ) {
    this.#reservation = callMemory.reserve(encoded, method);
  }

  get isOnDisk(): boolean {
    return this.#reservation.spilled !== undefined;
  }

  /** Gives nothing if the arguments have stayed in memory. */
  readFromDisk(): unknown[] | undefined {
    const { spilled } = this.#reservation;
    if (!spilled) return undefined;
    const revived = this.revived.values();
    return decodeValue(spilled.read(), () => revived.next().value) as unknown[];
  }

  release(): void {
    this.#reservation.release();
  }
}

/** Gives a function that does what `revive` does, and adds each result to `revived`. */
export function recordingInto(revived: unknown[], revive: ReviveHandle | undefined): ReviveHandle {
  return (ref) => {
    const value = revive ? revive(ref) : ref;
    revived.push(value);
    return value;
  };
}
