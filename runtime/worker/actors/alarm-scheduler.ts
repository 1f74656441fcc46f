import { IncomingCall } from "../../rpc/incoming-call";
import { ALARM_METHOD } from "./alarms";

/** Timers stand still while a laptop sleeps, so the wall clock is looked at this often. */
const MAX_WAIT_MS = 15_000;
/** An alarm may still be stored after its call, as when its actor could not start. It rings again after this long. */
const RETRY_MS = 5000;

interface NextAlarm {
  readonly name: string;
  readonly atMs: number;
  timer?: NodeJS.Timeout;
}

/**
 * Rings the stored alarms of an actor, or of a family's members, by making a call to the instance. For each key, only
 * the earliest alarm has a timer, and no alarm rings until the call for the previous alarm has been answered.
 */
export class AlarmScheduler {
  readonly #next = new Map<string, NextAlarm>();
  readonly #ringing = new Set<string>();
  #deliver: ((call: IncomingCall) => void) | undefined;

  /** No alarm rings before this is called. */
  start(deliver: (call: IncomingCall) => void): void {
    this.#deliver = deliver;
    for (const key of this.#next.keys()) this.#arm(key);
  }

  stop(): void {
    this.#deliver = undefined;
    for (const { timer } of this.#next.values()) clearTimeout(timer);
  }

  /** Takes note of the alarms that have been stored for a key, in place of the earlier ones. */
  set(key: string, alarms: ReadonlyMap<string, number>): void {
    clearTimeout(this.#next.get(key)?.timer);
    this.#next.delete(key);
    for (const [name, atMs] of alarms) {
      if (atMs < (this.#next.get(key)?.atMs ?? Infinity)) this.#next.set(key, { name, atMs });
    }
    this.#arm(key);
  }

  #arm(key: string, minWaitMs = 0): void {
    const next = this.#next.get(key);
    if (!next || !this.#deliver || this.#ringing.has(key)) return;
    clearTimeout(next.timer);
    const waitMs = Math.min(MAX_WAIT_MS, next.atMs - Date.now());
    next.timer = setTimeout(() => this.#ring(key), Math.max(minWaitMs, waitMs));
  }

  #ring(key: string): void {
    const next = this.#next.get(key);
    if (!next || next.atMs > Date.now()) return this.#arm(key);
    this.#ringing.add(key);
    const reply = (): void => {
      this.#ringing.delete(key);
      const isStillStored = this.#next.get(key) === next;
      this.#arm(key, isStillStored ? RETRY_MS : 0);
    };
    this.#deliver?.(new IncomingCall({ reply }, 0, "", key, ALARM_METHOD, undefined, [next.name]));
  }
}
