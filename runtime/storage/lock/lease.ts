import type { Clock } from "../../base/clock";
import { isOutOfDescriptors } from "../../base/system-errors";
import { messageOf } from "../../base/thrown";
import { troupeError } from "../../contracts/errors/errors";
import type { Holder, LockFolder } from "./lock-folder";

/** How long a process may rely on having seen that its runtime holds the lock. */
export const LEASE_MS = 1000;

/** What a look at the lock has shown, short of a successor. */
export type LockState =
  | { readonly kind: "held" }
  /** The lock was deleted or moved, and nobody has made another. */
  | { readonly kind: "missing" }
  | { readonly kind: "unreadable"; readonly cause: unknown };

/**
 * A process's leave to write to the state folder. The runtime has one, and so has each of its workers and job runners,
 * because any of them may be frozen or go on without the others.
 *
 * A lease lasts for `LEASE_MS` from a look at the lock, and a runtime that takes over from one that may be alive waits for
 * longer than that before it reads anything. So a write that ends within a lease is seen by the successor. A writer
 * confirms its lease before the write, to do no harm, and after it, to acknowledge nothing that came too late.
 */
export class Lease {
  #renewedAtMs = -Infinity;
  #renewedAtEpochMs = -Infinity;

  /** The claim has no `id` if its file could not be read. `onLost` ends the process. */
  constructor(
    private readonly folder: LockFolder,
    private readonly claim: { readonly number: number; readonly id: string | undefined },
    private readonly clock: Clock,
    private readonly onLost: (successor: Holder | undefined) => never,
  ) {}

  /** Renews the lease if it has run out. */
  check(): LockState {
    // The monotonic clock may stand still while the machine sleeps, and the other one may be set back.
    const ageMs = Math.max(
      this.clock.monotonicMs() - this.#renewedAtMs,
      Math.abs(this.clock.epochMs() - this.#renewedAtEpochMs),
    );
    return ageMs < LEASE_MS ? HELD : this.renew();
  }

  /** Looks at the lock now. */
  renew(): LockState {
    const startMs = this.clock.monotonicMs();
    const startEpochMs = this.clock.epochMs();
    const state = this.#look();
    if (state.kind === "lost") return this.onLost(state.successor);
    this.#renewedAtMs = state.kind === "held" ? startMs : -Infinity;
    this.#renewedAtEpochMs = startEpochMs;
    return state;
  }

  #look(): LockState | { readonly kind: "lost"; readonly successor: Holder | undefined } {
    const { number, id } = this.claim;
    try {
      const latest = this.folder.latest();
      if (!latest) return { kind: "missing" };
      // A new lock in place of a deleted one counts from 1 again, so the number alone proves nothing.
      const hasOtherId = id !== undefined && latest.holder !== undefined && latest.holder.id !== id;
      if (latest.number !== number || hasOtherId) return { kind: "lost", successor: latest.holder };
      // A file that is merely damaged is mended by the next heartbeat.
      return latest.text === undefined ? { kind: "missing" } : HELD;
    } catch (cause) {
      // A process that has run out of descriptors can still write to the journals that it has open.
      const hasNoDescriptor = isOutOfDescriptors(cause);
      return hasNoDescriptor && this.folder.has(number) ? HELD : { kind: "unreadable", cause };
    }
  }
}

const HELD: LockState = { kind: "held" };

/** A user's program, a job that is run by hand and a process on a cluster's node have no lease, and need none. */
let leaseOfProcess: Lease | undefined;

export function setLeaseOfProcess(lease: Lease | undefined): void {
  leaseOfProcess = lease;
}

/** Ends this process if another runtime has taken the state folder over. Most calls only read the clocks. */
export function checkLease(): LockState {
  return leaseOfProcess?.check() ?? HELD;
}

/** Like `checkLease`, and also throws unless this process is sure that it may write. */
export function confirmLease(): void {
  const state = checkLease();
  if (state.kind === "held") return;
  const problem = state.kind === "missing" ? "was deleted or moved" : `cannot be read (${messageOf(state.cause)})`;
  const message = `Troupe may not write to the state folder, because its lock ${problem}. Check the disk and try again.`;
  throw troupeError("STORAGE_FAILED", message);
}
