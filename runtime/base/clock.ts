/** The source of time for whatever waits or measures. A test passes a clock that it advances by hand. */
export interface Clock {
  /** Milliseconds since the epoch, for times that are shown or stored. The system may set this time back. */
  epochMs(): number;
  /** Milliseconds since an arbitrary start, for measuring durations. This time never goes back. */
  monotonicMs(): number;
  /** Calls `callback` once, after `delayMs`. */
  after(delayMs: number, callback: () => void): Timer;
  /** Calls `callback` again and again, until the timer is cancelled. */
  every(periodMs: number, callback: () => void): Timer;
}

export interface Timer {
  /** Cancelling twice, or after the callback has run, is harmless. */
  cancel(): void;
}

/** A timer that is set for longer than this fires at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  epochMs: () => Date.now(),
  monotonicMs: () => performance.now(),
  after(delayMs, callback) {
    const timeout = setTimeout(callback, delayMs);
    return { cancel: () => clearTimeout(timeout) };
  },
  every(periodMs, callback) {
    const interval = setInterval(callback, periodMs);
    return { cancel: () => clearInterval(interval) };
  },
};

/** Resolves after `delayMs` on `clock`. If `signal` aborts first, this cancels its timer and rejects with the reason. */
export function sleep(clock: Clock, delayMs: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = (): void => {
      timer.cancel();
      reject(signal?.reason as Error);
    };
    const timer = clock.after(delayMs, () => {
      signal?.removeEventListener("abort", abort);
      resolve();
    });
    signal?.addEventListener("abort", abort, { once: true });
  });
}

const RUNNING_STEPS = 4;

/**
 * Calls `callback` once this process has been running for about `delayMs`. After a stall, a single timer would fire
 * before the input and output that the stall has held up. So the wait is made in steps, and a stall counts as one.
 */
export function afterRunning(clock: Clock, delayMs: number, callback: () => void): Timer {
  let stepsLeft = RUNNING_STEPS;
  const step = (): void => {
    stepsLeft--;
    if (stepsLeft === 0) callback();
    else timer = clock.after(delayMs / RUNNING_STEPS, step);
  };
  let timer = clock.after(delayMs / RUNNING_STEPS, step);
  return { cancel: () => timer.cancel() };
}
