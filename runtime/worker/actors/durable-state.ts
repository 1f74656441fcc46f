import type { Clock } from "../../base/clock";
import { deferred, type Deferred } from "../../base/deferred";
import { messageOf } from "../../base/thrown";
import type { SocketAction } from "../../contracts/actors/socket-traffic";
import { troupeError } from "../../contracts/errors/errors";
import type { AlarmOptions } from "../../contracts/options/types";
import type { ReviveHandle } from "../../contracts/values/value-reader";
import { IncomingCall } from "../../rpc/incoming-call";
import { currentRun, type RunOwner } from "../../rpc/run";
import type { StateJournal } from "../../storage/state-journal";
import type { Snapshot, StateChange } from "../../storage/state-records";
import type { AlarmAttempts } from "./alarm-attempts";
import { type AlarmListener, Alarms } from "./alarms";
import { Outbox } from "./sockets/outbox";
import { StateProperty } from "./state-property";
import { Entries } from "./storage/entries";
import { seemsToLackState } from "./storage/forgotten-state";

/** An answer that must wait until the state that its call saw is on disk. If that fails, `frame` becomes an error. */
export interface HeldAnswer {
  readonly call: IncomingCall;
  frame: Uint8Array;
}

/** What a durable state needs from the store that it is part of. */
export interface Committer {
  readonly clock: Clock;
  readonly revive: ReviveHandle;
  readonly stored: Pick<StateJournal, "read" | "alarm" | "alarmsOf" | "entry" | "entries">;
  readonly attempts: AlarmAttempts;
  /** Takes the state into the next commit. */
  schedule(state: DurableState): void;
  /** Sends the answer after the next commit, or at once if no commit is scheduled. */
  hold(answer: HeldAnswer): void;
  /** Commits if answers have been held for a while. */
  commitIfOverdue(): void;
  /** Warns that the class seems to keep nothing, unless there are entries. */
  warnOfForgottenState(): void;
}

/**
 * Ties one instance's `state`, entries and alarms to what is stored for the instance.
 *
 * A caller gets its answer only once the changes of its call are on disk. If those changes cannot be encoded or
 * written, the state goes back to an earlier snapshot, and every call whose changes are lost in that way fails.
 *
 * A change takes three steps. When a call ends, the state is marked as dirty. `capture` then encodes the state into
 * `latest`. Last, the store writes `latest` if it differs from `saved`. The state is compared and not watched, because
 * a proxy would miss changes that are made through an alias. Changes to entries and alarms take the same three
 * steps, beside the state.
 *
 * The state is captured before the next call begins, so that a snapshot does not show the middle of that call.
 */
export class DurableState {
  readonly alarms: Alarms;
  /** Made on first use, since most instances have no sockets. */
  outbox: Outbox | undefined;
  readonly entries: Entries;
  /** The snapshot that is on disk. */
  saved: Snapshot | undefined;
  /** Whether the changes with which the instance ended could not be encoded or written. */
  hasLostLastChanges = false;
  /** Gives the calls in progress, whose changes a revert takes away too. The instance sets this. */
  runningCalls = (): IncomingCall[] => [];
  /** The instance, which sets this. */
  owner: RunOwner | undefined;

  /** The latest snapshot that could be encoded. It is the same object as `saved` if nothing has changed. */
  #latest: Snapshot | undefined;
  /**
   * What a failed write goes back to: the last snapshot that this instance saved, or else the snapshot of its start.
   */
  #fallback: Snapshot | undefined;
  /** Set once the user's constructor has returned. */
  #property: StateProperty<AlarmListener> | undefined;
  /** Changes are stored only while the instance is live, which is from `begin` to `end`. */
  #phase: "starting" | "live" | "ended" = "starting";
  #isDirty = false;
  /** The answers of the calls that have ended since `latest` was captured. */
  #uncaptured: HeldAnswer[] = [];
  /** The calls that were in progress during a revert, each with the error that it must end with. */
  readonly #reverted = new Map<IncomingCall, unknown>();
  /** Set while `save` waits for the next commit. */
  #saving: Deferred<void> | undefined;

  constructor(
    readonly key: string,
    private readonly committer: Committer,
  ) {
    this.alarms = new Alarms(key, committer.stored, committer.attempts);
    this.entries = new Entries(key, committer.stored);
  }

  get revive(): ReviveHandle {
    return this.committer.revive;
  }

  get hasEnded(): boolean {
    return this.#phase === "ended";
  }

  /** Reads what is stored. This is apart from construction, because a predecessor may go on writing until the start. */
  load(): this {
    this.saved = this.committer.stored.read(this.key);
    this.#latest = this.saved;
    return this;
  }

  /** Puts the stored state into a newly constructed object. */
  restore(object: AlarmListener): void {
    this.#property = new StateProperty(object, this.revive);
    if (this.saved) this.#property.restore(this.saved);
  }

  /** Call this when the instance has started. What the start left in `state` is the first thing to store. */
  begin(): void {
    // The instance may have been killed while its `onStart` was running.
    if (this.#phase === "ended" || !this.#property) return;
    if (seemsToLackState(this.#property.object) && !this.entries.hasUncaptured) this.committer.warnOfForgottenState();
    this.#latest = this.#property.snapshot(this.#latest);
    this.#fallback = this.#latest;
    this.alarms.captureStart();
    this.outbox?.capture();
    this.entries.captureStart();
    this.#phase = "live";
    this.committer.schedule(this);
  }

  /**
   * Leaves the last changes to the next commit, which many members may share, and stores none from then on. With `save`,
   * this looks for changes even if no call has made any.
   */
  end({ save }: { save: boolean }): void {
    if (save) this.#markDirty();
    this.#phase = "ended";
    this.capture();
    this.outbox?.revertUncaptured();
    if (this.outbox?.captured.length) this.committer.schedule(this);
    this.committer.commitIfOverdue();
  }

  /** Stores nothing that has not been captured by now. Gives the calls that have ended and so lose their changes. */
  dropUncaptured(): IncomingCall[] {
    this.#isDirty = false;
    this.#phase = "ended";
    return this.#uncaptured.splice(0).map(({ call }) => call);
  }

  beforeCall(): void {
    this.capture();
    this.committer.commitIfOverdue();
  }

  /** Takes over the answer of a call that has ended, and has it sent when that is safe. */
  afterCall(call: IncomingCall, frame: Uint8Array, isReadOnly: boolean): void {
    const answer = { call, frame };
    if (this.#reverted.has(call)) {
      if (!isReadOnly) answer.frame = call.errorFrame(this.#reverted.get(call));
      this.#reverted.delete(call);
    }
    if (!isReadOnly || this.alarms.hasUncaptured || this.entries.hasUncaptured) this.#markDirty();
    else if (this.outbox?.hasUncaptured) this.committer.schedule(this);
    if (this.#isDirty) this.#uncaptured.push(answer);
    this.committer.hold(answer);
  }

  /**
   * Brings `latest` up to date. A state that cannot be encoded is reverted, and the calls that made it fail with the
   * error that this gives.
   */
  capture(): Error | undefined {
    if (!this.#isDirty) return undefined;
    this.#isDirty = false;
    try {
      this.#takeSnapshot();
    } catch (cause) {
      const message = `The actor's state could not be saved, so its latest changes were undone: ${messageOf(cause)}`;
      const error = troupeError("NOT_SENDABLE", message);
      for (const answer of this.#uncaptured) answer.frame = answer.call.errorFrame(error);
      console.error(this.key ? `Member "${this.key}": ${message}` : message);
      this.#revertTo(this.#latest, error);
      return error;
    } finally {
      this.#uncaptured = [];
    }
    return undefined;
  }

  /** Carries out the user's `save()`: captures what the instance has now, and waits for the next commit. */
  async save(): Promise<void> {
    // The stored state is put back right after the constructor. To capture any sooner would store the defaults over it.
    if (!this.#property) await Promise.resolve();
    if (!this.#property) throw troupeError("ACTOR_ENDED", "Nothing was saved, since the actor's constructor threw.");
    const call = this.#currentCall();
    // Some of this call's changes have been undone already, so to resolve would say that they are stored.
    if (call instanceof IncomingCall && this.#reverted.has(call)) throw this.#reverted.get(call);
    if (this.#phase === "starting") this.#takeSnapshot();
    this.#markDirty();
    const error = this.capture();
    if (error) {
      // A call counts as running only once it has returned its promise, so the revert may have missed this one.
      if (call instanceof IncomingCall) this.#reverted.set(call, error);
      throw error;
    }
    this.committer.schedule(this);
    this.#saving ??= deferred();
    await this.#saving.promise;
  }

  /** Holds an action for the sockets until the changes that have been made so far are on disk. */
  send(action: SocketAction): void {
    // The code of an instance that has ended may run on, but the next run or the next member has its sockets.
    if (this.#phase === "ended") return;
    this.outbox ??= new Outbox(this.key, this.committer.clock);
    this.outbox.add(action);
    if (this.#phase === "live" && action.kind !== "running") this.committer.schedule(this);
  }

  /**
   * Lets the coming commit send what is in the outbox, unless that would store the middle of a call. A stream may be
   * endless, so it holds nothing back.
   */
  releaseOutbox(): void {
    const { outbox } = this;
    if (!outbox?.hasUncaptured || this.#isDirty || this.#phase !== "live") return;
    if (this.runningCalls().every(({ isStreaming }) => isStreaming)) this.#isDirty = true;
    else if (this.#hasUncapturedChanges()) outbox.noteWaiting();
    else outbox.capture();
  }

  /** What has been captured and is not yet on disk. */
  changes(): StateChange[] {
    const changes = this.entries.changes().concat(this.alarms.changes());
    const snapshot = this.#latest;
    if (snapshot && snapshot !== this.saved) changes.push({ kind: "state", key: this.key, snapshot });
    return changes;
  }

  /** Call this when `changes` have been written. */
  noteSaved(): void {
    this.saved = this.#latest;
    this.#fallback = this.#latest;
    this.alarms.noteSaved();
    this.entries.noteSaved();
    this.#saving?.resolve();
    this.#saving = undefined;
  }

  /** Call this when `changes` could not be written. The calls in progress will end with `error`. */
  revertUnsaved(error: unknown): void {
    this.#saving?.reject(error);
    this.#saving = undefined;
    this.outbox?.revertCaptured();
    // What a start has done is never undone, since nothing would do it again. The next commit tries to store it.
    if (this.#phase === "starting") return;
    this.alarms.revertCaptured();
    this.entries.revertCaptured();
    this.#revertTo(this.#fallback, error);
  }

  /** Without a time, this cancels the alarm. */
  setAlarm(name: string, at: Date | number | undefined, options?: AlarmOptions): void {
    this.alarms.set(name, at, options, this.#property?.object);
    this.noteChange();
  }

  /** Call this when an entry or an alarm has been changed. */
  noteChange(): void {
    // Inside a call, the change is stored with the state at the call's end. Anywhere else nothing would store it.
    if (!this.#currentCall()) this.#markDirty();
  }

  /** The call or hook of this instance whose code is running, unless that has ended. */
  #currentCall(): object | undefined {
    const run = currentRun();
    return run?.isActive && run.owner === this.owner ? run.source : undefined;
  }

  #takeSnapshot(): void {
    this.#latest = this.#property?.snapshot(this.#latest);
    this.alarms.capture();
    this.entries.capture();
    this.outbox?.capture();
  }

  #revertTo(snapshot: Snapshot | undefined, error: unknown): void {
    if (!snapshot || !this.#property) return;
    this.hasLostLastChanges = this.#phase === "ended";
    for (const call of this.runningCalls()) this.#reverted.set(call, error);
    this.#latest = snapshot;
    this.#property.revertTo(snapshot);
    this.alarms.revertUncaptured();
    this.entries.revertUncaptured();
    this.outbox?.revertUncaptured();
  }

  #hasUncapturedChanges(): boolean {
    if (this.alarms.hasUncaptured || this.entries.hasUncaptured) return true;
    try {
      return this.#property?.snapshot(this.#latest) !== this.#latest;
    } catch {
      // A state that cannot be encoded now has changed. The call may yet mend it, or else fails at its end.
      return true;
    }
  }

  #markDirty(): void {
    if (this.#phase !== "live" || this.#isDirty) return;
    this.#isDirty = true;
    this.committer.schedule(this);
  }
}
