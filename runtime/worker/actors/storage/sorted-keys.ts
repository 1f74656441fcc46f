import type { EntryRange } from "../../../storage/state-journal";

const MAX_CHUNK_LENGTH = 512;

/** A sorted set of strings. It is kept in short chunks, so that adding a key moves few others however many there are. */
export class SortedKeys {
  /** No chunk is empty. */
  readonly #chunks: string[][] = [];

  add(key: string): void {
    const { chunkIndex, chunk, index } = this.#locate(key);
    if (!chunk) this.#chunks.push([key]);
    if (!chunk || chunk[index] === key) return;
    chunk.splice(index, 0, key);
    if (chunk.length > MAX_CHUNK_LENGTH) this.#chunks.splice(chunkIndex + 1, 0, chunk.splice(MAX_CHUNK_LENGTH / 2));
  }

  delete(key: string): void {
    const { chunkIndex, chunk, index } = this.#locate(key);
    if (chunk?.[index] !== key) return;
    chunk.splice(index, 1);
    if (chunk.length === 0) this.#chunks.splice(chunkIndex, 1);
  }

  /** The set must not change while this is iterated. */
  *within({ start = "", end, reverse }: EntryRange): Generator<string, undefined> {
    const step = reverse ? -1 : 1;
    let { chunkIndex, chunk, index } = this.#locate(reverse ? end : start);
    if (reverse) index--;
    while (chunk) {
      const key = chunk[index];
      if (key === undefined) {
        chunkIndex += step;
        chunk = this.#chunks[chunkIndex];
        index = chunk && reverse ? chunk.length - 1 : 0;
      } else {
        if (key < start || (end !== undefined && key >= end)) return;
        yield key;
        index += step;
      }
    }
  }

  /** Where the key is or would go. Without a key, this is the place after the last one. */
  #locate(key: string | undefined): { chunkIndex: number; chunk: string[] | undefined; index: number } {
    const isBelow = (other: string): boolean => key === undefined || other < key;
    const chunksBelow = countWhile(this.#chunks, (each) => isBelow(each.at(-1) as string));
    const chunkIndex = Math.min(chunksBelow, this.#chunks.length - 1);
    const chunk = this.#chunks[chunkIndex];
    return { chunkIndex, chunk, index: chunk ? countWhile(chunk, isBelow) : 0 };
  }
}

/** A binary search. The items that pass the test must come before all those that do not. */
function countWhile<Item>(items: readonly Item[], test: (item: Item) => boolean): number {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (test(items[middle] as Item)) low = middle + 1;
    else high = middle;
  }
  return low;
}
