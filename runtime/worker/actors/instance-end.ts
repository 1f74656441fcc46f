// The last steps of an instance that shares its process.
import { setImmediate as nextTurn } from "node:timers/promises";
import { settlesWithin } from "../../base/deferred";
import type { Ending, Lifetime } from "../../rpc/lifetime";
import { Run, type RunOwner } from "../../rpc/run";
import { fallAsleep } from "./leftovers";

/**
 * How long an instance that is stopping waits for rows that are on their way to it. A busy disk can hold them up
 * for seconds, but the state must still be saved within the 5 s that a stop of the runtime allows.
 */
const HANDOVER_GRACE_MS = 4000;

/** Rows that `next()` has already removed from their batcher must reach the state before that is saved. */
export async function receiveLastRows(owner: RunOwner, lifetime: Lifetime, handedOver: Promise<void>): Promise<void> {
  runAsOwnCode(owner, lifetime, () => lifetime.awake.end());
  if (!(await settlesWithin(handedOver, HANDOVER_GRACE_MS))) {
    const advice = "Use take() and finish() where no row may be lost.";
    console.error(`${lifetime.label}: a batcher did not answer next() in time, so that batch may be lost. ${advice}`);
  }
  await nextTurn();
}

export function endLifetime(owner: RunOwner, lifetime: Lifetime, ending: Ending | "asleep"): void {
  runAsOwnCode(owner, lifetime, () => (ending === "asleep" ? fallAsleep(lifetime) : lifetime.end(ending)));
}

/** For an action that aborts signals, whose listeners are the instance's own code. */
function runAsOwnCode(owner: RunOwner, lifetime: Lifetime, action: () => void): void {
  new Run(lifetime.label, lifetime, owner).enter(action);
}
