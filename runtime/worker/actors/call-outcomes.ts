import { IncomingCall } from "../../rpc/incoming-call";
import { currentRun, type RunOwner, trackRuns } from "../../rpc/run";
import type { Mailbox } from "./mailbox";

/** An answer that must wait until the state that its call saw is on disk. If that fails, `frame` becomes an error. */
export interface HeldAnswer {
  readonly call: IncomingCall;
  frame: Uint8Array;
}

/** The instance whose calls these are. */
export interface CallOwner extends RunOwner {
  readonly mailbox: Pick<Mailbox, "running" | "hasRun" | "isOneAtATime">;
  isReadOnly(call: IncomingCall): boolean;
}

/** Why a call is doomed. */
export interface Doom {
  readonly error: unknown;
}

/**
 * Knows which calls of a durable instance lose their changes in a revert, and makes those calls fail.
 *
 * A call that is running during a revert is doomed. It has lost the first part of its changes and cannot be stopped, so
 * the rest must not be stored. Its code is known by its async context, which keeps it apart from the calls that begin
 * later, however long it runs. The doom ends with the call: an interval or a queue that the call has started keeps the
 * call's context, and may do the work of every later call.
 */
export class CallOutcomes {
  /** The answers of the calls that have ended since the last capture. */
  readonly #uncaptured: HeldAnswer[] = [];
  // These are made on first use, since few instances ever need them.
  #doomed: WeakMap<object, Doom> | undefined;
  /** The `readOnly` calls that have changed entries or alarms, sent messages or called `save()`. */
  #readOnlyWriters: WeakSet<IncomingCall> | undefined;
  /** A doomed call that is running without a run. That can only be where one call runs at a time. */
  #untracked: IncomingCall | undefined;

  constructor(readonly owner: CallOwner) {}

  /** Set if the code that is running now belongs to a doomed call. */
  currentDoom(): Doom | undefined {
    if (!this.#doomed) return undefined;
    const run = currentRun();
    if (run) return run.isActive ? this.#doomed.get(run.source) : undefined;
    return this.#untracked && this.#doomed.get(this.#untracked);
  }

  /** Notes that the running code changes something. Gives its call or hook, unless that has ended. */
  noteWrite(): object | undefined {
    const run = currentRun();
    if (!run?.isActive || run.owner !== this.owner) return undefined;
    const { source } = run;
    if (source instanceof IncomingCall && this.owner.isReadOnly(source)) {
      this.#readOnlyWriters ??= new WeakSet();
      this.#readOnlyWriters.add(source);
    }
    return source;
  }

  /** The running calls that may have changes to lose. */
  runningWriters(): IncomingCall[] {
    return this.owner.mailbox.running.filter((call) => {
      if (this.#doomed?.has(call)) return false;
      return !this.owner.isReadOnly(call) || this.#readOnlyWriters?.has(call);
    });
  }

  doom(call: IncomingCall, error: unknown): void {
    this.#doomed ??= new WeakMap();
    this.#doomed.set(call, { error });
    if (this.owner.mailbox.hasRun(call)) return;
    this.#untracked = call;
    // All code without a run now counts as this call's, so `onStop` needs one.
    trackRuns();
  }

  /** Gives the answer of a call that has ended, which is an error if the call was doomed. */
  answerOf(call: IncomingCall, frame: Uint8Array): HeldAnswer {
    const doom = this.#doomed?.get(call);
    if (!doom) return { call, frame };
    if (this.#untracked === call) this.#untracked = undefined;
    return { call, frame: call.errorFrame(doom.error) };
  }

  /** Notes an answer whose call has changes that wait for the next capture. */
  addUncaptured(answer: HeldAnswer): void {
    this.#uncaptured.push(answer);
  }

  noteCaptured(): void {
    this.#uncaptured.length = 0;
  }

  takeUncaptured(): HeldAnswer[] {
    return this.#uncaptured.splice(0);
  }
}
