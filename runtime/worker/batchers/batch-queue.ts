import { Queue } from "../../base/queue";
import { rowsForBatch } from "../../contracts/batchers/options";
import type { BatcherOptions } from "../../contracts/options/types";
import { type Draw, randomDraws, takeRandom } from "../../data/batching/random";
import type { RowJournal, StoredRow } from "./row-journal";

/** Decides which of a journal's rows make the next batch, and when that is ready. */
export class BatchQueue {
  readonly #givenBack = new Queue<StoredRow[]>();
  /** The rows that a shuffling batcher draws from. */
  readonly #buffer: StoredRow[] = [];
  readonly #draw: Draw | undefined;
  /** With this many rows waiting, a batch is ready. */
  readonly #enough: number;
  #lastFullBatchMs = 0;
  #bufferedSinceMs = 0;

  constructor(
    private readonly journal: RowJournal,
    private readonly options: BatcherOptions,
  ) {
    const { shuffleBufferMinSize, shuffleSeed } = options;
    this.#draw = shuffleBufferMinSize === undefined ? undefined : randomDraws(shuffleSeed);
    this.#enough = rowsForBatch(options);
  }

  /** Milliseconds until a batch is ready if nothing else happens: 0 if one is, `Infinity` if none will be. */
  get readyInMs(): number {
    const waiting = this.#waiting;
    if (this.#givenBack.length > 0 || waiting >= (this.journal.isDone ? 1 : this.#enough)) return 0;
    const { maxWaitS } = this.options;
    if (waiting === 0 || maxWaitS === undefined) return Infinity;
    const oldestMs = this.#buffer.length > 0 ? this.#bufferedSinceMs : (this.journal.oldestUnreadMs ?? 0);
    // A shuffle buffer always holds old rows, so for it the wait is that since batches stopped coming by themselves.
    const sinceMs = this.#draw ? Math.max(oldestMs, this.#lastFullBatchMs) : oldestMs;
    return Math.max(0, sinceMs + maxWaitS * 1000 - performance.now());
  }

  /** A batch must be ready. */
  take(): StoredRow[] {
    const again = this.#givenBack.shift();
    if (again) return again;
    const { journal } = this;
    const draw = this.#draw;
    const buffer = this.#buffer;
    const length = Math.min(this.options.batchSize, this.#waiting);
    if (!draw) return Array.from({ length }, () => journal.read());

    // Filling to the same level each time makes the order depend on the seed, and not on how the rows arrived.
    if (buffer.length === 0) this.#bufferedSinceMs = journal.oldestUnreadMs ?? 0;
    while (buffer.length < this.#enough && journal.unread > 0) buffer.push(journal.read());
    if (buffer.length === this.#enough) this.#lastFullBatchMs = performance.now();
    return Array.from({ length }, () => takeRandom(buffer, draw));
  }

  giveBack(batch: StoredRow[]): void {
    this.#givenBack.push(batch);
  }

  get #waiting(): number {
    return this.journal.unread + this.#buffer.length;
  }
}
