import { troupeError } from "../../contracts/errors/errors";
import { processContext } from "../../rpc/process-context";
import type { RunOwner } from "../../rpc/run";

/** What an actor can know of itself. */
export interface ActorContext {
  /** Its name, or its family's. */
  readonly name: string | undefined;
  readonly namespace: string;
  /** Which member of its family it is. */
  readonly key: string | undefined;
  /** Whether it has been constructed before: it crashed, was reloaded, or outlasted its runtime. */
  readonly isRestart: boolean;
  /** Its restarts after a crash, since the runtime started. */
  readonly restarts: number;
  /**
   * Has `onAlarm(name)` called at a time, given as a date or in epoch milliseconds. It replaces an alarm of that name.
   * Alarms are stored with the state, so only durable actors have them.
   */
  setAlarm(name: string, at: Date | number): void;
  getAlarm(name: string): Date | undefined;
  cancelAlarm(name: string): void;
}

/**
 * The actor whose constructor, hook or method is running.
 *
 * @example
 * currentActor().setAlarm("expire", Date.now() + 60_000);
 */
export function currentActor(): ActorContext {
  return owner("currentActor").context;
}

/**
 * Ends the current actor for good. Calls in progress finish and `onStop` runs; this call and later ones reject.
 *
 * @example
 * if (this.state.left === 0) exitActor();
 */
export function exitActor(): never {
  return owner("exitActor").exit();
}

/**
 * The call that is being served, in an actor, a replica or a parallel function. Its signal aborts when the caller
 * cancels, times out or goes away.
 *
 * @example
 * await fetch(url, { signal: currentCall().signal });
 */
export function currentCall(): { readonly signal: AbortSignal } {
  const run = processContext.runs?.getStore();
  if (run) return { signal: run.source.signal };
  throw troupeError("NO_CONTEXT", "currentCall() works only inside an actor's method or a parallel function.");
}

function owner(caller: string): RunOwner {
  const found = processContext.runs?.getStore()?.owner;
  if (found) return found;
  throw troupeError(
    "NO_CONTEXT",
    `${caller}() works only inside an actor: in its constructor, its hooks or its methods.`,
  );
}
