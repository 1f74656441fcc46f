import { count } from "../../base/words";
import type { StateJournal } from "../../storage/state-journal";
import type { StoredAlarm } from "../../storage/state-records";
import { delayNotice } from "./alarm-attempts";

interface Delay {
  /** The alarm that tried to wake the member last, and why that failed. */
  readonly name: string;
  readonly message: string;
  readonly failedStarts: number;
}

/**
 * The members that have a due alarm but cannot start. This is not stored: the next process tries those alarms again,
 * and so finds out for itself.
 */
export class AlarmDelays {
  readonly #byKey = new Map<string, Delay>();

  constructor(private readonly stored: Pick<StateJournal, "alarm">) {}

  /** Gives the number of the member's starts that have failed in a row. */
  noteFailedStart({ key, name }: StoredAlarm, message: string): number {
    const failedStarts = (this.#byKey.get(key)?.failedStarts ?? 0) + 1;
    this.#byKey.set(key, { name, message, failedStarts });
    return failedStarts;
  }

  noteStarted(key: string): void {
    this.#byKey.delete(key);
  }

  warning(): string | undefined {
    this.#forgetEnded();
    const [first] = this.#byKey;
    if (!first) return undefined;
    const [key, { name, message }] = first;
    const others = this.#byKey.size - 1;
    const likewise = others > 0 ? ` The same goes for ${count(others, "other member")}.` : "";
    return delayNotice({ key, name }, message) + likewise;
  }

  /** An alarm waits no more once it has been set aside, or its member has been reset. */
  #forgetEnded(): void {
    for (const [key, { name }] of this.#byKey) {
      const alarm = this.stored.alarm(key, name);
      if (!alarm || alarm.failure !== undefined) this.#byKey.delete(key);
    }
  }
}
