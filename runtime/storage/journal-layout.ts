// How the bytes of a journal's file are laid out. The layout must stay readable by later releases.
//
// A record is a header and then at least one byte. The header holds a mark, which also names the version of this layout,
// the number of those bytes, and their CRC-32. A file is a run of records, which may come after a bookmark.
//
// In version 2 the checksum also covers the record's position. A stored value may hold the bytes of a journal, as an
// uploaded backup does, and the records in that value must not pass for records of the file around it.
import * as fs from "node:fs";
import { buf as crc32 } from "crc-32";

/** A mark is these bytes and then the digit of a version. */
export const MARK_PREFIX = Buffer.from("TRJ");
/** Records are written in this version. In a file that an earlier release began, they follow records of version 1. */
const CURRENT_VERSION = 2;
const MARK = Buffer.from("TRJ2");
const MARK_OF_VERSION_1 = Buffer.from("TRJ1");

export const HEADER_BYTES = 12;
const LENGTH_OFFSET = 4;
const CHECKSUM_OFFSET = 8;

/**
 * Says that the records from `start` to `end` restate all that came before them, so that a replay can begin at `start`.
 * It is the only part of a file that is written over, and so it is only a hint: a replay of all records gives the same.
 */
export interface Bookmark {
  readonly start: number;
  readonly end: number;
}

// A bookmark is its own mark, the two offsets, and the CRC-32 of all that.
const BOOKMARK_MARK = Buffer.from("TRB1");
const OFFSET_BYTES = 6;
const START_OFFSET = 4;
const END_OFFSET = 10;
const BOOKMARK_CHECKSUM_OFFSET = 16;
const BOOKMARK_BYTES = 20;

/** The bookmark that skips nothing. */
export const FIRST_BOOKMARK: Bookmark = { start: BOOKMARK_BYTES, end: BOOKMARK_BYTES };

/** Gives fewer bytes if the file ends before them. */
export function readBytes(descriptor: number, offset: number, length: number): Buffer {
  const bytes = Buffer.allocUnsafe(length);
  return bytes.subarray(0, fs.readSync(descriptor, bytes, 0, length, offset));
}

/** Gives nothing if the header does not begin with a mark. */
export function versionOf(header: Buffer): number | undefined {
  const mark = header.subarray(0, MARK.length);
  if (mark.equals(MARK)) return CURRENT_VERSION;
  return mark.equals(MARK_OF_VERSION_1) ? 1 : undefined;
}

/** The record that begins at `position`, if a whole and sound record does. */
export function readRecord(
  descriptor: number,
  position: number,
  fileSize: number,
): { bytes: Buffer; version: number } | undefined {
  const header = readBytes(descriptor, position, HEADER_BYTES);
  const version = versionOf(header);
  if (header.length < HEADER_BYTES || version === undefined) return undefined;
  const length = header.readUInt32LE(LENGTH_OFFSET);
  // Zeros would pass for an empty record and its checksum.
  if (length === 0 || position + HEADER_BYTES + length > fileSize) return undefined;
  const bytes = readBytes(descriptor, position + HEADER_BYTES, length);
  return checksumOf(bytes, position, version) === header.readInt32LE(CHECKSUM_OFFSET) ? { bytes, version } : undefined;
}

/** Returns the position at which the record ends. */
export function writeRecord(descriptor: number, position: number, record: Uint8Array): number {
  const bytes = Buffer.allocUnsafe(HEADER_BYTES + record.length);
  MARK.copy(bytes);
  bytes.writeUInt32LE(record.length, LENGTH_OFFSET);
  bytes.writeInt32LE(checksumOf(record, position, CURRENT_VERSION), CHECKSUM_OFFSET);
  bytes.set(record, HEADER_BYTES);
  writeBytes(descriptor, position, bytes);
  return position + bytes.length;
}

/** Gives nothing for a file that has no place for a bookmark, and `FIRST_BOOKMARK` in place of one that is not sound. */
export function readBookmark(descriptor: number): Bookmark | undefined {
  const bytes = readBytes(descriptor, 0, BOOKMARK_BYTES);
  if (bytes.length < BOOKMARK_BYTES || BOOKMARK_MARK.compare(bytes, 0, BOOKMARK_MARK.length) !== 0) return undefined;
  const checksum = crc32(bytes.subarray(0, BOOKMARK_CHECKSUM_OFFSET));
  if (checksum !== bytes.readInt32LE(BOOKMARK_CHECKSUM_OFFSET)) return FIRST_BOOKMARK;
  return { start: bytes.readUIntLE(START_OFFSET, OFFSET_BYTES), end: bytes.readUIntLE(END_OFFSET, OFFSET_BYTES) };
}

export function writeBookmark(descriptor: number, { start, end }: Bookmark): void {
  const bytes = Buffer.alloc(BOOKMARK_BYTES);
  BOOKMARK_MARK.copy(bytes);
  bytes.writeUIntLE(start, START_OFFSET, OFFSET_BYTES);
  bytes.writeUIntLE(end, END_OFFSET, OFFSET_BYTES);
  bytes.writeInt32LE(crc32(bytes.subarray(0, BOOKMARK_CHECKSUM_OFFSET)), BOOKMARK_CHECKSUM_OFFSET);
  writeBytes(descriptor, 0, bytes);
}

/**
 * Tells from their header what the bytes after the last sound record are. A kill leaves an append `cut` short, and a
 * power cut may leave it `garbled`, with zeros in any part. Neither leaves a different mark, or more bytes than one record
 * has, so such a tail is `damaged`.
 */
export function classifyTail(header: Buffer, tailBytes: number): "cut" | "garbled" | "damaged" {
  const mark = header.subarray(0, MARK.length);
  const isPartOf = (whole: Buffer): boolean => mark.every((byte, index) => byte === 0 || byte === whole[index]);
  if (!isPartOf(MARK) && !isPartOf(MARK_OF_VERSION_1)) return "damaged";
  if (header.length < HEADER_BYTES) return "cut";
  if (versionOf(header) === undefined || header.readInt32LE(CHECKSUM_OFFSET) === 0) return "garbled";
  const excess = tailBytes - HEADER_BYTES - header.readUInt32LE(LENGTH_OFFSET);
  if (excess === 0) return "garbled";
  return excess < 0 ? "cut" : "damaged";
}

function checksumOf(record: Uint8Array, position: number, version: number): number {
  // The seed wraps around at 32 bits.
  const seed = version === 1 ? record.length : (position + record.length) | 0;
  return crc32(record, seed);
}

function writeBytes(descriptor: number, position: number, bytes: Buffer): void {
  for (let written = 0; written < bytes.length;) {
    written += fs.writeSync(descriptor, bytes, written, bytes.length - written, position + written);
  }
}
