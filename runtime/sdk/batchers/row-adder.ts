import { count, formatNumber } from "../../base/words";
import { hasCode } from "../../contracts/errors/errors";
import type { NamedBatcher } from "./named-batcher";

/** Adds `total` rows to a batcher in several steps, and can say at any moment how many of them are in. */
export class RowAdder {
  added = 0;
  /** The rows of a call that is under way, or that ended without an answer. */
  #unsure = 0;

  constructor(
    private readonly batcher: NamedBatcher,
    private readonly total: number,
  ) {}

  /** Whether any row is, or may be, in the batcher. */
  get hasBegun(): boolean {
    return this.added + this.#unsure > 0;
  }

  async add(rows: readonly unknown[], signal?: AbortSignal): Promise<void> {
    // An empty addition waits for room like any other. If that wait is given up, the rows have surely not been stored.
    await this.batcher.add([], { signal });
    this.#unsure = rows.length;
    try {
      await this.batcher.add(rows, { signal });
      this.added += rows.length;
      this.#unsure = 0;
    } catch (error) {
      if (hasCode(error, "NOT_SENDABLE", "STORAGE_FAILED", "BATCHER_DONE")) this.#unsure = 0;
      if (!hasCode(error, "NOT_SENDABLE") || rows.length === 1) throw error;
      // The rows may be too large for one call.
      const half = Math.ceil(rows.length / 2);
      await this.add(rows.slice(0, half), signal);
      await this.add(rows.slice(half), signal);
    }
  }

  describeProgress(): string {
    const { added, total } = this;
    const known = added === 0 ? "None" : `The first ${formatNumber(added)}`;
    const rest = this.#unsure === 0 ? "" : ` The next ${formatNumber(this.#unsure)} may or may not have been.`;
    return `${known} of ${count(total, "row")} ${added === 1 ? "was" : "were"} added to "${this.batcher.name}".${rest}`;
  }
}
