import { closeSync, existsSync, fstatSync, openSync, truncateSync } from "node:fs";
import { Journal } from "./journal";
import { HEADER_BYTES, readBytes, readRecord } from "./journal-layout";

/** Where a step's result lies in the journal. A result that was recorded later has a greater offset. */
export interface RecordedResult {
  readonly offset: number;
  readonly length: number;
}

const KEY_LENGTH_BYTES = 4;
/** The key that marks the end of a round. No step has such a key. */
const ROUND_KEY = "round";

/**
 * The results of a job's steps, by key. A record is the length of the key, the key, and then the encoded result. A record
 * without a result only marks its key. Of two records with one key, the later counts.
 */
export class StepJournal {
  /** What the journal held when it was opened. The results stay on disk until they are asked for. */
  readonly earlier = new Map<string, RecordedResult>();
  readonly #journal: Journal;
  /** Where the last two rounds of the earlier attempts ended. */
  #lastRound = { start: 0, end: 0 };
  /** How many rounds have ended since the last record of another kind. */
  #emptyRounds = 0;

  constructor(path: string) {
    this.#journal = Journal.open(path, (record, offset) => {
      const keyEnd = KEY_LENGTH_BYTES + record.readUInt32LE(0);
      const key = record.toString("utf8", KEY_LENGTH_BYTES, keyEnd);
      if (key === ROUND_KEY) this.#lastRound = { start: this.#lastRound.end, end: offset };
      else this.earlier.set(key, { offset: offset + keyEnd, length: record.length - keyEnd });
    });
  }

  /** The result is on disk when this returns. */
  record(key: string, result: Uint8Array = new Uint8Array()): RecordedResult {
    this.#emptyRounds = key === ROUND_KEY ? this.#emptyRounds + 1 : 0;
    const keyEnd = KEY_LENGTH_BYTES + Buffer.byteLength(key);
    const record = Buffer.allocUnsafe(keyEnd + result.length);
    record.writeUInt32LE(keyEnd - KEY_LENGTH_BYTES);
    record.write(key, KEY_LENGTH_BYTES);
    record.set(result, keyEnd);
    return { offset: this.#journal.append(record) + keyEnd, length: result.length };
  }

  /** Marks that the job saves a checkpoint of its own accord, as a loop does at the end of each round. */
  endRound(): void {
    // After two marks in a row, a further one would change nothing.
    if (this.#emptyRounds < 2) this.record(ROUND_KEY);
  }

  /** Whether an earlier attempt recorded this result in the last round that it ended. */
  isOfLastRound({ offset }: RecordedResult): boolean {
    return offset > this.#lastRound.start && offset < this.#lastRound.end;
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
