/**
 * The lines for one batcher's own log, which go to the runtime with its next report. What can happen to every batch is
 * told the first time, and after that only as a sum, so that a busy batcher writes a few lines a minute.
 */
export class BatcherLog {
  readonly #lines: string[] = [];
  /** What has happened lately, by kind, with the amount that has not been told yet. */
  readonly #sums = new Map<string, { amount: number; readonly describe: (amount: number) => string }>();

  note(text: string): void {
    // The sums are of things that came before this line.
    this.#tellSums();
    this.#lines.push(text);
  }

  count(kind: string, amount: number, describe: (amount: number) => string): void {
    if (amount === 0) return;
    const sum = this.#sums.get(kind);
    if (sum) sum.amount += amount;
    else {
      this.note(describe(amount));
      this.#sums.set(kind, { amount: 0, describe });
    }
  }

  /** Tells the sums. A kind that has not happened in this period is told at once the next time. */
  endPeriod(): void {
    for (const [kind, { amount }] of this.#sums) {
      if (amount === 0) this.#sums.delete(kind);
    }
    this.#tellSums();
  }

  get hasLines(): boolean {
    return this.#lines.length > 0;
  }

  takeLines(): string[] | undefined {
    return this.hasLines ? this.#lines.splice(0) : undefined;
  }

  #tellSums(): void {
    for (const sum of this.#sums.values()) {
      if (sum.amount > 0) this.#lines.push(sum.describe(sum.amount));
      sum.amount = 0;
    }
  }
}
