import { messageOf } from "../../base/thrown";
import { troupeError } from "../../contracts/errors/errors";
import { decodeValue, type ReviveHandle } from "../../contracts/values/value-reader";
import { encodeValue } from "../../contracts/values/value-writer";
import type { IncomingCall } from "../../rpc/incoming-call";
import { currentRun } from "../../rpc/run";
import type { Snapshot } from "../../storage/state-journal";
import { ALARM_METHOD, type AlarmListener, Alarms } from "./alarms";
import { shapeOf, type StateShape, withInitialState } from "./state-defaults";

/** An answer that must wait until the state that its call saw is on disk. If that fails, `frame` becomes an error. */
export interface HeldAnswer {
  readonly call: IncomingCall;
  frame: Uint8Array;
}

/** What a durable state needs from the store that it is part of. */
export interface Committer {
  readonly revive: ReviveHandle;
  read(key: string): Snapshot | undefined;
  /** Takes the state into the next commit. */
  schedule(state: DurableState): void;
  /** Sends the answer after the next commit, or at once if no commit is scheduled. */
  hold(answer: HeldAnswer): void;
  /** Commits if answers have been held for a while. */
  commitIfOverdue(): void;
  commit(): void;
}

/** A state below this size is cheap enough to capture before every call. */
const SMALL_STATE_BYTES = 1024;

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
 * a proxy would miss changes that are made through an alias.
 *
 * The state is captured before the next call begins, so that a snapshot does not show the middle of that call. A method
 * that has always returned at once leaves no middle to see, so a large state is captured once for a batch of such
 * calls.
 */
export class DurableState {
  readonly alarms = new Alarms();
  /** The snapshot that is on disk. */
  saved: Snapshot | undefined;
  /** The latest snapshot that could be encoded. It is the same object as `saved` if nothing has changed. */
  latest: Snapshot | undefined;
  /**
   * What a failed write goes back to: the last snapshot that this instance saved, or else the snapshot of its start.
   */
  fallback: Snapshot | undefined;
  /** Gives the calls in progress, whose changes a revert takes away too. The instance sets this. */
  runningCalls = (): IncomingCall[] => [];

  #object: DurableObject | undefined;
  /** The shape of the state that the constructor made, as JSON. */
  #shape = "null";
  /** Changes are stored only while the instance is live, which is from `begin` to `end`. */
  #phase: "starting" | "live" | "ended" = "starting";
  #isDirty = false;
  #haveAlarmsChanged = false;
  /** The answers of the calls that have ended since `latest` was captured. */
  #uncaptured: HeldAnswer[] = [];
  /** The calls that were in progress during a revert, each with the error that it must end with. */
  readonly #reverted = new Map<IncomingCall, unknown>();

  constructor(
    readonly key: string,
    private readonly committer: Committer,
  ) {}

  /** Reads what is stored. This is apart from construction, because a predecessor may go on writing until the start. */
  load(): this {
    this.saved = this.committer.read(this.key);
    this.latest = this.saved;
    this.alarms.load(this.saved?.alarms);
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
    this.latest = this.#encode();
    this.fallback = this.latest;
    this.#phase = "live";
    this.committer.schedule(this);
  }

  /** Commits, and stores no changes from then on. With `save`, this looks for changes even if no call has made any. */
  end({ save }: { save: boolean }): void {
    if (save) this.#markDirty();
    this.committer.commit();
    this.#phase = "ended";
  }

  beforeCall(isSynchronous: boolean): void {
    const isSmall = (this.latest?.state.length ?? 0) < SMALL_STATE_BYTES;
    if (!isSynchronous || isSmall) this.capture();
    this.committer.commitIfOverdue();
  }

  /** Takes over the answer of a call that has ended, and has it sent when that is safe. */
  afterCall(call: IncomingCall, frame: Uint8Array, isReadOnly: boolean): void {
    const answer = { call, frame };
    if (this.#reverted.has(call)) {
      if (!isReadOnly) answer.frame = call.errorFrame(this.#reverted.get(call));
      this.#reverted.delete(call);
    }
    if (call.method === ALARM_METHOD) this.alarms.finishRinging();
    if (!isReadOnly || this.#haveAlarmsChanged) this.#markDirty();
    if (this.#isDirty) this.#uncaptured.push(answer);
    this.committer.hold(answer);
  }

  /** Brings `latest` up to date. A state that cannot be encoded is reverted, and the calls that made it fail. */
  capture(): void {
    if (!this.#isDirty) return;
    this.#isDirty = false;
    this.#haveAlarmsChanged = false;
    try {
      this.latest = this.#encode();
    } catch (cause) {
      const message = `The actor's state could not be saved, so its latest changes were undone: ${messageOf(cause)}`;
      const error = troupeError("NOT_SENDABLE", message);
      for (const answer of this.#uncaptured) answer.frame = answer.call.errorFrame(error);
      console.error(message);
      this.revertTo(this.latest, error);
    }
    this.#uncaptured = [];
  }

  /** Puts the state and the alarms back to a snapshot. The calls in progress will end with `error`. */
  revertTo(snapshot: Snapshot | undefined, error: unknown): void {
    if (!snapshot || !this.#object) return;
    for (const call of this.runningCalls()) this.#reverted.set(call, error);
    this.latest = snapshot;
    this.#object.state = decodeValue(snapshot.state, this.committer.revive);
    this.alarms.load(snapshot.alarms);
  }

  /** Without a time, this cancels the alarm. */
  setAlarm(name: string, at: Date | number | undefined): void {
    this.alarms.set(name, at, this.#object);
    this.#haveAlarmsChanged = true;
    // Inside a call, the alarm is stored with the state at the call's end. Anywhere else nothing would store it.
    if (!currentRun()?.isActive) this.#markDirty();
  }

  #markDirty(): void {
    if (this.#phase !== "live" || this.#isDirty) return;
    this.#isDirty = true;
    this.committer.schedule(this);
  }

  /** Gives `latest` itself if nothing has changed, which is how the store knows that there is nothing to write. */
  #encode(): Snapshot {
    const state = encodeValue(this.#object?.state, "state");
    const alarms = this.alarms.encode();
    const { latest } = this;
    const isSame =
      latest?.alarms === alarms && latest.shape === this.#shape && Buffer.compare(latest.state, state) === 0;
    if (isSame) return latest;
    // The bytes are copied, since a view would keep the encoder's whole slab in memory for each member of a family.
    return { state: state.slice(), shape: this.#shape, alarms };
  }
}
