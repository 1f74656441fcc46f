import * as fs from "node:fs";
import { dirname } from "node:path";
import { messageOf } from "../base/thrown";
import { hasCode, troupeError } from "../contracts/errors/errors";
import { renameWithRetriesSync, syncFolder } from "./atomic-file";
import { JournalDraft } from "./journal-draft";
import {
  type Bookmark,
  classifyTail,
  FIRST_BOOKMARK,
  HEADER_BYTES,
  MARK_PREFIX,
  readBookmark,
  readBytes,
  readRecord,
  versionOf,
  writeBookmark,
  writeRecord,
} from "./journal-layout";
import { checkLease, confirmLease } from "./lock/lease";

/** To free the blocks of a larger file takes long enough to hold up calls. */
const LARGE_FILE_BYTES = 16 * 1024 * 1024;
const CLOSED = -1;

export interface JournalOptions {
  /** Whether the file ends in zeros that its owner has put there, so that records can be written over them on a full disk. */
  readonly isPadded?: boolean;
  /** Whether the file never outlasts its process, so that an append need not wait for the disk. */
  readonly isThrowaway?: boolean | undefined;
}

/**
 * An append-only file of checksummed records. A record is on disk when `append` returns, and is read back whole or not
 * at all. On opening, the remains of an interrupted append are dropped; any other damage is refused and left as it is.
 *
 * The journal is synchronous on purpose: calls that arrive during a sync wait in their socket, and share the next sync.
 * A process whose runtime has lost the state folder ends at its next write; see `Lease`.
 */
export class Journal {
  /**
   * Opens or creates the journal and replays it, from its bookmark if it has one. `offset` is where a record's bytes
   * lie, for `read`.
   */
  static open(path: string, replay: (record: Buffer, offset: number) => void, options: JournalOptions = {}): Journal {
    const { isPadded = false, isThrowaway = false } = options;
    confirmLease();
    fs.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    const descriptor = fs.openSync(path, fs.constants.O_RDWR | fs.constants.O_CREAT, 0o600);
    const journal = new Journal(path, descriptor, isThrowaway);
    try {
      journal.#replay(replay, isPadded);
      if (journal.size === 0) syncFolder(dirname(path));
      return journal;
    } catch (error) {
      journal.close();
      throw error;
    }
  }

  /** Reads the records up to the first that is not sound. This changes nothing, so another process may be appending. */
  static scan(path: string, visit: (record: Buffer) => void): void {
    const journal = new Journal(path, fs.openSync(path, "r"));
    try {
      journal.#readSoundRecords(visit);
    } finally {
      journal.close();
    }
  }

  /** The number of bytes up to the end of the last sound record. */
  size = 0;
  /** Only a journal that was made from a draft with room for a bookmark has one. */
  bookmark: Bookmark | undefined;
  /** The version of the layout in which the last replayed record was written. */
  #replayedVersion = 1;

  private constructor(
    readonly path: string,
    private descriptor: number,
    private readonly isThrowaway = false,
  ) {}

  /** Returns the offset of the record's bytes. If the write fails, the journal stays as it was. */
  append(record: Uint8Array): number {
    confirmLease();
    try {
      const end = writeRecord(this.descriptor, this.size, record);
      if (!this.isThrowaway) fs.fdatasyncSync(this.descriptor);
      confirmLease();
      this.size = end;
      return end - record.length;
    } catch (error) {
      checkLease();
      if (this.descriptor !== CLOSED) fs.ftruncateSync(this.descriptor, this.size);
      throw this.#storageFailed(error);
    }
  }

  read(offset: number, length: number): Buffer {
    return readBytes(this.descriptor, offset, length);
  }

  /** Lets later replays begin at `start`. The next append syncs this, and until then the last bookmark is as good. */
  setBookmark(start: number): void {
    confirmLease();
    const bookmark = { start, end: this.size };
    writeBookmark(this.descriptor, bookmark);
    this.bookmark = bookmark;
  }

  /** Replaces the whole journal, in one step, by what `fill` appends. Meanwhile `read` still sees the old records. */
  rewrite(fill: (append: (record: Uint8Array) => number) => void): void {
    let draft: JournalDraft | undefined;
    try {
      draft = new JournalDraft(this.path);
      fill(draft.append.bind(draft));
      this.replaceWith(draft);
    } catch (error) {
      checkLease();
      draft?.discard();
      throw this.#storageFailed(error);
    }
  }

  /** Takes ownership of the draft, unless this throws. In that case the journal stays as it was. */
  replaceWith(draft: JournalDraft): void {
    draft.sync();
    confirmLease();
    // Windows cannot replace a file that is open. Elsewhere the old file's blocks are freed when it is closed.
    if (process.platform === "win32" || this.size < LARGE_FILE_BYTES) this.close();
    try {
      renameWithRetriesSync(draft.path, this.path);
    } catch (error) {
      checkLease();
      if (this.descriptor === CLOSED) this.descriptor = fs.openSync(this.path, "r+");
      throw error;
    }
    if (this.descriptor !== CLOSED) closeInBackground(this.descriptor);
    this.descriptor = draft.descriptor;
    this.size = draft.size;
    this.bookmark = draft.bookmark;
    syncFolder(dirname(this.path));
    checkLease();
  }

  close(): void {
    if (this.descriptor !== CLOSED) fs.closeSync(this.descriptor);
    this.descriptor = CLOSED;
  }

  #replay(replay: (record: Buffer, offset: number) => void, isPadded: boolean): void {
    const fileSize = this.#readSoundRecords(replay);
    if (this.bookmark && this.size < this.bookmark.end) throw this.#damaged();
    if (this.bookmark === FIRST_BOOKMARK) {
      // A bookmark that points past the end would seem right again once the file has grown.
      writeBookmark(this.descriptor, FIRST_BOOKMARK);
      fs.fdatasyncSync(this.descriptor);
    }
    const restBytes = fileSize - this.size;
    const tailBytes = isPadded ? this.read(this.size, restBytes).findLastIndex((byte) => byte !== 0) + 1 : restBytes;
    if (tailBytes > 0) this.#dropInterruptedAppend(tailBytes, fileSize);
  }

  /** Returns the size of the file. */
  #readSoundRecords(visit: (record: Buffer, offset: number) => void): number {
    const bookmark = readBookmark(this.descriptor);
    const fileSize = fs.fstatSync(this.descriptor).size;
    // The user may have cut the file, or a backup may have taken its size before it read the bookmark.
    this.bookmark = bookmark && bookmark.end > fileSize ? FIRST_BOOKMARK : bookmark;
    this.size = this.bookmark?.start ?? 0;
    let record = readRecord(this.descriptor, this.size, fileSize);
    while (record) {
      visit(record.bytes, this.size + HEADER_BYTES);
      this.size += HEADER_BYTES + record.bytes.length;
      this.#replayedVersion = record.version;
      record = readRecord(this.descriptor, this.size, fileSize);
    }
    return fileSize;
  }

  /**
   * Only the last append can have been cut short, and nobody was told that it had succeeded, so it may be dropped. A sound
   * record after a bad one means that acknowledged data is damaged, and only the user may throw such data away.
   */
  #dropInterruptedAppend(tailBytes: number, fileSize: number): void {
    const header = this.read(this.size, HEADER_BYTES);
    const tail = classifyTail(header, tailBytes);
    // Versions never go down within a file, so an earlier version's record can only be a part of a stored value.
    const lowestVersion = Math.max(this.#replayedVersion, versionOf(header) ?? 1);
    if (tail === "damaged" || this.#hasRecordAfter(this.size, fileSize, lowestVersion)) throw this.#damaged();
    if (tail === "garbled") {
      console.warn(`The last ${tailBytes} bytes of ${this.path} are garbled, as by a power cut, and were dropped.`);
    }
    confirmLease();
    fs.ftruncateSync(this.descriptor, this.size);
  }

  #hasRecordAfter(position: number, fileSize: number, lowestVersion: number): boolean {
    const windowBytes = 1024 * 1024;
    for (let start = position + 1; start < fileSize; start += windowBytes) {
      // The windows overlap, so that a mark on a boundary is found.
      const window = this.read(start, windowBytes + MARK_PREFIX.length);
      for (let index = window.indexOf(MARK_PREFIX); index >= 0; index = window.indexOf(MARK_PREFIX, index + 1)) {
        const record = readRecord(this.descriptor, start + index, fileSize);
        if (record && record.version >= lowestVersion) return true;
      }
    }
    return false;
  }

  #damaged(): Error {
    return troupeError(
      "STATE_DAMAGED",
      `${this.path} is damaged at byte ${this.size}, and was left as it is. Restore it from a backup, cut it there to keep what comes before, or move it away to start empty.`,
    );
  }

  #storageFailed(cause: unknown): Error {
    if (hasCode(cause, "STORAGE_FAILED")) return cause as Error;
    const message = `Could not write ${this.path}: ${messageOf(cause)}. Nothing was changed; check the disk and try again.`;
    return troupeError("STORAGE_FAILED", message, { cause });
  }
}

function closeInBackground(descriptor: number): void {
  fs.close(descriptor, (error) => {
    if (error) console.error("Could not close a journal that has been replaced:", error);
  });
}
