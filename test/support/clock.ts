import { createClock } from "@sinonjs/fake-timers";
import type { Clock } from "../../runtime/base/clock";

/** A clock that stands still until the test advances it. */
export class TestClock implements Clock {
  readonly #timers = createClock(Date.UTC(2030, 0, 1));

  /** Moves time on. Timers fire in order, and the promises that each resolves run before the next fires. */
  async advance(ms: number) {
    await this.#timers.tickAsync(ms);
  }

  /** Sets the time of day while the timers stand still, as they do in a suspend or when the system's clock is set. */
  jumpTo(epochMs: number) {
    this.#timers.setSystemTime(epochMs);
  }

  epochMs() {
    return this.#timers.now;
  }

  monotonicMs() {
    return this.#timers.performance.now();
  }

  after(delayMs: number, callback: () => void) {
    const timeout = this.#timers.setTimeout(callback, delayMs);
    return { cancel: () => this.#timers.clearTimeout(timeout) };
  }

  every(periodMs: number, callback: () => void) {
    const interval = this.#timers.setInterval(callback, periodMs);
    return { cancel: () => this.#timers.clearInterval(interval) };
  }
}
