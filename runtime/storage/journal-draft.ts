import * as fs from "node:fs";
import { type Bookmark, FIRST_BOOKMARK, readBytes, writeBookmark, writeRecord } from "./journal-layout";
import { checkLease, confirmLease } from "./lock/lease";

/**
 * The file that is to replace a journal. Nothing in it counts until `Journal.replaceWith` has taken it, so its appends
 * are not synced, and a kill leaves only a `.tmp` file. Its owner must hand it over or discard it.
 */
export class JournalDraft {
  readonly path: string;
  readonly descriptor: number;
  size = 0;
  bookmark: Bookmark | undefined;
  #syncedSize = 0;

  constructor(journalPath: string) {
    confirmLease();
    this.path = `${journalPath}.tmp`;
    this.descriptor = fs.openSync(this.path, "w+", 0o600);
  }

  get unsyncedBytes(): number {
    return this.size - this.#syncedSize;
  }

  /** Leaves room for a bookmark, which is possible only before the first record. */
  reserveBookmark(): void {
    this.size = FIRST_BOOKMARK.end;
    this.setBookmark(FIRST_BOOKMARK.start);
  }

  setBookmark(start: number): void {
    this.bookmark = { start, end: this.size };
    writeBookmark(this.descriptor, this.bookmark);
  }

  /** Returns the offset of the record's bytes. */
  append(record: Uint8Array): number {
    this.size = writeRecord(this.descriptor, this.size, record);
    return this.size - record.length;
  }

  read(offset: number, length: number): Buffer {
    return readBytes(this.descriptor, offset, length);
  }

  sync(): void {
    fs.fdatasyncSync(this.descriptor);
    this.#syncedSize = this.size;
  }

  discard(): void {
    // A successor's draft has the same name.
    checkLease();
    fs.closeSync(this.descriptor);
    fs.rmSync(this.path, { force: true });
  }
}
