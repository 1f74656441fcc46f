import { ignore } from "../../base/deferred";
import { messageOf } from "../../base/thrown";
import type { UserMethod } from "../../contracts/actors/classes";
import { troupeError } from "../../contracts/errors/errors";
import { decodeValue, type ReviveHandle } from "../../contracts/values/value-reader";
import { encodeValue } from "../../contracts/values/value-writer";
import type { IncomingCall } from "../../rpc/incoming-call";
import { currentRun } from "../../rpc/run";
import { type StateShape, shapeOf, withDefaults } from "./defaults";
import type { Snapshot } from "./state-journal";

/** An alarm goes through the mailbox as a call of this method, with its name for an argument. */
export const ALARM_METHOD = "#alarm";

/** An answer that may not be sent before the state that it speaks of is on disk. */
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
  /** Sends the answer after the next commit, or now if none is due. */
  hold(answer: HeldAnswer): void;
  /** Commits if answers have been held for a while. */
  commitIfOverdue(): void;
  commit(): void;
}

const SMALL_STATE_BYTES = 1024;

interface Stateful {
  state?: unknown;
  onAlarm?: UserMethod;
}

/**
 * Ties one instance's `state` and alarms to what is stored for it.
 *
 * Changes are found by encoding the state and comparing, since a proxy would miss those made through an alias. That
 * happens before the next call begins, so that what goes to disk is never the middle of a call. A large state is encoded
 * only once for a whole batch of calls to methods that have always returned at once.
 */
export class DurableState {
  /** What is on disk. */
  saved: Snapshot | undefined;
  /** The latest state that could be encoded. */
  latest: Snapshot | undefined;
  /** What a failed write goes back to: the saved state or, until there is one from this instance, that of its start. */
  fallback: Snapshot | undefined;

  /** The calls in progress, whose changes an undo takes away too. */
  running = (): IncomingCall[] => [];

  readonly #undone = new Map<IncomingCall, unknown>();
  /** An alarm stays stored until its handler has finished, whatever other calls store meanwhile. */
  #ringing: [name: string, atMs: number] | undefined;
  #object: Stateful | undefined;
  #shape = "null";
  #alarms = new Map<string, number>();
  #isLive = false;
  #hasEnded = false;
  #isDirty = false;
  #haveAlarmsChanged = false;
  /** The answers of the calls that have run since `latest`. */
  #uncovered: HeldAnswer[] = [];

  constructor(
    readonly key: string,
    private readonly committer: Committer,
  ) {}

  /** Reads what is stored. A predecessor may go on writing until just before this. */
  load(): this {
    this.saved = this.latest = this.committer.read(this.key);
    this.#alarms = parseAlarms(this.saved?.alarms);
    return this;
  }

  /** Puts the stored state into a newly constructed instance. */
  restore(object: Stateful): void {
    this.#object = object;
    this.#shape = JSON.stringify(shapeOf(object.state));
    if (!this.saved) return;
    const stored = decodeValue(this.saved.state, this.committer.revive);
    object.state = withDefaults(stored, object.state, JSON.parse(this.saved.shape) as StateShape);
  }

  /** The instance has started. What its start left in `state` is the first thing to store. */
  begin(): void {
    if (!this.#object || !("state" in this.#object)) {
      throw troupeError(
        "INVALID_TARGET",
        'it is durable but has no "state" property. Give the class one, as in: state = { total: 0 }',
      );
    }
    // It may have been killed while its `onStart` was running.
    if (this.#hasEnded) return;
    this.fallback = this.latest = this.#encode();
    this.#isLive = true;
    this.committer.schedule(this);
  }

  /** Stores what is due, and takes no more changes. Without `save`, only what finished calls did is stored. */
  end({ save }: { save: boolean }): void {
    if (save) this.#touch();
    this.committer.commit();
    this.#isLive = false;
    this.#hasEnded = true;
  }

  beforeCall(isSynchronous: boolean): void {
    if (!isSynchronous || (this.latest?.state.length ?? 0) < SMALL_STATE_BYTES) this.capture();
    this.committer.commitIfOverdue();
  }

  afterCall(call: IncomingCall, frame: Uint8Array, isReadOnly: boolean): void {
    const answer = {
      call,
      frame: !isReadOnly && this.#undone.has(call) ? call.errorFrame(this.#undone.get(call)) : frame,
    };
    if (this.#undone.size > 0) this.#undone.delete(call);
    if (call.method === ALARM_METHOD) this.#ringing = undefined;
    if (!isReadOnly || this.#haveAlarmsChanged) this.#touch();
    if (this.#isDirty) this.#uncovered.push(answer);
    this.committer.hold(answer);
  }

  /** Brings `latest` up to date. A state that cannot be encoded is undone, and the calls that made it fail. */
  capture(): void {
    if (!this.#isDirty) return;
    this.#isDirty = this.#haveAlarmsChanged = false;
    try {
      this.latest = this.#encode();
    } catch (cause) {
      const error = troupeError(
        "NOT_SENDABLE",
        `The actor's state could not be saved, so its latest changes were undone: ${messageOf(cause)}`,
      );
      for (const answer of this.#uncovered) answer.frame = answer.call.errorFrame(error);
      console.error(error.message);
      this.revertTo(this.latest, error);
    }
    this.#uncovered = [];
  }

  revertTo(snapshot: Snapshot | undefined, error: unknown): void {
    if (!snapshot || !this.#object) return;
    for (const call of this.running()) this.#undone.set(call, error);
    this.latest = snapshot;
    this.#object.state = decodeValue(snapshot.state, this.committer.revive);
    this.#alarms = parseAlarms(snapshot.alarms);
  }

  alarms(): Record<string, Date> {
    return Object.fromEntries([...this.#alarms].map(([name, atMs]) => [name, new Date(atMs)]));
  }

  getAlarm(name: string): Date | undefined {
    const atMs = this.#alarms.get(name);
    return atMs === undefined ? undefined : new Date(atMs);
  }

  setAlarm(name: string, at: Date | number | undefined): void {
    const atMs = at instanceof Date ? at.getTime() : at;
    if (typeof name !== "string" || (atMs !== undefined && !Number.isFinite(atMs))) {
      throw troupeError(
        "INVALID_ARGUMENT",
        'An alarm takes a name and a time, as in setAlarm("expire", Date.now() + 60_000).',
      );
    }
    if (atMs !== undefined && this.#object && !this.#object.onAlarm) {
      throw troupeError("METHOD_NOT_FOUND", "An alarm calls onAlarm(name), which this class does not have.");
    }
    if (atMs === undefined) this.#alarms.delete(name);
    else this.#alarms.set(name, atMs);
    this.#haveAlarmsChanged = true;
    // Inside a call, the alarm is stored with the state at the call's end. Anywhere else nothing would store it.
    if (!currentRun()?.isActive) this.#touch();
  }

  /** Runs the handler of an alarm that is due. Its removal is stored together with whatever the handler changes. */
  ring(name: string): unknown {
    if ((this.#alarms.get(name) ?? Infinity) > Date.now()) return undefined;
    this.#ringing = [name, this.#alarms.get(name) ?? 0];
    this.#alarms.delete(name);
    const report = (error: unknown): void => console.error(`onAlarm("${name}") threw`, error);
    try {
      const result = this.#object?.onAlarm?.(name);
      return result instanceof Promise ? result.then(ignore, report) : undefined;
    } catch (error) {
      return report(error);
    }
  }

  #touch(): void {
    if (!this.#isLive || this.#isDirty) return;
    this.#isDirty = true;
    this.committer.schedule(this);
  }

  #encode(): Snapshot {
    const state = encodeValue(this.#object?.state, "state");
    const all = this.#ringing ? new Map([this.#ringing, ...this.#alarms]) : this.#alarms;
    const alarms = all.size > 0 ? JSON.stringify([...all]) : "";
    const { latest } = this;
    const isSame =
      latest?.alarms === alarms && latest.shape === this.#shape && Buffer.compare(latest.state, state) === 0;
    // A copy, since a view would keep the encoder's whole slab in memory for each member.
    return isSame ? latest : { state: state.slice(), shape: this.#shape, alarms };
  }
}

export function parseAlarms(text: string | undefined): Map<string, number> {
  return new Map(text ? (JSON.parse(text) as [string, number][]) : []);
}
