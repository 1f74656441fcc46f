import { Queue } from "./queue";

const WINDOW_MS = 5000;
const SLOT_MS = 250;

/** Measures how much of something happens per second, averaged over the last five seconds. */
export class RateMeter {
  /** All that has ever been recorded. */
  recorded = 0;

  readonly #slots = new Queue<{ readonly atMs: number; amount: number }>();
  #latest = { atMs: -Infinity, amount: 0 };
  /** When activity began after the last pause. The time before that does not count towards the average. */
  #sinceMs = 0;

  record(amount: number): void {
    if (amount <= 0) return;
    this.recorded += amount;
    const atMs = performance.now();
    if (atMs - this.#latest.atMs > SLOT_MS) {
      if (this.#total() === 0) this.#sinceMs = atMs;
      this.#latest = { atMs, amount: 0 };
      this.#slots.push(this.#latest);
    }
    this.#latest.amount += amount;
  }

  /** Rounded to three significant digits. */
  get perSecond(): number {
    const spanMs = Math.max(1000, Math.min(WINDOW_MS, performance.now() - this.#sinceMs));
    return Number(((1000 * this.#total()) / spanMs).toPrecision(3));
  }

  #total(): number {
    while ((this.#slots.peek()?.atMs ?? Infinity) < performance.now() - WINDOW_MS) this.#slots.shift();
    return [...this.#slots].reduce((sum, { amount }) => sum + amount, 0);
  }
}
