interface Entry<Item> {
  readonly item: Item;
  readonly atMs: number;
  /** Of the items with one time, the one that was added first comes first. */
  readonly order: number;
}

const MIN_ENTRIES_TO_PRUNE = 1024;

/**
 * Items in the order of their times, as a binary heap. An item is never removed by name. It drops out once `isWanted`
 * refuses it, which must be for good, and the index never grows to much more than twice the items that were wanted.
 */
export class TimerIndex<Item> {
  #heap: Entry<Item>[] = [];
  #added = 0;
  #pruneAbove = MIN_ENTRIES_TO_PRUNE;

  constructor(private readonly isWanted: (item: Item) => boolean) {}

  /** The earliest time, or `Infinity` if the index is empty. */
  get nextMs(): number {
    while (this.#heap[0] && !this.isWanted(this.#heap[0].item)) this.#removeFirst();
    return this.#heap[0]?.atMs ?? Infinity;
  }

  add(item: Item, atMs: number): void {
    const heap = this.#heap;
    const entry = { item, atMs, order: this.#added++ };
    let index = heap.length;
    while (index > 0) {
      const parentIndex = (index - 1) >> 1;
      const parent = heap[parentIndex] as Entry<Item>;
      if (compare(parent, entry) < 0) break;
      heap[index] = parent;
      index = parentIndex;
    }
    heap[index] = entry;
    if (heap.length > this.#pruneAbove) this.#prune();
  }

  /** Takes out the earliest item, if its time has come. */
  takeDue(nowMs: number): Item | undefined {
    if (this.nextMs > nowMs) return undefined;
    const item = this.#heap[0]?.item;
    this.#removeFirst();
    return item;
  }

  #removeFirst(): void {
    const heap = this.#heap;
    const last = heap.pop();
    if (!last || heap.length === 0) return;
    let index = 0;
    for (;;) {
      const leftIndex = 2 * index + 1;
      const left = heap[leftIndex];
      const right = heap[leftIndex + 1];
      const child = left && right && compare(right, left) < 0 ? right : left;
      if (!child || compare(last, child) < 0) break;
      heap[index] = child;
      index = child === left ? leftIndex : leftIndex + 1;
    }
    heap[index] = last;
  }

  #prune(): void {
    // A sorted array is a valid heap.
    this.#heap = this.#heap.filter(({ item }) => this.isWanted(item)).sort(compare);
    this.#pruneAbove = Math.max(MIN_ENTRIES_TO_PRUNE, 2 * this.#heap.length);
  }
}

function compare<Item>(first: Entry<Item>, second: Entry<Item>): number {
  return first.atMs - second.atMs || first.order - second.order;
}
