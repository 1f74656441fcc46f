import { isDeepStrictEqual } from "node:util";
import type { UserMethod } from "../../contracts/actors/classes";
import { alarmOptions } from "../../contracts/actors/options";
import { troupeError } from "../../contracts/errors/errors";
import { describeThrown } from "../../contracts/errors/stack";
import type { AlarmOptions } from "../../contracts/options/types";
import type { Inspection } from "../../contracts/system-methods";
import { processHome } from "../../rpc/process-role";
import type { StateJournal } from "../../storage/state-journal";
import type { StateChange, StoredAlarm } from "../../storage/state-records";
import { type AlarmAttempts, alarmSubject, failedAlarmOf } from "./alarm-attempts";
import type { Draft } from "./draft";
import { isExit } from "./exit";

/** An alarm goes through the mailbox as a call of this method, with the alarm's name as its argument. */
export const ALARM_METHOD = "#alarm";

/** The user's object, as far as alarms concern it. */
export interface AlarmListener {
  onAlarm?: UserMethod;
}

/** What has been set or cancelled, by name. A cancelled alarm is `null`. */
type AlarmChanges = Map<string, StoredAlarm | null>;

/** An alarm whose handler is running. */
interface Ringing {
  readonly alarm: StoredAlarm;
  /** What has been done to the alarm's name meanwhile. */
  fate?: "cancelled" | "replaced";
}

/**
 * The alarms of one instance, as the instance sees them: the stored alarms, under the changes that are not yet stored.
 * Those changes are captured, stored and undone together with the instance's state. See `DurableState`.
 *
 * An alarm that is ringing is gone for the instance, but stays stored until its handler has finished, whatever other
 * calls store meanwhile. So an alarm whose handler is cut short by a crash rings again.
 */
export class Alarms implements Draft {
  // The maps are absent while they would be empty, since a family has these for each of very many members.
  #uncaptured: AlarmChanges | undefined;
  #captured: AlarmChanges | undefined;
  /** What the instance's start has set, until that is stored. A failed write does not undo it. */
  #fromStart: AlarmChanges | undefined;
  #hasStarted = false;
  #ringing: Ringing | undefined;

  constructor(
    private readonly key: string,
    private readonly stored: Pick<StateJournal, "alarm" | "alarmsOf">,
    private readonly attempts: AlarmAttempts,
  ) {}

  inspect(): Pick<Inspection, "alarms" | "failedAlarms"> {
    const names = new Set([...this.stored.alarmsOf(this.key)].map(({ name }) => name));
    for (const [name] of [...(this.#captured ?? []), ...(this.#uncaptured ?? [])]) names.add(name);
    const all = [...names].flatMap((name) => this.#visible(name) ?? []);
    const waiting = all.filter(({ failure }) => failure === undefined);
    const alarms = Object.fromEntries(waiting.map(({ name, atMs }) => [name, new Date(atMs)]));
    const failedAlarms = all.filter(({ failure }) => failure !== undefined).map(failedAlarmOf);
    return failedAlarms.length > 0 ? { alarms, failedAlarms } : { alarms };
  }

  get(name: string): Date | undefined {
    const alarm = this.#visible(name);
    return alarm && alarm.failure === undefined ? new Date(alarm.atMs) : undefined;
  }

  /** Without a time, this cancels the alarm. `listener` is absent while the user's constructor runs. */
  set(name: string, at: Date | number | undefined, given: unknown, listener: AlarmListener | undefined): void {
    const atMs = at instanceof Date ? at.getTime() : at;
    if (typeof name !== "string" || (atMs !== undefined && !Number.isFinite(atMs))) {
      const message = 'An alarm takes a name and a time, as in setAlarm("expire", Date.now() + 60_000).';
      throw troupeError("INVALID_ARGUMENT", message);
    }
    if (atMs === undefined) return this.#cancel(name);
    if (listener && !listener.onAlarm) {
      throw troupeError("METHOD_NOT_FOUND", "An alarm calls onAlarm(name), which this class does not have.");
    }
    const alarm: StoredAlarm = { key: this.key, name, atMs };
    if (given === undefined) return this.#replace(alarm);
    const options: AlarmOptions = alarmOptions.checkReceived(given, "options of setAlarm()");
    this.#replace({ ...alarm, options });
  }

  /** Runs the handler, unless the alarm was cancelled or set again while its call was queued. */
  ring(name: string, listener: AlarmListener | undefined): unknown {
    const alarm = this.#visible(name);
    if (!alarm?.isRinging) return undefined;
    const ringing = { alarm };
    this.#ringing = ringing;
    const succeed = (): void => this.#finish(ringing, undefined);
    const fail = (thrown: unknown): void => this.#finish(ringing, this.#afterThrow(alarm, thrown));
    try {
      const result = listener?.onAlarm?.(name);
      return result instanceof Promise ? result.then(succeed, fail) : succeed();
    } catch (error) {
      return fail(error);
    }
  }

  capture(): void {
    if (!this.#uncaptured) return;
    for (const name of this.#uncaptured.keys()) this.captureAlone(name);
    this.#uncaptured = undefined;
  }

  /** Captures the change to one alarm, ahead of all other changes. */
  captureAlone(name: string): void {
    const alarm = this.#uncaptured?.get(name);
    if (alarm === undefined) return;
    this.#captured ??= new Map();
    this.#captured.set(name, alarm);
    this.#uncaptured?.delete(name);
  }

  noteStarted(): void {
    this.#fromStart = this.#captured && new Map(this.#captured);
    this.#hasStarted = true;
  }

  /** Leaves out the changes that would change nothing. */
  addChangesTo(changes: StateChange[]): void {
    const { key } = this;
    for (const [name, alarm] of this.#captured ?? []) {
      if (isDeepStrictEqual(alarm, this.stored.alarm(key, name) ?? null)) continue;
      changes.push(alarm ? { kind: "alarm", key, alarm } : { kind: "alarmRemoval", key, name });
    }
  }

  noteSaved(): void {
    this.#captured = undefined;
    this.#fromStart = undefined;
  }

  /** Undoes the changes since the last capture. A handler that is running loses its changes, so its alarm stays. */
  revertUncaptured(): void {
    this.#uncaptured = undefined;
    this.#ringing = undefined;
  }

  revertCaptured(): void {
    this.#captured = this.#fromStart && new Map(this.#fromStart);
  }

  #visible(name: string): StoredAlarm | undefined {
    if (this.#ringing?.alarm.name === name && this.#ringing.fate !== "replaced") return undefined;
    if (this.#uncaptured?.has(name)) return this.#uncaptured.get(name) ?? undefined;
    if (this.#captured?.has(name)) return this.#captured.get(name) ?? undefined;
    return this.stored.alarm(this.key, name);
  }

  #cancel(name: string): void {
    if (this.#ringing?.alarm.name === name && this.#ringing.fate !== "replaced") this.#ringing.fate = "cancelled";
    else this.#change(name, null);
  }

  #replace(alarm: StoredAlarm): void {
    const { name } = alarm;
    if (this.#ringing?.alarm.name === name) {
      this.#ringing.fate = "replaced";
      return this.#change(name, this.attempts.afterRenewal(this.#ringing.alarm, alarm));
    }
    const beforeStart = this.#hasStarted ? undefined : this.stored.alarm(this.key, name);
    const next = beforeStart ? this.attempts.afterSettingAtStart(beforeStart, alarm) : alarm;
    if (next.failure !== undefined) {
      const advice = "Set it from a call, or reload the actor with mended code.";
      console.warn(
        `${alarmSubject(next)} stays set aside, although the start that follows its crash sets it. ${advice}`,
      );
    }
    this.#change(name, next);
  }

  #change(name: string, alarm: StoredAlarm | null): void {
    this.#uncaptured ??= new Map();
    this.#uncaptured.set(name, alarm);
  }

  /** Gives the alarm's next try, or the alarm set aside. Gives nothing after `exitActor()`, which is no failure. */
  #afterThrow(alarm: StoredAlarm, thrown: unknown): StoredAlarm | undefined {
    if (isExit(thrown)) return undefined;
    console.error(`onAlarm("${alarm.name}") threw${alarm.key && ` in member "${alarm.key}"`}`, thrown);
    const message = `onAlarm threw ${describeThrown(thrown, processHome()?.root ?? "")}`;
    return this.attempts.afterThrow(alarm, { message, thrown });
  }

  /** The end of the alarm is a change like those that its handler made, and is stored with them. */
  #finish(ringing: Ringing, next: StoredAlarm | undefined): void {
    if (this.#ringing !== ringing) return;
    this.#ringing = undefined;
    if (ringing.fate === "replaced") return;
    this.#change(ringing.alarm.name, ringing.fate === "cancelled" ? null : (next ?? null));
  }
}
