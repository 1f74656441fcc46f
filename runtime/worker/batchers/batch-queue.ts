import type { Clock } from "../../base/clock";
import { randomId } from "../../base/ids";
import { Queue } from "../../base/queue";
import { rowsForBatch } from "../../contracts/batchers/options";
import type { BatcherOptions } from "../../contracts/options/types";
import { type Draw, randomDraws, takeRandom } from "../../data/batching/random";
import type { Batch } from "./batch";
import type { StoredRow } from "./block";
import type { RowJournal } from "./row-journal";

/**
 * Decides which of a journal's rows make the next batch, and when that batch is ready. A batch that a consumer gave back
 * goes out again as it was, before any new batch.
 */
export class BatchQueue {
  readonly #givenBack = new Queue<Batch>();
  /** The rows that a shuffling batcher has read from the journal, and draws its batches from. */
  readonly #shuffleBuffer: StoredRow[] = [];
  /** Absent for a batcher that keeps its rows in order. */
  readonly #draw: Draw | undefined;
  /** With this many rows waiting, a batch is ready. */
  readonly #rowsForBatch: number;
  #lastFullBatchMs = 0;
  /** When the row arrived with which the shuffle buffer stopped being empty. */
  #bufferedSinceMs = 0;

  constructor(
    private readonly journal: RowJournal,
    private readonly options: BatcherOptions,
    private readonly clock: Clock,
  ) {
    const { shuffleBufferMinSize, shuffleSeed } = options;
    this.#draw = shuffleBufferMinSize === undefined ? undefined : randomDraws(shuffleSeed);
    this.#rowsForBatch = rowsForBatch(options);
  }

  /** Milliseconds until a batch is ready if nothing else happens: 0 if it is ready, `Infinity` if it never will be. */
  get readyInMs(): number {
    const waiting = this.#waitingRows;
    const needed = this.journal.isDone ? 1 : this.#rowsForBatch;
    if (this.#givenBack.length > 0 || waiting >= needed) return 0;
    const { maxWaitS } = this.options;
    if (waiting === 0 || maxWaitS === undefined) return Infinity;
    const oldestMs = this.#shuffleBuffer.length > 0 ? this.#bufferedSinceMs : (this.journal.oldestUnreadMs ?? 0);
    // A shuffle buffer always holds old rows, so its wait counts from the last batch that was ready without waiting.
    const sinceMs = this.#draw ? Math.max(oldestMs, this.#lastFullBatchMs) : oldestMs;
    return Math.max(0, sinceMs + maxWaitS * 1000 - this.clock.monotonicMs());
  }

  /** Call this only while `readyInMs` is 0. */
  take(): Batch {
    return this.#givenBack.shift() ?? { id: randomId(8), rows: this.#nextRows(), deliveries: 0, failure: undefined };
  }

  giveBack(batch: Batch): void {
    this.#givenBack.push(batch);
  }

  /** Forgets a batch, if it has been given back. */
  withdraw(batch: Batch): void {
    this.#givenBack.remove(batch);
  }

  #nextRows(): StoredRow[] {
    const length = Math.min(this.options.batchSize, this.#waitingRows);
    const draw = this.#draw;
    if (!draw) return Array.from({ length }, () => this.journal.read());
    this.#fillShuffleBuffer();
    return Array.from({ length }, () => takeRandom(this.#shuffleBuffer, draw));
  }

  /** Filling to the same level each time makes the order depend on the seed, and not on how the rows arrived. */
  #fillShuffleBuffer(): void {
    const { journal } = this;
    const buffer = this.#shuffleBuffer;
    if (buffer.length === 0) this.#bufferedSinceMs = journal.oldestUnreadMs ?? 0;
    while (buffer.length < this.#rowsForBatch && journal.unread > 0) buffer.push(journal.read());
    if (buffer.length === this.#rowsForBatch) this.#lastFullBatchMs = this.clock.monotonicMs();
  }

  get #waitingRows(): number {
    return this.journal.unread + this.#shuffleBuffer.length;
  }
}
