import { Queue } from "../../base/queue";
import { decodeValue, type ReviveHandle } from "../../contracts/values/value-reader";
import { encodeValue } from "../../contracts/values/value-writer";
import { Journal } from "../../storage/journal";

/**
 * Each record of the journal is an encoded list of these. This is a stored format, which later releases must go on
 * reading. Rows are numbered from 0, in the order in which the journal adds them.
 */
type RowChange =
  | ["add", rows: unknown[]]
  /** Removes runs of rows. Each run is two numbers in the list: its first row and its length. */
  | ["finish", runs: number[]]
  /** Removes the oldest rows. Troupe reads this change, but does not write it. */
  | ["take", count: number]
  | ["done"];

/** The rows that one record adds. Their values stay on disk until they are next in line. */
interface StoredAddition {
  /** Where the record lies in the journal. */
  offset: number;
  readonly recordBytes: number;
  firstRow: number;
  readonly addedMs: number;
  /** For each row, 1 once it has been finished. */
  readonly finished: Uint8Array;
  unfinished: number;
}

/**
 * A row that has been read, and stays in the journal until it is finished. It holds no row number, because compaction
 * numbers the rows anew.
 */
export interface StoredRow {
  readonly value: unknown;
  readonly addition: StoredAddition;
  readonly index: number;
}

const COMPACT_ABOVE_BYTES = 1024 * 1024;

/**
 * The rows of a named batcher, on disk. Rows are read in order and finished in any order. Reading is not recorded, so
 * after the journal is opened again, every unfinished row is read again. Each change is on disk before it shows here.
 */
export class RowJournal {
  /** How many rows have not been finished. */
  rows = 0;
  /** How many of the unfinished rows have not been read. */
  unread: number;
  isDone = false;

  readonly #journal: Journal;
  /** In the order of their rows' numbers. */
  #additions: StoredAddition[] = [];
  readonly #toRead = new Queue<StoredAddition>();
  /** The values of the first addition of `#toRead`, and the index of its next unfinished row. */
  #reading: { readonly values: unknown[]; index: number } | undefined;
  #nextRowNumber = 0;
  /** How many rows the `take` changes have removed. */
  #takenRows = 0;
  /** About how large the journal would be after compaction. */
  #liveBytes = 0;

  constructor(
    path: string,
    private readonly revive: ReviveHandle,
  ) {
    this.#journal = Journal.open(path, (record, offset) => {
      this.#apply(decodeValue(record) as RowChange[], offset, record.length);
    });
    for (const addition of this.#toRead.drain()) {
      if (addition.unfinished > 0) this.#toRead.push(addition);
    }
    this.unread = this.rows;
  }

  /** When the oldest unread row arrived, by `performance.now()`. */
  get oldestUnreadMs(): number | undefined {
    return this.#toRead.peek()?.addedMs;
  }

  /** Stores several lists of rows with one sync. */
  add(lists: readonly unknown[][]): void {
    const before = this.rows;
    this.#commit(lists.map((rows) => ["add", rows]));
    this.unread += this.rows - before;
  }

  markDone(): void {
    if (!this.isDone) this.#commit([["done"]]);
  }

  /** The oldest unread row. Call this only while `unread` is above 0. */
  read(): StoredRow {
    const addition = this.#toRead.peek() as StoredAddition;
    this.#reading ??= { values: this.#valuesOf(addition), index: addition.finished.indexOf(0) };
    const { values, index } = this.#reading;
    this.#reading.index = addition.finished.indexOf(0, index + 1);
    if (this.#reading.index < 0) {
      this.#toRead.shift();
      this.#reading = undefined;
    }
    this.unread--;
    return { value: values[index], addition, index };
  }

  finish(rows: readonly StoredRow[]): void {
    const numbers = rows.map(({ addition, index }) => addition.firstRow + index);
    this.#commit([["finish", runsOf(numbers)]]);
  }

  /** Rewrites the journal without the additions that are wholly finished, once those make up most of it. */
  compact(): void {
    if (this.#journal.size < COMPACT_ABOVE_BYTES + 3 * this.#liveBytes) return;
    const live = this.#additions.filter(({ unfinished }) => unfinished > 0);
    // The additions learn their new places only after the rewrite, which may fail and leave the old file as it was.
    const moves: Pick<StoredAddition, "offset" | "firstRow">[] = [];
    let firstRow = 0;
    this.#journal.rewrite((append) => {
      for (const { offset, recordBytes, finished } of live) {
        const newOffset = append(this.#journal.read(offset, recordBytes));
        moves.push({ offset: newOffset, firstRow });
        const finishedIndexes = [...finished.keys()].filter((index) => finished[index]);
        const runs = runsOf(finishedIndexes.map((index) => firstRow + index));
        if (runs.length > 0) append(encodeValue([["finish", runs]], "rows"));
        firstRow += finished.length;
      }
      if (this.isDone) append(encodeValue([["done"]], "rows"));
    });
    // The objects are changed in place, since the rows that have been read refer to them.
    live.forEach((addition, index) => Object.assign(addition, moves[index]));
    this.#additions = live;
    this.#nextRowNumber = firstRow;
  }

  close(): void {
    this.#journal.close();
  }

  #commit(changes: RowChange[]): void {
    const record = encodeValue(changes, "rows");
    const offset = this.#journal.append(record);
    this.#apply(changes, offset, record.length);
  }

  #apply(changes: readonly RowChange[], offset: number, recordBytes: number): void {
    let addedRows = 0;
    for (const [kind, argument] of changes) {
      if (kind === "add") {
        addedRows += argument.length;
      } else if (kind === "done") {
        this.isDone = true;
      } else if (kind === "finish") {
        this.#markFinished(argument);
      } else {
        this.#markFinished([this.#takenRows, argument]);
        this.#takenRows += argument;
      }
    }
    if (addedRows === 0) return;
    const addition = {
      offset,
      recordBytes,
      firstRow: this.#nextRowNumber,
      addedMs: performance.now(),
      finished: new Uint8Array(addedRows),
      unfinished: addedRows,
    };
    this.#additions.push(addition);
    this.#toRead.push(addition);
    this.#nextRowNumber += addedRows;
    this.rows += addedRows;
    this.#liveBytes += compactedBytes(addition);
  }

  #markFinished(runs: readonly number[]): void {
    for (let run = 0; run < runs.length; run += 2) {
      let rowNumber = runs[run] as number;
      const end = rowNumber + (runs[run + 1] as number);
      // A run may span several additions.
      while (rowNumber < end) {
        const addition = this.#additionOf(rowNumber);
        const index = rowNumber - addition.firstRow;
        const count = Math.min(end - rowNumber, addition.finished.length - index);
        addition.finished.fill(1, index, index + count);
        addition.unfinished -= count;
        if (addition.unfinished === 0) this.#liveBytes -= compactedBytes(addition);
        this.rows -= count;
        rowNumber += count;
      }
    }
  }

  /** Finds the addition that holds a row, by binary search. */
  #additionOf(rowNumber: number): StoredAddition {
    let low = 0;
    let high = this.#additions.length - 1;
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if ((this.#additions[middle] as StoredAddition).firstRow <= rowNumber) low = middle;
      else high = middle - 1;
    }
    return this.#additions[low] as StoredAddition;
  }

  #valuesOf({ offset, recordBytes }: StoredAddition): unknown[] {
    const changes = decodeValue(this.#journal.read(offset, recordBytes), this.revive) as RowChange[];
    return changes.flatMap(([kind, argument]) => (kind === "add" ? argument : []));
  }
}

/** About the most that an addition takes in a compacted journal, with the records' headers and its `finish` change. */
function compactedBytes({ recordBytes, finished }: StoredAddition): number {
  return recordBytes + 40 + 4 * finished.length;
}

/** Row numbers as the runs of a `finish` change: 3, 4, 5, 9 becomes 3, 3, 9, 1. */
function runsOf(numbers: readonly number[]): number[] {
  const runs: number[] = [];
  let next = -1;
  for (const number of numbers) {
    if (number === next) (runs[runs.length - 1] as number)++;
    else runs.push(number, 1);
    next = number + 1;
  }
  return runs;
}
