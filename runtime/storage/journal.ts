import * as fs from "node:fs";
import { dirname } from "node:path";
import { buf as crc32 } from "crc-32";
import { messageOf } from "../base/thrown";
import { troupeError } from "../contracts/errors/errors";
import { renameWithRetriesSync, syncFolder } from "./atomic-file";

/** A record is this mark (which also versions the format), its length, its CRC-32, and then its bytes, of which it has at least one. */
const MARK = Buffer.from("TRJ1");
const HEADER_BYTES = 12;

/**
 * An append-only file of checksummed records. A record is on disk when `append` returns, and is read back whole or not
 * at all. It is synchronous on purpose: calls that arrive during a sync wait in the socket, and share the next one.
 */
export class Journal {
  /** Opens or creates the journal and replays it. `offset` is where a record's bytes lie, for `read`. */
  static open(path: string, replay: (record: Buffer, offset: number) => void): Journal {
    fs.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    const descriptor = fs.openSync(path, fs.constants.O_RDWR | fs.constants.O_CREAT, 0o600);
    const journal = new Journal(path, descriptor);
    try {
      journal.#replay(replay);
      if (journal.size === 0) syncFolder(dirname(path));
      return journal;
    } catch (error) {
      journal.close();
      throw error;
    }
  }

  size = 0;

  private constructor(
    readonly path: string,
    private descriptor: number,
  ) {}

  /** Returns the offset of the record's bytes. If it throws, the journal is as it was. */
  append(record: Uint8Array): number {
    try {
      const end = writeRecord(this.descriptor, this.size, record);
      fs.fdatasyncSync(this.descriptor);
      this.size = end;
      return end - record.length;
    } catch (error) {
      if (this.descriptor >= 0) fs.ftruncateSync(this.descriptor, this.size);
      throw this.#storageFailed(error);
    }
  }

  read(offset: number, length: number): Buffer {
    const bytes = Buffer.allocUnsafe(length);
    return bytes.subarray(0, fs.readSync(this.descriptor, bytes, 0, length, offset));
  }

  /** Replaces the whole journal, in one step, by what `fill` appends. `read` sees the old one until this returns. */
  rewrite(fill: (append: (record: Uint8Array) => number) => void): void {
    const temporary = `${this.path}.tmp`;
    let descriptor = -1;
    let size = 0;
    try {
      descriptor = fs.openSync(temporary, "w+", 0o600);
      fill((record) => (size = writeRecord(descriptor, size, record)) - record.length);
      fs.fdatasyncSync(descriptor);
      // Windows cannot replace a file that is open.
      this.close();
      renameWithRetriesSync(temporary, this.path);
    } catch (error) {
      if (descriptor >= 0) fs.closeSync(descriptor);
      fs.rmSync(temporary, { force: true });
      if (this.descriptor < 0) this.descriptor = fs.openSync(this.path, "r+");
      throw this.#storageFailed(error);
    }
    this.descriptor = descriptor;
    this.size = size;
    syncFolder(dirname(this.path));
  }

  close(): void {
    if (this.descriptor >= 0) fs.closeSync(this.descriptor);
    this.descriptor = -1;
  }

  #replay(replay: (record: Buffer, offset: number) => void): void {
    const fileSize = fs.fstatSync(this.descriptor).size;
    for (let record; (record = this.#recordAt(this.size, fileSize)); this.size += HEADER_BYTES + record.length) {
      replay(record, this.size + HEADER_BYTES);
    }
    if (this.size === fileSize) return;
    // Only the last append can have been cut short, and nobody was told that it succeeded. A sound record after a bad
    // one means damage to acknowledged data, which is not ours to throw away.
    const tail = tailOf(this.read(this.size, HEADER_BYTES), fileSize - this.size);
    if (tail === "damaged" || this.#hasRecordAfter(this.size, fileSize)) {
      throw troupeError(
        "STATE_DAMAGED",
        `${this.path} is damaged at byte ${this.size}, and was left as it is. Restore it from a backup, cut it there to keep what comes before, or move it away to start empty.`,
      );
    }
    if (tail === "garbled") {
      console.warn(
        `The last ${fileSize - this.size} bytes of ${this.path} are garbled, as by a power cut, and were dropped.`,
      );
    }
    fs.ftruncateSync(this.descriptor, this.size);
  }

  #recordAt(position: number, fileSize: number): Buffer | undefined {
    const header = this.read(position, HEADER_BYTES);
    if (header.length < HEADER_BYTES || MARK.compare(header, 0, MARK.length) !== 0) return undefined;
    const length = header.readUInt32LE(4);
    // Zeros would pass for an empty record and its checksum.
    if (length === 0 || position + HEADER_BYTES + length > fileSize) return undefined;
    const record = this.read(position + HEADER_BYTES, length);
    return crc32(record, length) === header.readInt32LE(8) ? record : undefined;
  }

  #hasRecordAfter(position: number, fileSize: number): boolean {
    const windowBytes = 1024 * 1024;
    for (let start = position + 1; start < fileSize; start += windowBytes) {
      const window = this.read(start, windowBytes + MARK.length);
      for (let index = window.indexOf(MARK); index >= 0; index = window.indexOf(MARK, index + 1)) {
        if (this.#recordAt(start + index, fileSize)) return true;
      }
    }
    return false;
  }

  #storageFailed(cause: unknown): Error {
    const message = `Could not write ${this.path}: ${messageOf(cause)}. Nothing was changed; check the disk and try again.`;
    return troupeError("STORAGE_FAILED", message, { cause });
  }
}

/**
 * What the `bytes` after the last sound record are, by their header. A kill leaves an append cut short, and a power cut
 * may leave zeros in any part of it. Neither leaves another mark, or more than one record.
 */
function tailOf(header: Buffer, bytes: number): "cut" | "garbled" | "damaged" {
  const mark = header.subarray(0, MARK.length);
  if (mark.some((byte, index) => byte !== 0 && byte !== MARK[index])) return "damaged";
  if (header.length < HEADER_BYTES) return "cut";
  if (!mark.equals(MARK) || header.readInt32LE(8) === 0) return "garbled";
  const excess = bytes - HEADER_BYTES - header.readUInt32LE(4);
  if (excess === 0) return "garbled";
  return excess < 0 ? "cut" : "damaged";
}

function writeRecord(descriptor: number, position: number, record: Uint8Array): number {
  const bytes = Buffer.allocUnsafe(HEADER_BYTES + record.length);
  MARK.copy(bytes);
  bytes.writeUInt32LE(record.length, 4);
  bytes.writeInt32LE(crc32(record, record.length), 8);
  bytes.set(record, HEADER_BYTES);
  for (let written = 0; written < bytes.length;) {
    written += fs.writeSync(descriptor, bytes, written, bytes.length - written, position + written);
  }
  return position + bytes.length;
}
