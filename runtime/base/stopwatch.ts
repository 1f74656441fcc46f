import type { Clock, Timer } from "./clock";

export const TICK_MS = 1000;

export interface StopwatchListener {
  /** While this is true, the stopwatch stays at zero. */
  isExcused(): boolean;
  ticked(): void;
}

/**
 * Measures how long another process keeps this one waiting. It counts the ticks of a timer and does not read the clock,
 * so that the time in which this process or its whole machine was suspended counts as one tick at most.
 */
export class Stopwatch {
  elapsedMs = 0;
  readonly #ticks: Timer;

  constructor(clock: Clock, listener: StopwatchListener) {
    this.#ticks = clock.every(TICK_MS, () => {
      this.elapsedMs = listener.isExcused() ? 0 : this.elapsedMs + TICK_MS;
      listener.ticked();
    });
  }

  stop(): void {
    this.#ticks.cancel();
  }
}
