import { closeSync, openSync, readSync, rmSync } from "node:fs";
import { ignore } from "../../base/deferred";
import type { ReviveHandle } from "../../contracts/values/value-reader";
import { Journal } from "../../storage/journal";
import { confirmLease } from "../../storage/lock/lease";
import { Block, type BlockFile, RowState } from "./block";
import { blockRecord, changesIn, type EncodedRows, encodeRows, type RowChange, rowsIn } from "./row-records";
import { firstEndingAfter, forEachRun, packRuns, type RowSet, RUN_BYTES, type Runs } from "./runs";

/** What a change takes in the progress log, apart from its rows. */
const CHANGE_BYTES = 40;

/**
 * One of the journals that hold a batcher's rows. It is open only while rows are added to it, so that a long queue does
 * not use up the process's descriptors.
 */
export class Segment implements BlockFile {
  /** In the order of their rows' numbers. */
  blocks: Block[] = [];
  /** The number after that of the last row. */
  endRow: number;
  size: number;
  unfinished = 0;
  liveBytes = 0;
  /** A journal of format 1 says itself that its batcher is done. */
  saysDone = false;

  #journal: Journal | undefined;
  /** How many rows the `take` changes have removed. */
  #takenRows = 0;

  /** Opens or creates the file. The rows that it holds count as added at `nowMs`. */
  constructor(
    readonly path: string,
    firstRow: number,
    nowMs: number,
  ) {
    this.endRow = firstRow;
    this.#journal = Journal.open(path, (record, offset) => {
      this.#apply(changesIn(record, path), offset, record.length, nowMs);
    });
    this.size = this.#journal.size;
  }

  get finishedRows(): RowSet {
    const runs: Runs = [];
    for (const block of this.blocks) block.addFinishedTo(runs);
    return packRuns(runs);
  }

  /** The most that `finishedRows` takes once it is encoded, in whatever order the rows are finished from now on. */
  get maxFinishedBytes(): number {
    const range = this.endRow - (this.blocks[0]?.firstRow ?? this.endRow);
    return CHANGE_BYTES + Math.min(range / 8, RUN_BYTES * (this.unfinished + this.blocks.length));
  }

  /** Stores the lists as one block, with one sync. */
  add(firstRow: number, lists: readonly EncodedRows[], nowMs: number): Block {
    const count = lists.reduce((sum, list) => sum + list.count, 0);
    const changes: RowChange[] = [["block", firstRow, count]];
    const record = blockRecord(changes, lists);
    const journal = this.#open();
    this.#apply(changes, journal.append(record), record.length, nowMs);
    this.size = journal.size;
    return this.blocks.at(-1) as Block;
  }

  read(offset: number, bytes: number): Buffer {
    if (this.#journal) return this.#journal.read(offset, bytes);
    const descriptor = openSync(this.path, "r");
    try {
      const record = Buffer.allocUnsafe(bytes);
      return record.subarray(0, readSync(descriptor, record, 0, bytes, offset));
    } finally {
      closeSync(descriptor);
    }
  }

  /** Visits those of the rows from `first` up to `end` that this segment holds. */
  forEachRow(first: number, end: number, visit: (block: Block, index: number) => void): void {
    for (let position = firstEndingAfter(this.blocks, first); position < this.blocks.length; position++) {
      const block = this.blocks[position] as Block;
      if (block.firstRow >= end) return;
      const endIndex = Math.min(end, block.endRow) - block.firstRow;
      for (let index = Math.max(0, first - block.firstRow); index < endIndex; index++) visit(block, index);
    }
  }

  /** Rewrites the file without its finished rows. If that fails, the file stays as it was. */
  compact(revive: ReviveHandle): void {
    const live = this.blocks.filter(({ unfinished }) => unfinished > 0);
    const places: { block: Block; offset: number; bytes: number }[] = [];
    try {
      const journal = this.#open();
      journal.rewrite((append) => {
        for (const block of live) {
          const record = this.#withoutFinishedRows(block, revive);
          places.push({ block, offset: append(record), bytes: record.length });
        }
      });
      this.size = journal.size;
    } finally {
      this.close();
    }
    for (const { block, offset, bytes } of places) block.placeAt(offset, bytes);
    this.blocks = live;
  }

  remove(): void {
    confirmLease();
    this.close();
    rmSync(this.path, { force: true });
  }

  close(): void {
    this.#journal?.close();
    this.#journal = undefined;
  }

  #open(): Journal {
    this.#journal ??= Journal.open(this.path, ignore);
    return this.#journal;
  }

  /** A finished row leaves `undefined` behind, so that the others keep their numbers. */
  #withoutFinishedRows(block: Block, revive: ReviveHandle): Uint8Array {
    const values = rowsIn(this.read(block.offset, block.bytes), revive);
    const kept = Array.from(block.states, (state, index) => (state === RowState.finished ? undefined : values[index]));
    const finished: Runs = [];
    block.addFinishedTo(finished);
    const changes: RowChange[] = [
      ["block", block.firstRow, kept.length],
      ["finish", finished],
    ];
    return blockRecord(changes, [encodeRows(kept)]);
  }

  #apply(changes: readonly RowChange[], offset: number, bytes: number, nowMs: number): void {
    let firstRow = this.endRow;
    let count = 0;
    const finished: Runs[] = [];
    for (const change of changes) {
      switch (change[0]) {
        case "block":
          [, firstRow, count] = change;
          break;
        case "add":
          count += change[1].length;
          break;
        case "finish":
          finished.push(change[1]);
          break;
        case "take":
          finished.push([this.#takenRows, change[1]]);
          this.#takenRows += change[1];
          break;
        case "done":
          this.saysDone = true;
      }
    }
    const added = count > 0 ? new Block(this, firstRow, count, nowMs) : undefined;
    if (added) {
      this.blocks.push(added);
      this.endRow = added.endRow;
    }
    for (const runs of finished) {
      forEachRun(runs, (first, end) => this.forEachRow(first, end, (block, index) => block.finish(index)));
    }
    added?.placeAt(offset, bytes);
  }
}
