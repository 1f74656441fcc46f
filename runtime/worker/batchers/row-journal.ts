import type { Clock } from "../../base/clock";
import { Queue } from "../../base/queue";
import { isDiskFull } from "../../base/system-errors";
import type { BatcherOptions } from "../../contracts/options/types";
import type { ReviveHandle } from "../../contracts/values/value-reader";
import { DiskReserve } from "../../storage/disk-reserve";
import type { Batch, Failure } from "./batch";
import { type Block, numberOf, RowState, type StoredRow } from "./block";
import { ProgressLog } from "./progress-log";
import type { EncodedRows } from "./row-records";
import { forEachRun, packRuns, type RowSet, RUN_BYTES, type Runs, runsOf, unpackRuns } from "./runs";
import { Segments } from "./segments";

/** What the progress log holds. This is a stored format, which later releases must go on reading. */
type ProgressChange =
  | ["finish", rows: RowSet]
  | ["done"]
  /** No new row gets a lower number than this. */
  | ["next", row: number]
  | BatchChange
  /** The batch is no longer set aside, and has had no delivery. */
  | ["requeue", id: string];

/** Replaces what was said of the batch before. It is forgotten once its rows are finished. */
type BatchChange = ["batch", id: string, runs: Runs, deliveries: number, failure: Failure | undefined];

/** The progress log grows in steps of this size, and is never smaller. */
const LOG_STEP_BYTES = 16 * 1024;
/** The most room that the log holds for batches which may yet be set aside. */
const MAX_LOG_SLACK_BYTES = 256 * 1024;
/** What a batch takes in the log apart from its runs, together with the change that requeues it. */
const BATCH_BYTES = 72;
/** A shuffle makes a run of each row of a batch. The log holds room for the deliveries of this many such batches. */
const SHUFFLED_BATCHES = 8;
/** For rewriting a segment on a full disk, and for a file system that needs room even to write over a file. */
const RESERVE_BYTES = 64 * 1024;

/**
 * The rows of a named batcher, on disk. Rows are read in order and finished in any order. Reading is not recorded, so
 * after the journal is opened again, every unfinished row is read again, unless it belongs to a saved batch.
 *
 * The rows lie in `Segments`, and what has become of them in a `ProgressLog`. A row is accepted only while the log holds
 * the room to record its end, so a batcher can be drained however full the disk gets.
 */
export class RowJournal {
  /** How many rows are neither finished nor set aside. */
  rows = 0;
  /** How many of those have not been read. */
  unread = 0;
  isDone = false;

  readonly #segments: Segments;
  readonly #progress: ProgressLog<ProgressChange>;
  readonly #reserve: DiskReserve;
  /** The batches that the log knows, with the room that each takes there. */
  readonly #saved = new Map<Batch, number>();
  #savedBytes = 0;
  /** The blocks that have unread rows, and the index of the next such row in the first of them. */
  readonly #toRead = new Queue<Block>();
  #readIndex = 0;
  #nextRow: number;
  #isDoneLogged = false;
  #isReserveWhole = false;

  /** `path` ends in `.journal`. The other files have the same name with other endings. */
  constructor(
    path: string,
    private readonly options: BatcherOptions,
    revive: ReviveHandle,
    clock: Clock,
  ) {
    const stem = path.replace(/\.journal$/, "");
    this.#reserve = new DiskReserve(`${stem}.reserve`);
    this.#segments = new Segments(path, revive, clock);
    this.#nextRow = this.#segments.endRow;
    const batches = new Map<string, BatchChange>();
    const replay = (change: ProgressChange): void => this.#replay(change, batches);
    this.#progress = new ProgressLog(`${stem}.progress`, replay, () => this.#snapshot());
    this.isDone = this.#isDoneLogged || this.#segments.all.some(({ saysDone }) => saysDone);
    for (const block of this.#segments.blocksFrom(0)) this.#enqueue(block);
    for (const [, id, runs, deliveries, failure] of batches.values()) this.#restore({ id, deliveries, failure }, runs);
  }

  get savedBatches(): Batch[] {
    return [...this.#saved.keys()];
  }

  /** When the oldest unread row arrived, on the monotonic clock. */
  get oldestUnreadMs(): number | undefined {
    return this.unread > 0 ? this.#seekUnread().addedMs : undefined;
  }

  /** Takes the room on the disk that finishing the present rows will need. Throws if it cannot. */
  holdRoom(): void {
    if (this.#nextRow === 0 && this.#segments.all.length === 0) this.#segments.begin(0);
    this.#holdRoomFor(0, 0);
  }

  /** Stores several lists of rows with one sync. At least one of them has a row. */
  add(lists: readonly EncodedRows[]): void {
    const count = lists.reduce((sum, list) => sum + list.count, 0);
    const bytes = lists.reduce((sum, list) => sum + list.bytes.length, 0);
    this.#holdRoomFor(count, bytes);
    const block = this.#segments.add(this.#nextRow, lists);
    this.#nextRow = block.endRow;
    this.#enqueue(block);
  }

  markDone(): void {
    if (!this.#isDoneLogged) this.#commit([["done"]]);
    this.#isDoneLogged = true;
    this.isDone = true;
  }

  /** The oldest unread row. Call this only while `unread` is above 0. */
  read(): StoredRow {
    const block = this.#seekUnread();
    const index = this.#readIndex;
    block.states[index] = RowState.read;
    this.unread--;
    return { block, index };
  }

  /** The oldest rows from the number `from`, whether read or not, that are neither finished nor set aside. */
  *oldest(from: number): Generator<StoredRow, void> {
    for (const block of this.#segments.blocksFrom(from)) {
      if (block.unfinished === 0) continue;
      for (let index = Math.max(0, from - block.firstRow); index < block.states.length; index++) {
        const state = block.states[index];
        if (state === RowState.unread || state === RowState.read) yield { block, index };
      }
    }
  }

  /** Removes the batches' rows for good, whether or not they are set aside. */
  finish(batches: readonly Batch[]): void {
    const rows = batches.flatMap((batch) => batch.rows);
    this.#commit([["finish", packRuns(runsOf(rows.map(numberOf)))]]);
    for (const { block, index } of rows) block.finish(index);
    for (const batch of batches) {
      if (!batch.failure) this.rows -= batch.rows.length;
      this.#savedBytes -= this.#saved.get(batch) ?? 0;
      this.#saved.delete(batch);
    }
  }

  /** Sets a batch aside or, with `undefined`, takes it back. This lasts only once the batch has been saved. */
  setFailure(batch: Batch, failure: Failure | undefined): void {
    if (failure && !batch.failure) this.rows -= batch.rows.length;
    if (!failure && batch.failure) this.rows += batch.rows.length;
    batch.failure = failure;
    for (const { block, index } of batch.rows) {
      block.states[index] = failure ? RowState.setAside : RowState.read;
      // A batch may stay set aside for long, so the decoded rows of its blocks leave it out.
      block.values = undefined;
    }
  }

  /** Records the batches as they are now: their rows, their deliveries and whether they are set aside. */
  save(batches: readonly Batch[]): void {
    const unsaved = batches.filter((batch) => !this.#saved.has(batch));
    const sizes = unsaved.map((batch) => bytesOfBatch(changeOf(batch)[2]));
    const addedBytes = sizes.reduce((sum, size) => sum + size, 0);
    // The snapshot must always leave room for a finish, so more batches are saved only if the log can take them.
    if (addedBytes > 0) this.#progress.growTo(roundedUp(this.#neededLogBytes(0) + addedBytes));
    this.#commit(batches.map(changeOf));
    unsaved.forEach((batch, index) => this.#saved.set(batch, sizes[index] as number));
    this.#savedBytes += addedBytes;
  }

  /** Records that batches are no longer set aside and have had no delivery, and only then changes them. */
  takeBack(batches: readonly Batch[]): void {
    const saved = batches.filter((batch) => this.#saved.has(batch));
    this.#commit(saved.map(({ id }) => ["requeue", id]));
    for (const batch of batches) {
      batch.deliveries = 0;
      this.setFailure(batch, undefined);
    }
  }

  /**
   * Gives the room of finished rows back to the disk, and says whether there was any. It takes more trouble over that
   * while the disk is short of room.
   */
  reclaim(isShortOfRoom: boolean, alsoLastFile = isShortOfRoom || this.isDone): boolean {
    const bytesBefore = this.#segments.bytes;
    try {
      // A journal of format 1 may be the only one to say so.
      if (this.isDone) this.markDone();
      this.#segments.removeFinished(alsoLastFile);
      this.#segments.compact(isShortOfRoom ? this.#reserve : undefined);
      if (isShortOfRoom) this.#isReserveWhole = this.#segments.bytes > 0 && this.#reserve.fill(RESERVE_BYTES);
      if (this.#segments.all.length === 0 && alsoLastFile) this.#progress.shrinkTo(2 * LOG_STEP_BYTES);
    } catch {
      // Nothing is lost: the files are only longer than they need be, and the next call tries again.
    }
    return this.#segments.bytes < bytesBefore;
  }

  /** Like `reclaim`, with the steps that would be too costly at each finish. */
  tidy(isShortOfRoom: boolean): void {
    this.#segments.forgetFailures();
    this.reclaim(isShortOfRoom, true);
  }

  close(): void {
    this.#segments.close();
    this.#progress.close();
  }

  #holdRoomFor(newRows: number, newBytes: number): void {
    const { batchSize, shuffleBufferMinSize, maxDeliveries } = this.options;
    const savesShuffled = shuffleBufferMinSize !== undefined && maxDeliveries !== undefined;
    const shuffledBytes = savesShuffled ? RUN_BYTES * Math.min(this.rows + newRows, SHUFFLED_BATCHES * batchSize) : 0;
    const slackBytes = Math.min(MAX_LOG_SLACK_BYTES, (this.#segments.bytes + newBytes) / 64);
    this.#progress.growTo(roundedUp(this.#neededLogBytes(newRows) + shuffledBytes + slackBytes + LOG_STEP_BYTES / 2));
    if (this.#isReserveWhole || this.rows + newRows === 0) return;
    this.#reserve.grow(RESERVE_BYTES);
    this.#isReserveWhole = true;
  }

  /** Enough for the largest snapshot that finishing can lead to, together with a finish of all rows. */
  #neededLogBytes(newRows: number): number {
    const finishedBytes = this.#segments.all.reduce((sum, segment) => sum + segment.maxFinishedBytes, newRows / 8);
    return LOG_STEP_BYTES / 4 + this.#savedBytes + 2 * finishedBytes;
  }

  #commit(changes: ProgressChange[]): void {
    for (;;) {
      try {
        return this.#progress.append(changes);
      } catch (error) {
        if (!isDiskFull(error) || !this.#reserve.release(LOG_STEP_BYTES)) throw error;
        this.#isReserveWhole = false;
      }
    }
  }

  #snapshot(): ProgressChange[] {
    const finishes = this.#segments.all.map(({ finishedRows }): ProgressChange => ["finish", finishedRows]);
    const changes: ProgressChange[] = [["next", this.#nextRow], ...finishes, ...this.savedBatches.map(changeOf)];
    if (this.isDone) changes.push(["done"]);
    return changes;
  }

  #replay(change: ProgressChange, batches: Map<string, BatchChange>): void {
    // The files of these rows may be gone. A new row with one of their numbers would be taken for the old row.
    const skipNumbers = (_first: number, end: number): void => {
      this.#nextRow = Math.max(this.#nextRow, end);
    };
    switch (change[0]) {
      case "finish": {
        const runs = unpackRuns(change[1]);
        this.#segments.forEachRow(runs, (block, index) => block.finish(index));
        return forEachRun(runs, skipNumbers);
      }
      case "batch":
        batches.set(change[1], change);
        return forEachRun(change[2], skipNumbers);
      case "requeue":
        batches.set(change[1], ["batch", change[1], batches.get(change[1])?.[2] ?? [], 0, undefined]);
        return;
      case "next":
        return skipNumbers(0, change[1]);
      case "done":
        this.#isDoneLogged = true;
    }
  }

  #restore({ id, deliveries, failure }: Omit<Batch, "rows">, runs: Runs): void {
    const batch: Batch = { id, rows: [], deliveries, failure: undefined };
    this.#segments.forEachRow(runs, (block, index) => {
      if (block.states[index] === RowState.unread) batch.rows.push({ block, index });
    });
    if (batch.rows.length === 0) return;
    this.unread -= batch.rows.length;
    this.setFailure(batch, failure);
    const bytes = bytesOfBatch(runs);
    this.#saved.set(batch, bytes);
    this.#savedBytes += bytes;
  }

  #enqueue(block: Block): void {
    if (block.unfinished > 0) this.#toRead.push(block);
    this.rows += block.unfinished;
    this.unread += block.unfinished;
  }

  /** Moves on to the oldest unread row, and gives its block. */
  #seekUnread(): Block {
    for (;;) {
      const block = this.#toRead.peek() as Block;
      const { states } = block;
      while (this.#readIndex < states.length && states[this.#readIndex] !== RowState.unread) this.#readIndex++;
      if (this.#readIndex < states.length) return block;
      this.#toRead.shift();
      this.#readIndex = 0;
    }
  }
}

function changeOf({ id, rows, deliveries, failure }: Batch): BatchChange {
  return ["batch", id, runsOf(rows.map(numberOf)), deliveries, failure];
}

function bytesOfBatch(runs: Runs): number {
  return BATCH_BYTES + (RUN_BYTES * runs.length) / 2;
}

function roundedUp(bytes: number): number {
  return Math.ceil(bytes / LOG_STEP_BYTES) * LOG_STEP_BYTES;
}
