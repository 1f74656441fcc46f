import { userTimers } from "../base/user-timers";
import { troupeError } from "../contracts/errors/errors";
import { FAMILY_ADDRESS } from "../contracts/system-methods";
import type { Call } from "./call";
import type { IncomingCall } from "./incoming-call";
import type { Lifetime } from "./lifetime";
import { isSupervised } from "./process-role";
import { currentRun, Run, type RunOwner, runStorage } from "./run";
import { WatchedPromise } from "./watched-promise";

// Everything that is done to a call on its way out of the caller, and on its way into user code. To carry something new
// along with calls, declare it in `CallHeaders`, add it in `onOutgoingCall`, and read it in `onIncomingCall`.
//
// Hooks run for every call, so a hook must allocate nothing for a call that it does not concern.

/** Sees a call before its arguments are encoded. A hook refuses the call by throwing. */
export type OutgoingHook = (call: Call) => void;

/**
 * Runs the outgoing hooks, once for each call, however often the call is then sent. `admit` is the caller's own hook,
 * such as a handle's limit on pending calls. It comes last, so that it counts no call which another hook refuses.
 */
export function onOutgoingCall(call: Call, admit: OutgoingHook | undefined): void {
  call.lifetime?.addCall(call);
  addGroup(call);
  addCallerPid(call);
  cancelOnAbort(call);
  cancelOnTimeout(call);
  admit?.(call);
}

/**
 * Makes the promise that the caller gets, and ties the call to the current run: when the run awaits the promise, the
 * call joins the search for deadlocks. The call also gets the lifetime of the run's instance. This stands apart from the
 * other hooks because it chooses the promise's class.
 */
export function promiseTiedToRun(call: Call): Promise<unknown> {
  const executor: Call["deliverTo"] = (resolve, reject) => call.deliverTo(resolve, reject);
  const run = currentRun();
  const lifetime = run?.owner?.lifetime;
  if (lifetime) {
    call.lifetime = lifetime;
    return new WatchedPromise(executor).watch(() => awaitWithin(lifetime, run, call));
  }
  if (!run?.isActive) return new Promise(executor);
  return new WatchedPromise(executor).watch(() => run.waitFor(call));
}

/** What an incoming call is addressed to, such as an actor. */
export interface CallReceiver {
  /** The name of a call in messages, as in `Chat(room-7).post`. */
  labelOf(call: IncomingCall): string;
  readonly owner?: RunOwner | undefined;
}

/**
 * Runs the incoming hook, just before user code gets the call. It gives the run in which the call is to execute, and
 * through which that code and the calls that it makes find the call's context. Gives nothing if runs are not tracked.
 */
export function onIncomingCall(call: IncomingCall, receiver: CallReceiver): Run | undefined {
  if (!runStorage()) return undefined;
  return new Run(receiver, call, receiver.owner);
}

/** A call may outlast the instance that made it, but as a rule only while nobody waits for it. */
function awaitWithin(lifetime: Lifetime, run: Run, call: Call): void {
  call.isAwaited = true;
  if (!lifetime.hasEnded) run.waitFor(call);
  else if (lifetime.hasCall(call) && !call.outlastsStop) call.cancel(lifetime.error);
}

function addGroup(call: Call): void {
  const group = call.options?.group;
  if (group !== undefined) call.addHeaders({ group });
}

/** A family that is stopping still serves its own members, and recognises their calls by the process id. */
function addCallerPid(call: Call): void {
  if (call.address !== FAMILY_ADDRESS || !isSupervised()) return;
  // The `group` key is written even if it is not set, which keeps the frame identical to that of the first release.
  call.addHeaders({ group: call.context.headers?.group, pid: process.pid });
}

function cancelOnAbort(call: Call): void {
  const { signal } = call.context;
  if (signal) followSignal(call, signal);
}

function cancelOnTimeout(call: Call): void {
  const timeoutS = call.options?.timeoutS;
  if (timeoutS !== undefined) limitTime(call, timeoutS);
}

// The functions below make closures, and are kept out of the hooks so that other calls do not pay for their scopes.

/** One listener serves all the calls of a signal, since adding a listener takes time in proportion to their number. */
const callsOfSignal = new WeakMap<AbortSignal, Set<Call>>();

function followSignal(call: Call, signal: AbortSignal): void {
  signal.throwIfAborted();
  const calls = callsOfSignal.get(signal) ?? listenTo(signal);
  calls.add(call);
  call.whenSettled(() => calls.delete(call));
}

function listenTo(signal: AbortSignal): Set<Call> {
  const calls = new Set<Call>();
  callsOfSignal.set(signal, calls);
  signal.addEventListener("abort", () => calls.forEach((call) => call.cancel(signal.reason)), { once: true });
  return calls;
}

function limitTime(call: Call, timeoutS: number): void {
  const message = `${call.method}() did not finish within ${timeoutS} s. It may still be running.`;
  const startTimer = (): void => {
    // A call that is sent again gets no more time.
    call.startTimeout = undefined;
    // The user's own limit follows a test's fake timers.
    const { setTimeout, clearTimeout } = userTimers();
    const timer = setTimeout(() => call.cancel(troupeError("CALL_TIMEOUT", message)), timeoutS * 1000);
    call.whenSettled(() => clearTimeout(timer));
  };
  if (call.route.timesFromSending) call.startTimeout = startTimer;
  else startTimer();
}
