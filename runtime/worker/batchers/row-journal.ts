import { Queue } from "../../base/queue";
import { decodeValue, type ReviveHandle } from "../../contracts/values/value-reader";
import { encodeValue } from "../../contracts/values/value-writer";
import { Journal } from "../../storage/journal";

/**
 * A record is a list of these. Rows are numbered from 0 in the order in which the journal adds them. `finish` removes
 * runs of them, each given as its first number and its length; `take` removes the oldest.
 */
type Entry = ["add", rows: unknown[]] | ["finish", runs: number[]] | ["take", count: number] | ["done"];

/** The rows of one record. They stay on disk until they are next in line. */
interface StoredAddition {
  offset: number;
  /** The number of its first row. */
  first: number;
  readonly length: number;
  readonly addedMs: number;
  /** For each row, 1 once it has been finished. */
  readonly finished: Uint8Array;
  unfinished: number;
}

/** A row that has been read, and stays in the journal until it is finished. */
export interface StoredRow {
  readonly value: unknown;
  readonly block: StoredAddition;
  readonly index: number;
}

const COMPACT_ABOVE_BYTES = 1024 * 1024;

/** Rows in a journal. They are read in order, once for each time that it is opened, and finished in any order. */
export class RowJournal {
  /** Rows that have not been finished. */
  rows = 0;
  /** Those of them that have not been read. */
  unread: number;
  isDone = false;

  readonly #journal: Journal;
  /** By their rows' numbers. */
  #blocks: StoredAddition[] = [];
  readonly #toRead = new Queue<StoredAddition>();
  #reading: { readonly values: unknown[]; index: number } | undefined;
  #added = 0;
  #taken = 0;
  #liveBytes = 0;

  constructor(
    path: string,
    private readonly revive: ReviveHandle,
  ) {
    this.#journal = Journal.open(path, (record, offset) => {
      this.#apply(decodeValue(record) as Entry[], offset, record.length);
    });
    for (const block of this.#toRead.drain()) if (block.unfinished > 0) this.#toRead.push(block);
    this.unread = this.rows;
  }

  /** When the oldest unread row arrived, by `performance.now()`. */
  get oldestUnreadMs(): number | undefined {
    return this.#toRead.peek()?.addedMs;
  }

  /** Stores several additions with one sync. */
  add(additions: readonly unknown[][]): void {
    const before = this.rows;
    this.#commit(additions.map((rows) => ["add", rows]));
    this.unread += this.rows - before;
  }

  markDone(): void {
    if (!this.isDone) this.#commit([["done"]]);
  }

  /** The oldest unread row. There must be one. */
  read(): StoredRow {
    const block = this.#toRead.peek() as StoredAddition;
    const reading = (this.#reading ??= { values: this.#valuesOf(block), index: block.finished.indexOf(0) });
    const { values, index } = reading;
    reading.index = block.finished.indexOf(0, index + 1);
    if (reading.index < 0) {
      this.#toRead.shift();
      this.#reading = undefined;
    }
    this.unread--;
    return { value: values[index], block, index };
  }

  finish(rows: readonly StoredRow[]): void {
    this.#commit([["finish", runsOf(rows.map(({ block, index }) => block.first + index))]]);
  }

  /** Rewrites the journal without the blocks that are finished, once those make up most of it. */
  compact(): void {
    if (this.#journal.size < COMPACT_ABOVE_BYTES + 3 * this.#liveBytes) return;
    const live = this.#blocks.filter(({ unfinished }) => unfinished > 0);
    const moves: Pick<StoredAddition, "offset" | "first">[] = [];
    let first = 0;
    this.#journal.rewrite((append) => {
      for (const block of live) {
        moves.push({ offset: append(this.#journal.read(block.offset, block.length)), first });
        const finished = [...block.finished.keys()].filter((index) => block.finished[index]);
        const runs = runsOf(finished.map((index) => first + index));
        if (runs.length > 0) append(encodeValue([["finish", runs]], "rows"));
        first += block.finished.length;
      }
      if (this.isDone) append(encodeValue([["done"]], "rows"));
    });
    this.#blocks = live.map((block, index) => Object.assign(block, moves[index]));
    this.#added = first;
  }

  close(): void {
    this.#journal.close();
  }

  #commit(entries: Entry[]): void {
    const record = encodeValue(entries, "rows");
    this.#apply(entries, this.#journal.append(record), record.length);
  }

  #apply(entries: readonly Entry[], offset: number, length: number): void {
    let added = 0;
    for (const entry of entries) {
      if (entry[0] === "add") added += entry[1].length;
      else if (entry[0] === "done") this.isDone = true;
      else if (entry[0] === "finish") this.#remove(entry[1]);
      else {
        this.#remove([this.#taken, entry[1]]);
        this.#taken += entry[1];
      }
    }
    if (added === 0) return;
    const finished = new Uint8Array(added);
    const block = { offset, length, first: this.#added, addedMs: performance.now(), finished, unfinished: added };
    this.#blocks.push(block);
    this.#toRead.push(block);
    this.#added += added;
    this.rows += added;
    this.#liveBytes += weightOf(block);
  }

  #remove(runs: readonly number[]): void {
    for (let run = 0; run < runs.length; run += 2) {
      const start = runs[run] as number;
      const end = start + (runs[run + 1] as number);
      for (let number = start; number < end;) {
        const block = this.#blockOf(number);
        const rows = Math.min(end, block.first + block.finished.length) - number;
        block.finished.fill(1, number - block.first, number - block.first + rows);
        block.unfinished -= rows;
        if (block.unfinished === 0) this.#liveBytes -= weightOf(block);
        this.rows -= rows;
        number += rows;
      }
    }
  }

  #blockOf(number: number): StoredAddition {
    let low = 0;
    let high = this.#blocks.length - 1;
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if ((this.#blocks[middle] as StoredAddition).first <= number) low = middle;
      else high = middle - 1;
    }
    return this.#blocks[low] as StoredAddition;
  }

  #valuesOf({ offset, length }: StoredAddition): unknown[] {
    const entries = decodeValue(this.#journal.read(offset, length), this.revive) as Entry[];
    return entries.flatMap((entry) => (entry[0] === "add" ? entry[1] : []));
  }
}

/** About the most that a block takes in a compacted journal, with the records' headers and its `finish` entry. */
function weightOf({ length, finished }: StoredAddition): number {
  return length + 40 + 4 * finished.length;
}

function runsOf(numbers: readonly number[]): number[] {
  const runs: number[] = [];
  let next = -1;
  for (const number of numbers) {
    if (number === next) runs.push((runs.pop() as number) + 1);
    else runs.push(number, 1);
    next = number + 1;
  }
  return runs;
}
