import * as fs from "node:fs";
import { dirname } from "node:path";
import { buf as crc32 } from "crc-32";
import { messageOf } from "../base/thrown";
import { hasCode, troupeError } from "../contracts/errors/errors";
import { renameWithRetriesSync, syncFolder } from "./atomic-file";
import { checkLease, confirmLease } from "./lock/lease";

// A record is a header and then at least one byte. The header holds a mark, which also names the version of this layout,
// the number of those bytes, and their CRC-32. The layout must stay readable by later releases.
const MARK = Buffer.from("TRJ1");
const LENGTH_OFFSET = 4;
const CHECKSUM_OFFSET = 8;
const HEADER_BYTES = 12;

const CLOSED = -1;

/**
 * An append-only file of checksummed records. A record is on disk when `append` returns, and is read back whole or not
 * at all. On opening, the remains of an interrupted append are dropped; any other damage is refused and left as it is.
 *
 * The journal is synchronous on purpose: calls that arrive during a sync wait in their socket, and share the next sync.
 * A process whose runtime has lost the state folder ends at its next write; see `Lease`.
 */
export class Journal {
  /**
   * Opens or creates the journal and replays it. `offset` is where a record's bytes lie, for `read`. A file that
   * `isPadded` ends in zeros that its owner has put there, so that records can be written over them on a full disk.
   */
  static open(path: string, replay: (record: Buffer, offset: number) => void, { isPadded = false } = {}): Journal {
    confirmLease();
    fs.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    const descriptor = fs.openSync(path, fs.constants.O_RDWR | fs.constants.O_CREAT, 0o600);
    const journal = new Journal(path, descriptor);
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
      journal.#readSoundRecords(visit, fs.fstatSync(journal.descriptor).size);
    } finally {
      journal.close();
    }
  }

  /** The number of bytes up to the end of the last sound record. */
  size = 0;

  private constructor(
    readonly path: string,
    private descriptor: number,
  ) {}

  /** Returns the offset of the record's bytes. If the write fails, the journal stays as it was. */
  append(record: Uint8Array): number {
    confirmLease();
    try {
      const end = writeRecord(this.descriptor, this.size, record);
      fs.fdatasyncSync(this.descriptor);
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
    const bytes = Buffer.allocUnsafe(length);
    return bytes.subarray(0, fs.readSync(this.descriptor, bytes, 0, length, offset));
  }

  /** Replaces the whole journal, in one step, by what `fill` appends. Meanwhile `read` still sees the old records. */
  rewrite(fill: (append: (record: Uint8Array) => number) => void): void {
    confirmLease();
    const temporary = `${this.path}.tmp`;
    let descriptor = CLOSED;
    let size = 0;
    try {
      descriptor = fs.openSync(temporary, "w+", 0o600);
      fill((record) => {
        size = writeRecord(descriptor, size, record);
        return size - record.length;
      });
      fs.fdatasyncSync(descriptor);
      confirmLease();
      // Windows cannot replace a file that is open.
      this.close();
      renameWithRetriesSync(temporary, this.path);
    } catch (error) {
      checkLease();
      if (descriptor !== CLOSED) fs.closeSync(descriptor);
      fs.rmSync(temporary, { force: true });
      if (this.descriptor === CLOSED) this.descriptor = fs.openSync(this.path, "r+");
      throw this.#storageFailed(error);
    }
    this.descriptor = descriptor;
    this.size = size;
    syncFolder(dirname(this.path));
    checkLease();
  }

  close(): void {
    if (this.descriptor !== CLOSED) fs.closeSync(this.descriptor);
    this.descriptor = CLOSED;
  }

  #replay(replay: (record: Buffer, offset: number) => void, isPadded: boolean): void {
    const fileSize = fs.fstatSync(this.descriptor).size;
    this.#readSoundRecords(replay, fileSize);
    const restBytes = fileSize - this.size;
    const tailBytes = isPadded ? this.read(this.size, restBytes).findLastIndex((byte) => byte !== 0) + 1 : restBytes;
    if (tailBytes > 0) this.#dropInterruptedAppend(tailBytes, fileSize);
  }

  #readSoundRecords(visit: (record: Buffer, offset: number) => void, fileSize: number): void {
    let record = this.#recordAt(0, fileSize);
    while (record) {
      visit(record, this.size + HEADER_BYTES);
      this.size += HEADER_BYTES + record.length;
      record = this.#recordAt(this.size, fileSize);
    }
  }

  /**
   * Only the last append can have been cut short, and nobody was told that it had succeeded, so it may be dropped. A sound
   * record after a bad one means that acknowledged data is damaged, and only the user may throw such data away.
   */
  #dropInterruptedAppend(tailBytes: number, fileSize: number): void {
    const tail = classifyTail(this.read(this.size, HEADER_BYTES), tailBytes);
    if (tail === "damaged" || this.#hasRecordAfter(this.size, fileSize)) {
      throw troupeError(
        "STATE_DAMAGED",
        `${this.path} is damaged at byte ${this.size}, and was left as it is. Restore it from a backup, cut it there to keep what comes before, or move it away to start empty.`,
      );
    }
    if (tail === "garbled") {
      console.warn(`The last ${tailBytes} bytes of ${this.path} are garbled, as by a power cut, and were dropped.`);
    }
    confirmLease();
    fs.ftruncateSync(this.descriptor, this.size);
  }

  /** The bytes of the record that begins at `position`, if a whole and sound record does. */
  #recordAt(position: number, fileSize: number): Buffer | undefined {
    const header = this.read(position, HEADER_BYTES);
    if (header.length < HEADER_BYTES || MARK.compare(header, 0, MARK.length) !== 0) return undefined;
    const length = header.readUInt32LE(LENGTH_OFFSET);
    // Zeros would pass for an empty record and its checksum.
    if (length === 0 || position + HEADER_BYTES + length > fileSize) return undefined;
    const record = this.read(position + HEADER_BYTES, length);
    return crc32(record, length) === header.readInt32LE(CHECKSUM_OFFSET) ? record : undefined;
  }

  #hasRecordAfter(position: number, fileSize: number): boolean {
    const windowBytes = 1024 * 1024;
    for (let start = position + 1; start < fileSize; start += windowBytes) {
      // The windows overlap, so that a mark on a boundary is found.
      const window = this.read(start, windowBytes + MARK.length);
      for (let index = window.indexOf(MARK); index >= 0; index = window.indexOf(MARK, index + 1)) {
        if (this.#recordAt(start + index, fileSize)) return true;
      }
    }
    return false;
  }

  #storageFailed(cause: unknown): Error {
    if (hasCode(cause, "STORAGE_FAILED")) return cause as Error;
    const message = `Could not write ${this.path}: ${messageOf(cause)}. Nothing was changed; check the disk and try again.`;
    return troupeError("STORAGE_FAILED", message, { cause });
  }
}

/**
 * Tells from their header what the bytes after the last sound record are. A kill leaves an append `cut` short, and a
 * power cut may leave it `garbled`, with zeros in any part. Neither leaves a different mark, or more bytes than one record
 * has, so such a tail is `damaged`.
 */
function classifyTail(header: Buffer, tailBytes: number): "cut" | "garbled" | "damaged" {
  const mark = header.subarray(0, MARK.length);
  if (mark.some((byte, index) => byte !== 0 && byte !== MARK[index])) return "damaged";
  if (header.length < HEADER_BYTES) return "cut";
  if (!mark.equals(MARK) || header.readInt32LE(CHECKSUM_OFFSET) === 0) return "garbled";
  const excess = tailBytes - HEADER_BYTES - header.readUInt32LE(LENGTH_OFFSET);
  if (excess === 0) return "garbled";
  return excess < 0 ? "cut" : "damaged";
}

/** Returns the position at which the record ends. */
function writeRecord(descriptor: number, position: number, record: Uint8Array): number {
  const bytes = Buffer.allocUnsafe(HEADER_BYTES + record.length);
  MARK.copy(bytes);
  bytes.writeUInt32LE(record.length, LENGTH_OFFSET);
  bytes.writeInt32LE(crc32(record, record.length), CHECKSUM_OFFSET);
  bytes.set(record, HEADER_BYTES);
  for (let written = 0; written < bytes.length;) {
    written += fs.writeSync(descriptor, bytes, written, bytes.length - written, position + written);
  }
  return position + bytes.length;
}
