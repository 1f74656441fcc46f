import { troupeError } from "../errors/errors";

/** What a shared value is on the wire and in stored data. The value itself is in a file that is named by the id. */
export interface SharedRef {
  readonly kind: "value";
  readonly id: string;
  /** The size of the file. */
  readonly bytes: number;
}

/** The owner's process id on the runtime's machine, or 0 for an owner on a cluster, and then random characters. */
export const VALUE_ID = /^\d{1,10}-[a-z\d]{16}$/;

/**
 * Who keeps a value for its reader. A call relies on the `owner`. A constructor may run again after the owner has gone,
 * so the `runtime` keeps the values in its arguments.
 */
export type KeptBy = "owner" | "runtime";

/** A call that may have to be sent again until it has settled. */
export interface UnsettledCall {
  whenSettled(cleanUp: () => void): void;
}

/** What Troupe itself can do with a `SharedValue`. That may be of another copy of the SDK, so the members keep their names. */
export interface SharedAccess {
  /** Puts off a release until the call has settled. Throws if the value is known to be gone. */
  holdFor(call: UnsettledCall): void;
  /** Brings the value to this node of a cluster. Gives nothing if `read` needs no such step. */
  fetch(keptBy: KeptBy): Promise<void> | undefined;
  /**
   * Gives this process's one decoded copy. `use` is any object that is the same for all the values of one call, which
   * then stay in memory together. `revive` makes the handles in the value.
   */
  read(keptBy: KeptBy, use: object, revive?: (ref: never) => unknown): unknown;
  /** A hash of the content, which is equal for equal values. */
  digest(): Promise<string>;
}

export const SHARED_ACCESS = Symbol.for("troupe.sharedValue");

export function accessTo(value: unknown): SharedAccess | undefined {
  return (value as { [SHARED_ACCESS]?: SharedAccess } | null | undefined)?.[SHARED_ACCESS];
}

/** The references of the objects that this process has decoded from shared values. */
export const refsOfDecoded = new WeakMap<object, SharedRef>();

/** The id of the process that has put a value, or 0 if that process is on a cluster. */
export function ownerPidOf(id: string): number {
  return parseInt(id, 10);
}

const ANY_CAUSE = "it was released, its owner has ended, or it belongs to another runtime";

export function valueGone(cause = ANY_CAUSE): Error {
  return troupeError(
    "VALUE_GONE",
    `A shared value is gone: ${cause}. It lasts until its release, or until the program, actor, job or pool worker ` +
      "that put it ends. Put it again, from an owner that lives for as long as it is needed.",
  );
}
