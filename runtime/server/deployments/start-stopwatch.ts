import type { Clock, Timer } from "../../base/clock";

const TICK_MS = 1000;

/**
 * Measures how long a replica's own code has been starting or reconfiguring. Time in which the replica waits for
 * resources or has a debugger attached does not count. Whoever makes a stopwatch must `stop` it.
 */
export class StartStopwatch {
  elapsedS = 0;
  readonly #timer: Timer;

  /** `onTick` is called every second, whether or not that second has counted. */
  constructor(clock: Clock, isCounting: () => boolean, onTick: () => void) {
    this.#timer = clock.every(TICK_MS, () => {
      if (isCounting()) this.elapsedS += TICK_MS / 1000;
      onTick();
    });
  }

  stop(): void {
    this.#timer.cancel();
  }
}
