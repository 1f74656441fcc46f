import type { ActorContext } from "../../contracts/actors/context";
import { troupeError } from "../../contracts/errors/errors";
import { currentRun, type RunOwner } from "../../rpc/run";

/**
 * The actor whose constructor, hook or method is running.
 *
 * @example
 * currentActor().setAlarm("expire", Date.now() + 60_000);
 */
export function currentActor(): ActorContext {
  return currentOwner("currentActor").context;
}

/**
 * Ends the current actor for good. Calls in progress finish and `onStop` runs; this call and later calls reject.
 *
 * @example
 * if (this.state.left === 0) exitActor();
 */
export function exitActor(): never {
  return currentOwner("exitActor").exit();
}

/**
 * The call that is being served, in an actor, a replica or a parallel function. Its signal aborts when the caller
 * cancels, times out or goes away, and when the shared actor or member that serves the call ends.
 *
 * @example
 * await fetch(url, { signal: currentCall().signal });
 */
export function currentCall(): { readonly signal: AbortSignal } {
  const run = currentRun();
  if (!run) {
    throw troupeError("NO_CONTEXT", "currentCall() works only inside an actor's method or a parallel function.");
  }
  run.owner?.lifetime?.abortAtEnd(run.source);
  return { signal: run.source.signal };
}

function currentOwner(functionName: string): RunOwner {
  const owner = currentRun()?.owner;
  if (owner) return owner;
  throw troupeError(
    "NO_CONTEXT",
    `${functionName}() works only inside an actor: in its constructor, its hooks or its methods.`,
  );
}
