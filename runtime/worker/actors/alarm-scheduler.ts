import { IncomingCall } from "../../rpc/incoming-call";
import { ALARM_METHOD } from "./durable-state";

/** Timers stand still while a laptop sleeps, so the wall clock is looked at this often. */
const MAX_WAIT_MS = 15_000;
/** The wait before an alarm is rung again that is still stored after its call, as when its actor could not start. */
const RETRY_MS = 5000;

/** Rings the stored alarms of an actor, or of a family's members, one at a time for each. */
export class AlarmScheduler {
  readonly #next = new Map<string, { readonly name: string; readonly atMs: number; timer?: NodeJS.Timeout }>();
  readonly #ringing = new Set<string>();
  #deliver: ((call: IncomingCall) => void) | undefined;

  /** Nothing rings until there is somewhere to deliver it. */
  start(deliver: (call: IncomingCall) => void): void {
    this.#deliver = deliver;
    for (const key of this.#next.keys()) this.#arm(key);
  }

  stop(): void {
    this.#deliver = undefined;
    for (const { timer } of this.#next.values()) clearTimeout(timer);
  }

  /** Says which alarms are now stored for a key. */
  set(key: string, alarms: ReadonlyMap<string, number>): void {
    clearTimeout(this.#next.get(key)?.timer);
    this.#next.delete(key);
    for (const [name, atMs] of alarms) {
      if (atMs < (this.#next.get(key)?.atMs ?? Infinity)) this.#next.set(key, { name, atMs });
    }
    this.#arm(key);
  }

  #arm(key: string, leastMs = 0): void {
    const next = this.#next.get(key);
    if (!next || !this.#deliver || this.#ringing.has(key)) return;
    clearTimeout(next.timer);
    next.timer = setTimeout(() => this.#ring(key), Math.max(leastMs, Math.min(MAX_WAIT_MS, next.atMs - Date.now())));
  }

  #ring(key: string): void {
    const next = this.#next.get(key);
    if (!next || next.atMs > Date.now()) return this.#arm(key);
    this.#ringing.add(key);
    const reply = (): void => {
      this.#ringing.delete(key);
      this.#arm(key, this.#next.get(key) === next ? RETRY_MS : 0);
    };
    this.#deliver?.(new IncomingCall({ reply }, 0, "", key, ALARM_METHOD, undefined, [next.name]));
  }
}
