import { ignore } from "../../base/deferred";
import type { UserMethod } from "../../contracts/actors/classes";
import { troupeError } from "../../contracts/errors/errors";
import type { Inspection } from "../../contracts/system-methods";

/** An alarm goes through the mailbox as a call of this method, with the alarm's name as its argument. */
export const ALARM_METHOD = "#alarm";

/** The user's object, as far as alarms concern it. */
export interface AlarmListener {
  onAlarm?: UserMethod;
}

/**
 * The alarms of one instance, as the instance sees them. They are stored as part of its snapshot, and `AlarmScheduler`
 * rings only what has been stored.
 *
 * An alarm that is ringing is gone for the instance, but stays in the snapshot until its call has finished, whatever
 * other calls store meanwhile. So an alarm whose handler is cut short by a crash rings again.
 */
export class Alarms {
  #timesMs = new Map<string, number>();
  #ringing: [name: string, atMs: number] | undefined;

  /** Replaces the alarms with those of a snapshot. */
  load(encoded: string | undefined): void {
    this.#timesMs = parseAlarms(encoded);
  }

  encode(): string {
    const all = this.#ringing ? new Map([this.#ringing, ...this.#timesMs]) : this.#timesMs;
    return all.size > 0 ? JSON.stringify([...all]) : "";
  }

  inspect(): Pick<Inspection, "alarms"> {
    return { alarms: Object.fromEntries([...this.#timesMs].map(([name, atMs]) => [name, new Date(atMs)])) };
  }

  get(name: string): Date | undefined {
    const atMs = this.#timesMs.get(name);
    return atMs === undefined ? undefined : new Date(atMs);
  }

  /** Without a time, this cancels the alarm. `listener` is absent while the user's constructor runs. */
  set(name: string, at: Date | number | undefined, listener: AlarmListener | undefined): void {
    const atMs = at instanceof Date ? at.getTime() : at;
    if (typeof name !== "string" || (atMs !== undefined && !Number.isFinite(atMs))) {
      const message = 'An alarm takes a name and a time, as in setAlarm("expire", Date.now() + 60_000).';
      throw troupeError("INVALID_ARGUMENT", message);
    }
    if (atMs !== undefined && listener && !listener.onAlarm) {
      throw troupeError("METHOD_NOT_FOUND", "An alarm calls onAlarm(name), which this class does not have.");
    }
    if (atMs === undefined) this.#timesMs.delete(name);
    else this.#timesMs.set(name, atMs);
  }

  /** Runs the handler, unless the alarm was cancelled or put off while its call was queued. A throw is only logged. */
  ring(name: string, listener: AlarmListener | undefined): unknown {
    const atMs = this.#timesMs.get(name);
    if (atMs === undefined || atMs > Date.now()) return undefined;
    this.#ringing = [name, atMs];
    this.#timesMs.delete(name);
    const report = (error: unknown): void => console.error(`onAlarm("${name}") threw`, error);
    try {
      const result = listener?.onAlarm?.(name);
      return result instanceof Promise ? result.then(ignore, report) : undefined;
    } catch (error) {
      return report(error);
    }
  }

  /** Lets the next snapshot leave out the alarm that rang, so that its removal is stored with the handler's changes. */
  finishRinging(): void {
    this.#ringing = undefined;
  }
}

/** The time of each alarm in a snapshot, by name. */
export function parseAlarms(encoded: string | undefined): Map<string, number> {
  return new Map(encoded ? (JSON.parse(encoded) as [string, number][]) : []);
}
