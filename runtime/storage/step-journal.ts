import { closeSync, existsSync, fstatSync, openSync, truncateSync } from "node:fs";
import { Journal } from "./journal";
import { HEADER_BYTES, readBytes, readRecord } from "./journal-layout";

/** Where a step's result lies in the journal. A result that was recorded later has a greater offset. */
export interface RecordedResult {
  readonly offset: number;
  readonly length: number;
}

const KEY_LENGTH_BYTES = 4;

/**
 * The results of a job's steps, by key. A record is the length of the key, the key, and then the encoded result. A record
 * without a result only marks its key. Of two records with one key, the later counts.
 */
export class StepJournal {
  /** What the journal held when it was opened. The results stay on disk until they are asked for. */
  readonly earlier = new Map<string, RecordedResult>();
  readonly #journal: Journal;

  constructor(path: string) {
    this.#journal = Journal.open(path, (record, offset) => {
      const keyEnd = KEY_LENGTH_BYTES + record.readUInt32LE(0);
      const key = record.toString("utf8", KEY_LENGTH_BYTES, keyEnd);
      this.earlier.set(key, { offset: offset + keyEnd, length: record.length - keyEnd });
    });
  }

  /** The result is on disk when this returns. */
  record(key: string, result: Uint8Array = new Uint8Array()): RecordedResult {
    const keyEnd = KEY_LENGTH_BYTES + Buffer.byteLength(key);
    const record = Buffer.allocUnsafe(keyEnd + result.length);
    record.writeUInt32LE(keyEnd - KEY_LENGTH_BYTES);
    record.write(key, KEY_LENGTH_BYTES);
    record.set(result, keyEnd);
    return { offset: this.#journal.append(record) + keyEnd, length: result.length };
  }

  read({ offset, length }: RecordedResult): Buffer {
    return this.#journal.read(offset, length);
  }
}

/** The bytes of the whole records from `start`, where a record begins. Another process may be appending meanwhile. */
export function readSoundSteps(path: string, start: number): Buffer {
  if (!existsSync(path)) return Buffer.alloc(0);
  const descriptor = openSync(path, "r");
  try {
    const { size } = fstatSync(descriptor);
    let end = start;
    for (let record = readRecord(descriptor, end, size); record; record = readRecord(descriptor, end, size)) {
      end += HEADER_BYTES + record.bytes.length;
    }
    return readBytes(descriptor, start, end - start);
  } finally {
    closeSync(descriptor);
  }
}

/** Cuts a copy of a journal, of which some bytes may never have arrived, down to its whole records. */
export function dropUnsoundSteps(path: string): void {
  if (existsSync(path)) truncateSync(path, readSoundSteps(path, 0).length);
}
