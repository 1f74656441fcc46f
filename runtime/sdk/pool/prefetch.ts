/** A worker is given about this much work ahead, which hides the time that calls spend on the way. */
const AHEAD_MS = 2;
/** One call that takes this long brings the limit back to one, whatever the mean is. */
const SLOW_CALL_MS = 10 * AHEAD_MS;
const MAX_LIMIT = 512;

/**
 * Works out how many calls of one function a worker may have at once. Slow calls go one at a time, so that no call
 * waits behind another while a worker is free. Quick calls go in bulk, so that they share their writes.
 */
export class Prefetch {
  /** Rises by at most one with each call that is answered. */
  limit = 1;
  #meanMs = 0;
  #samples = 0;

  record(elapsedMs: number): void {
    this.#samples++;
    // The first call also loads the code, and says little about the others.
    if (this.#samples === 1) return;
    this.#meanMs += (elapsedMs - this.#meanMs) / Math.min(this.#samples - 1, MAX_LIMIT);
    const callsThatFit = elapsedMs > SLOW_CALL_MS ? 1 : Math.floor(AHEAD_MS / this.#meanMs);
    this.limit = Math.max(1, Math.min(callsThatFit, this.limit + 1, MAX_LIMIT));
  }
}
