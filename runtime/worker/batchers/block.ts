import { addRun, type Runs } from "./runs";

export const RowState = {
  unread: 0,
  /** In the shuffle buffer or in a batch. */
  read: 1,
  setAside: 2,
  finished: 3,
} as const;

/** A row that is on disk. Its number is `block.firstRow + index`, and never changes. */
export interface StoredRow {
  readonly block: Block;
  readonly index: number;
}

/** The file that holds a block. */
export interface BlockFile {
  unfinished: number;
  /** About how large the file would be without its finished rows. */
  liveBytes: number;
  read(offset: number, bytes: number): Buffer;
}

/** What a journal adds to each record. */
export const RECORD_HEADER_BYTES = 12;

/** The rows that one record holds. Their values stay on disk until one of them is delivered. */
export class Block {
  /** A `RowState` for each row. */
  readonly states: Uint8Array;
  readonly endRow: number;
  unfinished: number;
  /** Where the record lies in its file. */
  offset = 0;
  bytes = 0;
  /** The average size of a row on disk. */
  rowBytes = 0;
  /** The decoded rows, kept while only some of them have been delivered. */
  values: unknown[] | undefined;

  /** `addedMs` is on the monotonic clock. */
  constructor(
    readonly file: BlockFile,
    readonly firstRow: number,
    count: number,
    readonly addedMs: number,
  ) {
    this.states = new Uint8Array(count);
    this.endRow = firstRow + count;
    this.unfinished = count;
    file.unfinished += count;
  }

  /** Notes the record that holds the rows which are unfinished now. */
  placeAt(offset: number, bytes: number): void {
    const rowBytes = (bytes + RECORD_HEADER_BYTES) / Math.max(1, this.unfinished);
    this.file.liveBytes += (rowBytes - this.rowBytes) * this.unfinished;
    this.offset = offset;
    this.bytes = bytes;
    this.rowBytes = rowBytes;
  }

  /** Finishing a row twice is harmless. */
  finish(index: number): void {
    if (this.states[index] === RowState.finished) return;
    this.states[index] = RowState.finished;
    this.unfinished--;
    this.file.unfinished--;
    this.file.liveBytes -= this.rowBytes;
    if (this.unfinished === 0) this.values = undefined;
    else if (this.values) this.values[index] = undefined;
  }

  /** Keeps the decoded rows, but for those that are finished or set aside. */
  keep(values: unknown[]): void {
    if (this.values) return;
    this.states.forEach((state, index) => {
      if (state === RowState.finished || state === RowState.setAside) values[index] = undefined;
    });
    this.values = values;
  }

  addFinishedTo(runs: Runs): void {
    const { states, firstRow, unfinished } = this;
    if (unfinished === states.length) return;
    if (unfinished === 0) return addRun(runs, firstRow, states.length);
    states.forEach((state, index) => {
      if (state === RowState.finished) addRun(runs, firstRow + index, 1);
    });
  }
}

export function numberOf({ block, index }: StoredRow): number {
  return block.firstRow + index;
}
