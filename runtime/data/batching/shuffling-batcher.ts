import { shufflingBatcherOptions } from "../../contracts/data/batching-options";
import { troupeError } from "../../contracts/errors/errors";
import type { ShufflingBatcherOptions } from "../../contracts/options/types";
import { type BatcherInterface, type Block, BlockForm, type Column, doneError, noBatchError } from "./blocks";
import { type Draw, randomDraws } from "./random";
import { ShuffleBuffer } from "./shuffle-buffer";

/**
 * Gives batches whose rows are drawn at random from all that it holds. Each row is copied in once and out once.
 *
 * @example
 * const batcher = new ShufflingBatcher({ batchSize: 32, shuffleBufferMinSize: 10_000, shuffleSeed: 7 });
 * for (const block of blocks) {
 *   batcher.add(block);
 *   while (batcher.hasBatch()) train(batcher.nextBatch());
 * }
 */
export class ShufflingBatcher<B extends Block | object = unknown[]> implements BatcherInterface<B> {
  readonly #batchSize: number;
  /** How many rows must stay held after a batch, until `doneAdding()`. */
  readonly #minRows: number;
  readonly #draw: Draw;
  readonly #form = new BlockForm();
  #buffer: ShuffleBuffer | undefined;
  /** The indexes drawn for a batch. The array is kept, since making a typed array is slow. */
  #picks = new Uint32Array();
  #rows = 0;
  #isDone = false;

  constructor(options: ShufflingBatcherOptions) {
    const given = shufflingBatcherOptions.check({ ...options }, "options of ShufflingBatcher");
    this.#batchSize = given.batchSize;
    this.#minRows = Math.max(given.shuffleBufferMinSize ?? 0, this.#batchSize);
    this.#draw = randomDraws(given.shuffleSeed);
  }

  add(block: B): void {
    if (this.#isDone) throw doneError();
    if (!this.canAdd()) {
      throw troupeError("BACK_PRESSURE", "The shuffle buffer is full. Take batches until canAdd() is true.");
    }
    const columns = this.#form.columnsOf(block);
    if (!columns) return;
    this.#buffer ??= new ShuffleBuffer(columns);
    this.#buffer.append(columns, this.#rows);
    this.#rows += (columns[0] as Column).length;
  }

  /** The block's own size plays no part, so that a block of any size gets in sooner or later. */
  canAdd(_block?: B): boolean {
    return !this.#isDone && this.#rows <= 2 * this.#minRows;
  }

  doneAdding(): void {
    this.#isDone = true;
  }

  hasBatch(): boolean {
    return this.#rows >= this.#batchSize + (this.#isDone ? 0 : this.#minRows);
  }

  hasAny(): boolean {
    return this.#rows > 0;
  }

  nextBatch(): B {
    const isReady = this.#isDone ? this.hasAny() : this.hasBatch();
    if (!this.#buffer || !isReady) throw noBatchError();
    const held = this.#rows;
    const size = Math.min(this.#batchSize, held);
    if (this.#picks.length !== size) this.#picks = new Uint32Array(size);
    const picks = this.#picks;
    for (let index = 0; index < size; index++) picks[index] = this.#draw(held - index);
    const columns = this.#buffer.take(picks, held);
    this.#rows -= size;
    if (this.#rows === 0) this.#buffer = undefined;
    return this.#form.blockOf(columns) as B;
  }
}
