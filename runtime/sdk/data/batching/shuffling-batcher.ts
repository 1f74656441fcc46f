import { troupeError } from "../../../protocol/errors";
import { checkOptions, type Rule } from "../../calls/call-options";
import {
  type BatcherInterface,
  blankLike,
  type Block,
  BlockForm,
  checkSize,
  type Column,
  doneError,
  isTyped,
  noBatchError,
  type TypedArray,
} from "./blocks";
import { type Draw, randomDraws } from "./random";

export interface ShufflingBatcherOptions {
  batchSize: number;
  /** Rows that stay held after each batch, until `doneAdding()`. More mix better, but delay the first batch. Default: `batchSize`. */
  shuffleBufferMinSize?: number;
  /** The same seed and the same calls give the same batches. Default: a fresh one. */
  shuffleSeed?: number | null;
}

const SIZE: Rule = ["", () => true];
const RULES = {
  batchSize: SIZE,
  shuffleBufferMinSize: SIZE,
  shuffleSeed: ["a whole number", (value) => value === null || Number.isInteger(value)],
} satisfies Record<keyof ShufflingBatcherOptions, Rule>;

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
  readonly #minRows: number;
  readonly #draw: Draw;
  readonly #form = new BlockForm();
  #stores: Store[] | undefined;
  #picks = new Uint32Array();
  #rows = 0;
  #isDone = false;

  constructor(options: ShufflingBatcherOptions) {
    const given = checkOptions({ ...options }, RULES, "options of ShufflingBatcher");
    this.#batchSize = checkSize("batchSize", given.batchSize, 1);
    this.#minRows = Math.max(checkSize("shuffleBufferMinSize", given.shuffleBufferMinSize ?? 0, 0), this.#batchSize);
    this.#draw = randomDraws(given.shuffleSeed);
  }

  add(block: B): void {
    if (this.#isDone) throw doneError();
    if (!this.canAdd())
      throw troupeError("BACK_PRESSURE", "The shuffle buffer is full. Take batches until canAdd() is true.");
    const columns = this.#form.columnsOf(block);
    if (!columns) return;
    this.#stores ??= columns.map((column) => (isTyped(column) ? new TypedStore(column) : new ArrayStore()));
    this.#stores.forEach((store, index) => store.append(columns[index] as Column, this.#rows));
    this.#rows += (columns[0] as Column).length;
  }

  /** The block's own size plays no part, so that one of any size gets in sooner or later. */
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
    if (!this.#stores || !(this.#isDone ? this.hasAny() : this.hasBatch())) throw noBatchError();
    const held = this.#rows;
    const size = Math.min(this.#batchSize, held);
    if (this.#picks.length !== size) this.#picks = new Uint32Array(size);
    const picks = this.#picks;
    for (let index = 0; index < size; index++) picks[index] = this.#draw(held - index);
    const columns = this.#stores.map((store) => store.take(picks, held));
    this.#rows -= size;
    if (this.#rows === 0) this.#stores = undefined;
    return this.#form.blockOf(columns) as B;
  }
}

/** One column of the rows that are held. */
interface Store {
  append(column: Column, held: number): void;
  /** Takes the value at each pick in turn, and fills the gap with the last value. */
  take(picks: Uint32Array, held: number): Column;
}

class ArrayStore implements Store {
  readonly #values: unknown[] = [];

  append(column: Column): void {
    for (const value of column) this.#values.push(value);
  }

  take(picks: Uint32Array, held: number): Column {
    const values = this.#values;
    const batch: unknown[] = [];
    let last = held;
    for (const pick of picks) {
      batch.push(values[pick]);
      values[pick] = values[--last];
    }
    values.length = last;
    return batch;
  }
}

/** Making a typed array costs more than drawing a small batch, so batches are views of slabs with this many values. */
const SLAB_VALUES = 4096;

class TypedStore implements Store {
  #values: TypedArray;
  #slab: TypedArray;
  #used = 0;

  constructor(like: TypedArray) {
    this.#values = this.#slab = blankLike(like, 0);
  }

  append(column: Column, held: number): void {
    if (held + column.length > this.#values.length) {
      const larger = blankLike(this.#values, Math.max(2 * held, held + column.length));
      larger.set(this.#values.subarray(0, held) as never);
      this.#values = larger;
    }
    this.#values.set(column as never, held);
  }

  take(picks: Uint32Array, held: number): Column {
    if (this.#used + picks.length > this.#slab.length) {
      this.#slab = blankLike(this.#values, Math.max(picks.length, SLAB_VALUES));
      this.#used = 0;
    }
    // Every kind of typed array is indexed alike.
    const [values, slab] = [this.#values as Float64Array, this.#slab as Float64Array];
    const start = this.#used;
    for (let index = 0; index < picks.length; index++) {
      const pick = picks[index] as number;
      slab[start + index] = values[pick] as number;
      values[pick] = values[held - 1 - index] as number;
    }
    return slab.subarray(start, (this.#used += picks.length));
  }
}
