import { Journal } from "../../io/journal";
import { decodeValue, type ReviveHandle } from "../../io/value-reader";
import { encodeValue } from "../../io/value-writer";
import { Queue } from "../../protocol/queue";

/** A record is a list of these. `take` counts rows, not batches, so that it does not depend on the batch size. */
type Entry = ["add", rows: unknown[]] | ["take", count: number] | ["done"];

/** The rows of one record that are still to be taken. They stay on disk until they are next in line. */
interface Block {
  offset: number;
  readonly length: number;
  readonly rows: number;
}

const COMPACT_ABOVE_BYTES = 1024 * 1024;

/** A first-in-first-out queue of rows in a journal. Memory holds only the block that is being taken from. */
export class RowJournal {
  rows = 0;
  isDone = false;

  readonly #journal: Journal;
  readonly #blocks = new Queue<Block>();
  /** How many rows of the oldest block have been taken. */
  #taken = 0;
  #liveBytes = 0;
  #decoded: { readonly block: Block; readonly rows: unknown[] } | undefined;

  constructor(
    path: string,
    private readonly revive: ReviveHandle,
  ) {
    this.#journal = Journal.open(path, (record, offset) => {
      this.#apply(decodeValue(record) as Entry[], offset, record.length);
    });
  }

  /** Stores several additions with one sync. */
  add(additions: readonly unknown[][]): void {
    this.#commit(additions.map((rows) => ["add", rows]));
  }

  finish(): void {
    if (!this.isDone) this.#commit([["done"]]);
  }

  /** Removes the oldest rows, at most `limit`, and returns them. */
  take(limit: number): unknown[] {
    const batch: unknown[] = [];
    let skip = this.#taken;
    for (const block of this.#blocks) {
      if (batch.length === limit) break;
      for (const row of this.#rowsOf(block).slice(skip, skip + limit - batch.length)) batch.push(row);
      skip = 0;
    }
    this.#commit([["take", batch.length]]);
    return batch;
  }

  /** Rewrites the journal without the rows that were taken, once those make up most of it. */
  compact(): void {
    if (this.#journal.size < COMPACT_ABOVE_BYTES + 2 * this.#liveBytes) return;
    const offsets = new Map<Block, number>();
    this.#journal.rewrite((append) => {
      for (const block of this.#blocks) offsets.set(block, append(this.#journal.read(block.offset, block.length)));
      const rest: Entry[] = [["take", this.#taken]];
      append(encodeValue(this.isDone ? [...rest, ["done"]] : rest, "rows"));
    });
    for (const [block, offset] of offsets) block.offset = offset;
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
      else if (entry[0] === "take") this.#drop(entry[1]);
      else this.isDone = true;
    }
    if (added === 0) return;
    this.#blocks.push({ offset, length, rows: added });
    this.#liveBytes += length;
    this.rows += added;
  }

  #drop(count: number): void {
    this.rows -= count;
    this.#taken += count;
    for (let block; (block = this.#blocks.peek()) && this.#taken >= block.rows; this.#blocks.shift()) {
      this.#taken -= block.rows;
      this.#liveBytes -= block.length;
    }
  }

  #rowsOf(block: Block): unknown[] {
    if (this.#decoded?.block !== block) {
      const entries = decodeValue(this.#journal.read(block.offset, block.length), this.revive) as Entry[];
      this.#decoded = { block, rows: entries.flatMap((entry) => (entry[0] === "add" ? entry[1] : [])) };
    }
    return this.#decoded.rows;
  }
}
