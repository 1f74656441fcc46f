/** A worker is given about this much work ahead, which hides the time that calls spend on the way. */
const AHEAD_MS = 2;
const MAX_DEPTH = 512;

/**
 * How many calls of one function a worker may have at once. Slow calls go one at a time, so that none waits behind
 * another while a worker is free; quick ones go in bulk, so that they share their writes.
 */
export class Prefetch {
  depth = 1;
  #meanMs = 0;
  #samples = 0;

  record(elapsedMs: number): void {
    // The first call also loads the code, and says little about the others.
    if (this.#samples++ === 0) return;
    this.#meanMs += (elapsedMs - this.#meanMs) / Math.min(this.#samples - 1, MAX_DEPTH);
    const fits = elapsedMs > 10 * AHEAD_MS ? 1 : Math.floor(AHEAD_MS / this.#meanMs);
    this.depth = Math.max(1, Math.min(fits, this.depth + 1, MAX_DEPTH));
  }
}
