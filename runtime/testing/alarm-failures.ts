import type { StoredAlarm } from "../storage/state-records";
import type { AlarmCall } from "../worker/actors/alarm-call";
import type { ClassWatcher } from "./class-watcher";

/** Remembers why alarms have failed, since the store keeps only a text of that. */
export class AlarmFailures {
  /** By name, the alarms whose latest try has failed, until the test has been told. */
  readonly #latest = new Map<string, unknown>();

  constructor(private readonly watcher: ClassWatcher) {}

  /** Call this when the call has been answered. */
  noteTry(call: AlarmCall): void {
    const failure = call.error === undefined ? this.watcher.failureOf(call) : { error: call.error };
    if (failure) this.#latest.set(call.alarm.name, failure.error);
    else this.#latest.delete(call.alarm.name);
  }

  /** Gives the error of each of these alarms once. */
  take(setAside: Iterable<StoredAlarm>): unknown[] {
    const names = [...setAside].map(({ name }) => name).filter((name) => this.#latest.has(name));
    const errors = names.map((name) => this.#latest.get(name));
    for (const name of names) this.#latest.delete(name);
    return errors;
  }
}
