import type { Clock } from "../../base/clock";
import { messageOf } from "../../base/thrown";
import type { SocketAction } from "../../contracts/actors/socket-traffic";
import { troupeError } from "../../contracts/errors/errors";
import type { AlarmOptions } from "../../contracts/options/types";
import { decodeValue, type ReviveHandle } from "../../contracts/values/value-reader";
import { encodeValue } from "../../contracts/values/value-writer";
import type { IncomingCall } from "../../rpc/incoming-call";
import { currentRun } from "../../rpc/run";
import type { StateJournal } from "../../storage/state-journal";
import type { Snapshot, StateChange } from "../../storage/state-records";
import type { AlarmAttempts } from "./alarm-attempts";
import { type AlarmListener, Alarms } from "./alarms";
import { Outbox } from "./sockets/outbox";
import { shapeOf, type StateShape, withInitialState } from "./state-defaults";

/** An answer that must wait until the state that its call saw is on disk. If that fails, `frame` becomes an error. */
export interface HeldAnswer {
  readonly call: IncomingCall;
  frame: Uint8Array;
}

/** What a durable state needs from the store that it is part of. */
export interface Committer {
  readonly clock: Clock;
  readonly revive: ReviveHandle;
  readonly stored: Pick<StateJournal, "read" | "alarm" | "alarmsOf">;
  readonly attempts: AlarmAttempts;
  /** Takes the state into the next commit. */
  schedule(state: DurableState): void;
  /** Sends the answer after the next commit, or at once if no commit is scheduled. */
  hold(answer: HeldAnswer): void;
  /** Commits if answers have been held for a while. */
  commitIfOverdue(): void;
}

interface DurableObject extends AlarmListener {
  state?: unknown;
}

/**
 * Ties one instance's `state` and alarms to what is stored for the instance.
 *
 * A caller gets its answer only once the changes of its call are on disk. If those changes cannot be encoded or
 * written, the state goes back to an earlier snapshot, and every call whose changes are lost in that way fails.
 *
 * A change takes three steps. When a call ends, the state is marked as dirty. `capture` then encodes the state into
 * `latest`. Last, the store writes `latest` if it differs from `saved`. The state is compared and not watched, because
 * a proxy would miss changes that are made through an alias. Changes to alarms take the same three steps, beside the state.
 *
 * The state is captured before the next call begins, so that a snapshot does not show the middle of that call.
 */
export class DurableState {
  readonly alarms: Alarms;
  /** Made on first use, since most instances have no sockets. */
  outbox: Outbox | undefined;
  /** The snapshot that is on disk. */
  saved: Snapshot | undefined;
  /** Whether the changes with which the instance ended could not be encoded or written. */
  hasLostLastChanges = false;
  /** Gives the calls in progress, whose changes a revert takes away too. The instance sets this. */
  runningCalls = (): IncomingCall[] => [];

  /** The latest snapshot that could be encoded. It is the same object as `saved` if nothing has changed. */
  #latest: Snapshot | undefined;
  /**
   * What a failed write goes back to: the last snapshot that this instance saved, or else the snapshot of its start.
   */
  #fallback: Snapshot | undefined;
  #object: DurableObject | undefined;
  /** The shape of the state that the constructor made, as JSON. */
  #shape = "null";
  /** Changes are stored only while the instance is live, which is from `begin` to `end`. */
  #phase: "starting" | "live" | "ended" = "starting";
  #isDirty = false;
  /** The answers of the calls that have ended since `latest` was captured. */
  #uncaptured: HeldAnswer[] = [];
  /** The calls that were in progress during a revert, each with the error that it must end with. */
  readonly #reverted = new Map<IncomingCall, unknown>();

  constructor(
    readonly key: string,
    private readonly committer: Committer,
  ) {
    this.alarms = new Alarms(key, committer.stored, committer.attempts);
  }

  /** Reads what is stored. This is apart from construction, because a predecessor may go on writing until the start. */
  load(): this {
    this.saved = this.committer.stored.read(this.key);
    this.#latest = this.saved;
    return this;
  }

  /** Puts the stored state into a newly constructed object. */
  restore(object: DurableObject): void {
    this.#object = object;
    this.#shape = JSON.stringify(shapeOf(object.state));
    if (!this.saved) return;
    const stored = decodeValue(this.saved.state, this.committer.revive);
    object.state = withInitialState(stored, object.state, JSON.parse(this.saved.shape) as StateShape);
  }

  /** Call this when the instance has started. What the start left in `state` is the first thing to store. */
  begin(): void {
    if (!this.#object || !("state" in this.#object)) {
      const message = 'it is durable but has no "state" property. Give the class one, as in: state = { total: 0 }';
      throw troupeError("INVALID_TARGET", message);
    }
    // The instance may have been killed while its `onStart` was running.
    if (this.#phase === "ended") return;
    this.#latest = this.#encode();
    this.#fallback = this.#latest;
    this.alarms.captureStart();
    this.outbox?.capture();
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
    if (!isReadOnly || this.alarms.hasUncaptured) this.#markDirty();
    else if (this.outbox?.hasUncaptured) this.committer.schedule(this);
    if (this.#isDirty) this.#uncaptured.push(answer);
    this.committer.hold(answer);
  }

  /** Brings `latest` up to date. A state that cannot be encoded is reverted, and the calls that made it fail. */
  capture(): void {
    if (!this.#isDirty) return;
    this.#isDirty = false;
    try {
      this.#latest = this.#encode();
      this.alarms.capture();
      this.outbox?.capture();
    } catch (cause) {
      const message = `The actor's state could not be saved, so its latest changes were undone: ${messageOf(cause)}`;
      const error = troupeError("NOT_SENDABLE", message);
      for (const answer of this.#uncaptured) answer.frame = answer.call.errorFrame(error);
      console.error(this.key ? `Member "${this.key}": ${message}` : message);
      this.#revertTo(this.#latest, error);
    }
    this.#uncaptured = [];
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
    const changes = this.alarms.changes();
    const snapshot = this.#latest;
    if (snapshot && snapshot !== this.saved) changes.push({ kind: "state", key: this.key, snapshot });
    return changes;
  }

  /** Call this when `changes` have been written. */
  noteSaved(): void {
    this.saved = this.#latest;
    this.#fallback = this.#latest;
    this.alarms.noteSaved();
  }

  /** Call this when `changes` could not be written. The calls in progress will end with `error`. */
  revertUnsaved(error: unknown): void {
    this.alarms.revertCaptured();
    this.outbox?.revertCaptured();
    this.#revertTo(this.#fallback, error);
  }

  /** Without a time, this cancels the alarm. */
  setAlarm(name: string, at: Date | number | undefined, options?: AlarmOptions): void {
    this.alarms.set(name, at, options, this.#object);
    // Inside a call, the alarm is stored with the state at the call's end. Anywhere else nothing would store it.
    if (!currentRun()?.isActive) this.#markDirty();
  }

  #revertTo(snapshot: Snapshot | undefined, error: unknown): void {
    if (!snapshot || !this.#object) return;
    this.hasLostLastChanges = this.#phase === "ended";
    for (const call of this.runningCalls()) this.#reverted.set(call, error);
    this.#latest = snapshot;
    this.#object.state = decodeValue(snapshot.state, this.committer.revive);
    this.alarms.revertUncaptured();
    this.outbox?.revertUncaptured();
  }

  #hasUncapturedChanges(): boolean {
    try {
      return this.alarms.hasUncaptured || this.#encode() !== this.#latest;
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

  /** Gives `latest` itself if nothing has changed, which is how the store knows that there is nothing to write. */
  #encode(): Snapshot {
    const state = encodeValue(this.#object?.state, "state");
    const latest = this.#latest;
    if (latest?.shape === this.#shape && Buffer.compare(latest.state, state) === 0) return latest;
    // The bytes are copied, since a view would keep the encoder's whole slab in memory for each member of a family.
    return { state: state.slice(), shape: this.#shape };
  }
}
