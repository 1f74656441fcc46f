import { blankLike, type Column, isTyped, type TypedArray } from "./blocks";

/**
 * The rows that a shuffle holds, stored as columns. The rows always fill the first `held` places of every column, with no
 * gaps, so a random row is just a random index. The caller keeps that count, and passes it to each method.
 */
export class ShuffleBuffer {
  readonly #stores: (unknown[] | TypedStore)[];
  /** The typed columns in fours. A last group that is short repeats its first column, which does no harm. */
  readonly #fours: Four[] = [];

  constructor(like: readonly Column[]) {
    this.#stores = like.map((column) => (isTyped(column) ? new TypedStore(column) : []));
    const typed = this.#stores.filter((store) => store instanceof TypedStore);
    for (let start = 0; start < typed.length; start += 4) {
      this.#fours.push([0, 1, 2, 3].map((offset) => typed[start + offset] ?? typed[start]) as Four);
    }
  }

  append(columns: readonly Column[], held: number): void {
    this.#stores.forEach((store, index) => {
      if (store instanceof TypedStore) store.append(columns[index] as TypedArray, held);
      else for (const value of columns[index] as Column) store.push(value);
    });
  }

  /** Removes the row at each index of `picks` in turn, and moves the last row into the gap. */
  take(picks: Uint32Array, held: number): Column[] {
    const batch = this.#stores.map((store) =>
      store instanceof TypedStore ? store.nextOutput(picks.length) : takeValues(store, picks),
    );
    for (const four of this.#fours) fillOutputs(four, picks, held);
    return batch;
  }
}

function takeValues(values: unknown[], picks: Uint32Array): unknown[] {
  const column: unknown[] = [];
  let last = values.length;
  for (const pick of picks) {
    column.push(values[pick]);
    last--;
    values[pick] = values[last];
  }
  values.length = last;
  return column;
}

type Four = [TypedStore, TypedStore, TypedStore, TypedStore];

/**
 * Does for four typed columns what `takeValues` does for one plain column. Reading at a random index waits for memory.
 * With the reads of four columns ahead of any write those waits overlap, so this takes a third of the time of four loops.
 */
function fillOutputs([first, second, third, fourth]: Four, picks: Uint32Array, held: number): void {
  const a = first.values;
  const b = second.values;
  const c = third.values;
  const d = fourth.values;
  const outA = first.output;
  const outB = second.output;
  const outC = third.output;
  const outD = fourth.output;
  for (let index = 0; index < picks.length; index++) {
    const last = held - 1 - index;
    const pick = picks[index] as number;
    const pickA = a[pick];
    const pickB = b[pick];
    const pickC = c[pick];
    const pickD = d[pick];
    const lastA = a[last];
    const lastB = b[last];
    const lastC = c[last];
    const lastD = d[last];
    outA[index] = pickA;
    outB[index] = pickB;
    outC[index] = pickC;
    outD[index] = pickD;
    a[pick] = lastA;
    b[pick] = lastB;
    c[pick] = lastC;
    d[pick] = lastD;
  }
}

/** Making a typed array costs more than drawing a small batch, so batches are views of slabs with this many values. */
const SLAB_VALUES = 4096;

/** Every kind of typed array is indexed alike. */
type Indexed = Record<number, unknown>;

/** One typed column of the buffer. Its array doubles when it is full. */
class TypedStore {
  /** The column of the batch that is being drawn. */
  output: Indexed = {};
  #values: TypedArray;
  #slab: TypedArray;
  #slabUsed = 0;

  constructor(like: TypedArray) {
    this.#values = blankLike(like, 0);
    this.#slab = this.#values;
  }

  get values(): Indexed {
    return this.#values;
  }

  append(column: TypedArray, held: number): void {
    if (held + column.length > this.#values.length) {
      const larger = blankLike(this.#values, Math.max(2 * held, held + column.length));
      larger.set(this.#values.subarray(0, held) as never);
      this.#values = larger;
    }
    this.#values.set(column as never, held);
  }

  /** Sets aside room for this column of the next batch, which `fillOutputs` then fills. */
  nextOutput(size: number): TypedArray {
    if (this.#slabUsed + size > this.#slab.length) {
      this.#slab = blankLike(this.#values, Math.max(size, SLAB_VALUES));
      this.#slabUsed = 0;
    }
    const output = this.#slab.subarray(this.#slabUsed, this.#slabUsed + size);
    this.#slabUsed += size;
    this.output = output;
    return output;
  }
}
