import { ignore } from "../base/deferred";
import { userTimers } from "../base/user-timers";
import { processDate } from "./scope";

/**
 * What time it is for test actors.
 *
 * Until the test freezes it, this is the real time, so a test that has no use for the clock sees nothing odd. But
 * real time counts only once somebody has seen it. The time stops where the actor last read it, so an alarm at
 * `Date.now() + 1000` is exactly 1000 ms away however slow the machine is.
 *
 * While the runner fakes `Date`, the test controls the time already, and `moveBy` only adds to that.
 */
export class TestTime {
  /** What the time was when it was last looked at. */
  seenMs = processDate().now();
  #callStartMs = -Infinity;
  #movedMs = 0;
  #hasBeenRead = false;
  #isFrozen = false;

  get isFaked(): boolean {
    return !isNative(Reflect.get(processDate(), "now"));
  }

  /** For the actor's `Date`. Unless the time is frozen, this first catches up with the real time. */
  readForActor(): number {
    this.#hasBeenRead = true;
    if (!this.#isFrozen) this.seenMs = processDate().now();
    return Math.floor(this.lastSeen());
  }

  /** The time without any catching up with the real time. */
  lastSeen(): number {
    if (this.isFaked) this.seenMs = processDate().now() + this.#movedMs;
    return this.seenMs;
  }

  /** Remembers the real time at which a call arrives, for `readForHost`. */
  noteCall(): void {
    if (!this.isFaked) this.#callStartMs = processDate().now();
  }

  /** For a host that schedules an alarm, whose time may stem from a `Date.now()` in the test just before the call. */
  readForHost(): number {
    if (!this.#isFrozen) this.seenMs = Math.max(this.seenMs, this.#callStartMs);
    return this.lastSeen();
  }

  /** Stops the time, and gives it. It stops at the present if nothing depends on an earlier reading. */
  freeze(hasAlarms: boolean): number {
    if (!hasAlarms && !this.#hasBeenRead) this.readForActor();
    this.#isFrozen = true;
    return this.lastSeen();
  }

  moveBy(ms: number): void {
    this.#movedMs += ms;
    this.seenMs += ms;
  }

  /** Has `callback` called if the runner's fake timers are advanced by the delay. Gives the function that cancels this. */
  followFakeTimers(delayMs: number, callback: () => void): () => void {
    if (!this.isFaked) return ignore;
    const { setTimeout: set, clearTimeout: clear } = userTimers();
    const fakeDate = processDate();
    const isSameFake = (): boolean => processDate() === fakeDate && this.isFaked;
    const timer = set(() => isSameFake() && callback(), delayMs);
    // The timer is a real one if only `Date` is faked.
    (timer as Partial<NodeJS.Timeout>).unref?.();
    return () => clear(timer);
  }
}

function isNative(method: unknown): boolean {
  return Function.prototype.toString.call(method).startsWith("function now() { [native code]");
}
