import { Queue } from "../../base/queue";
import { orderedBatcherOptions } from "../../contracts/data/batching-options";
import {
  type BatcherInterface,
  blankLike,
  type Block,
  BlockForm,
  type Column,
  doneError,
  isTyped,
  noBatchError,
  sliceOf,
} from "./blocks";

interface QueuedBlock {
  readonly block: unknown;
  readonly columns: readonly Column[];
  readonly rows: number;
}

/**
 * Cuts blocks of any size into batches of one size, in order. It copies no block, and a batch that lies within one
 * block is a view of its typed arrays. So leave a block alone once it has been added.
 *
 * @example
 * const batcher = new Batcher<number[]>({ batchSize: 2 });
 * batcher.add([1, 2, 3]);
 * while (batcher.hasBatch()) console.log(batcher.nextBatch());
 */
export class Batcher<B extends Block | object = unknown[]> implements BatcherInterface<B> {
  readonly #batchSize: number | null;
  readonly #form = new BlockForm();
  readonly #blocks = new Queue<QueuedBlock>();
  /** How many rows of the oldest block have been given out. */
  #taken = 0;
  #rows = 0;
  #isDone = false;

  /** With a `batchSize` of `null`, each block is a batch. */
  constructor(options: { batchSize: number | null }) {
    this.#batchSize = orderedBatcherOptions.check({ ...options }, "options of Batcher").batchSize;
  }

  add(block: B): void {
    if (this.#isDone) throw doneError();
    const columns = this.#form.columnsOf(block);
    if (!columns) return;
    const rows = (columns[0] as Column).length;
    this.#blocks.push({ block, columns, rows });
    this.#rows += rows;
  }

  canAdd(_block?: B): boolean {
    return !this.#isDone;
  }

  doneAdding(): void {
    this.#isDone = true;
  }

  hasBatch(): boolean {
    return this.#rows >= (this.#batchSize ?? 1);
  }

  hasAny(): boolean {
    return this.#rows > 0;
  }

  nextBatch(): B {
    const oldest = this.#blocks.peek();
    if (!oldest || !(this.#isDone || this.hasBatch())) throw noBatchError();
    if (this.#batchSize === null) {
      this.#advance(oldest, oldest.rows);
      return oldest.block as B;
    }
    const size = Math.min(this.#batchSize, this.#rows);
    const first = this.#take(size);
    let missing = size - (first[0] as Column).length;
    if (missing === 0) return this.#form.blockOf(first) as B;

    // The batch spans several blocks, so its rows have to be copied.
    const pieces = [first];
    while (missing > 0) {
      const piece = this.#take(missing);
      pieces.push(piece);
      missing -= (piece[0] as Column).length;
    }
    const columns = first.map((_, index) => {
      const columnPieces = pieces.map((piece) => piece[index] as Column);
      return concatenated(columnPieces, size);
    });
    return this.#form.blockOf(columns) as B;
  }

  /** Takes at most `limit` rows, from the oldest block alone. */
  #take(limit: number): Column[] {
    const oldest = this.#blocks.peek() as QueuedBlock;
    const start = this.#taken;
    const end = Math.min(this.#taken + limit, oldest.rows);
    this.#advance(oldest, end - start);
    return oldest.columns.map((column) => sliceOf(column, start, end));
  }

  #advance(oldest: QueuedBlock, rows: number): void {
    this.#rows -= rows;
    this.#taken += rows;
    if (this.#taken < oldest.rows) return;
    this.#blocks.shift();
    this.#taken = 0;
  }
}

function concatenated(pieces: readonly Column[], length: number): Column {
  const first = pieces[0] as Column;
  if (!isTyped(first)) {
    const rows: unknown[] = [];
    for (const piece of pieces) {
      for (const row of piece) rows.push(row);
    }
    return rows;
  }
  const column = blankLike(first, length);
  let offset = 0;
  for (const piece of pieces) {
    column.set(piece as never, offset);
    offset += piece.length;
  }
  return column;
}
