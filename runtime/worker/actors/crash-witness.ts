// An uncaught error and `process.exit` both end a process in the async context of the code that is to blame. So a
// process that is about to end can often tell which call that was. So can one in which an uncaught error ends only an instance.
import { describeThrown } from "../../contracts/errors/stack";
import { IncomingCall } from "../../rpc/incoming-call";
import { processHome } from "../../rpc/process-role";
import { currentRun, type RunOwner } from "../../rpc/run";

export interface WitnessedCrash {
  /** The call whose code is to blame, if that is known. It may have finished before. */
  readonly call: IncomingCall | undefined;
  /**
   * Whether the cause is known not to lie with any other call. A call from this very process may have been made by an
   * alarm, and what a finished `onStart` has left running may have been given its work by one.
   */
  readonly isSoleCause: boolean;
  /** Continues a sentence. */
  readonly message: string;
  readonly thrown?: unknown;
}

interface Uncaught {
  readonly error: unknown;
  readonly origin: string;
}

const listeners = new Set<(crash: WitnessedCrash) => void>();
const wakingCalls = new WeakMap<RunOwner, IncomingCall>();
let uncaught: Uncaught | undefined;

/** Calls `listener` as the process ends, unless a signal ends it. Gives the function that stops this. */
export function onCrash(listener: (crash: WitnessedCrash) => void): () => void {
  // Shared actors may be too many for each to have a listener of its own on the process.
  if (!process.listeners("exit").includes(announce)) {
    process.on("exit", announce);
    process.on("uncaughtExceptionMonitor", noteUncaught);
  }
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** Has a crash in a member's constructor or hooks blamed on the call that woke the member. */
export function noteWakingCall(member: RunOwner, call: IncomingCall): void {
  wakingCalls.set(member, call);
}

/** For an error that ends only the instance whose code is running. Call this in the async context of the error. */
export function witnessFailure(failure: Uncaught): WitnessedCrash {
  return witness(`it failed with ${describeUncaught(failure)}`, failure.error);
}

function noteUncaught(error: unknown, origin: string): void {
  uncaught = { error, origin };
  // This runs only if a listener has kept the process alive.
  setImmediate(() => {
    uncaught = undefined;
  });
}

function announce(exitCode: number): void {
  const crash = uncaught
    ? witness(`it crashed its process with ${describeUncaught(uncaught)}`, uncaught.error)
    : witness(`it ended its process with process.exit(${exitCode})`, undefined);
  for (const listener of listeners) listener(crash);
}

function witness(message: string, thrown: unknown): WitnessedCrash {
  const run = currentRun();
  const call = run?.source instanceof IncomingCall ? run.source : run?.owner && wakingCalls.get(run.owner);
  const isSoleCause = call ? call.headers?.pid !== process.pid : run?.isActive === true;
  return { call, isSoleCause, message, thrown };
}

function describeUncaught({ error, origin }: Uncaught): string {
  const what = origin === "unhandledRejection" ? "an unhandled rejection" : "an uncaught exception";
  return `${what}, ${describeThrown(error, processHome()?.root ?? "")}`;
}
