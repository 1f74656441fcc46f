import { ByteReader } from "../base/byte-reader";
import { ByteWriter } from "../base/byte-writer";
import { Journal } from "./journal";

/** What is stored for one durable actor, or for one member of a family. */
export interface Snapshot {
  /** The encoded `state` property. */
  readonly state: Uint8Array;
  /** The keys that the class's default state had, as JSON. See `withDefaults`. */
  readonly shape: string;
  /** The times of its alarms by name, as JSON; empty if it has none. */
  readonly alarms: string;
}

/** Where the bytes of a snapshot lie in the journal's file. */
interface SnapshotPosition {
  offset: number;
  readonly length: number;
}

const COMPACT_ABOVE_BYTES = 1024 * 1024;
/** About what an entry takes in a compacted journal, besides its key and its snapshot. */
const ENTRY_OVERHEAD_BYTES = 20;

/**
 * The latest snapshot for each key, in a journal. A record holds the entries of one commit; an entry is a key and the
 * bytes of a snapshot, or no bytes for a removal. Memory holds only where each snapshot lies.
 *
 * This is a stored format: later releases must be able to read these records.
 */
export class StateJournal {
  readonly #journal: Journal;
  readonly #positions = new Map<string, SnapshotPosition>();
  readonly #writer = new ByteWriter();
  /** About how large the journal would be if it held only the latest snapshots. */
  #liveBytes = 0;

  constructor(path: string) {
    this.#journal = Journal.open(path, (record, offset) => this.#index(record, offset));
  }

  keys(): IterableIterator<string> {
    return this.#positions.keys();
  }

  get size(): number {
    return this.#positions.size;
  }

  read(key: string): Snapshot | undefined {
    const position = this.#positions.get(key);
    if (!position) return undefined;
    const reader = new ByteReader(this.#journal.read(position.offset, position.length));
    return { alarms: reader.text(), shape: reader.text(), state: new Uint8Array(reader.bytes()) };
  }

  /** Stores all of the changes with one sync, or none of them. */
  write(changes: ReadonlyMap<string, Snapshot | undefined>): void {
    const entries = [...changes].map(([key, snapshot]) => ({
      key,
      bytes: snapshot ? this.#encode(snapshot) : new Uint8Array(),
    }));
    const record = this.#record(entries);
    const offset = this.#journal.append(record);
    this.#index(Buffer.from(record.buffer, record.byteOffset, record.length), offset);
    try {
      if (this.#journal.size > COMPACT_ABOVE_BYTES + 4 * this.#liveBytes) this.#compact();
    } catch (error) {
      // The changes are safe, and the journal is only longer than it need be.
      console.error(error);
    }
  }

  close(): void {
    this.#journal.close();
  }

  #compact(): void {
    const offsets = new Map<SnapshotPosition, number>();
    this.#journal.rewrite((append) => {
      for (const [key, position] of this.#positions) {
        const record = this.#record([{ key, bytes: this.#journal.read(position.offset, position.length) }]);
        // The snapshot is the last thing in its record.
        offsets.set(position, append(record) + record.length - position.length);
      }
    });
    // The positions change only once the new file has replaced the old one, since the rewrite may fail.
    for (const [position, offset] of offsets) position.offset = offset;
  }

  #index(record: Buffer, offset: number): void {
    const reader = new ByteReader(record);
    while (reader.remaining > 0) {
      const key = reader.text();
      const { start, length } = reader.skipBytes();
      const overhead = key.length + ENTRY_OVERHEAD_BYTES;
      const old = this.#positions.get(key);
      if (old) this.#liveBytes -= old.length + overhead;
      if (length > 0) {
        this.#liveBytes += length + overhead;
        this.#positions.set(key, { offset: offset + start, length });
      } else {
        this.#positions.delete(key);
      }
    }
  }

  #encode({ alarms, shape, state }: Snapshot): Uint8Array {
    this.#writer.text(alarms);
    this.#writer.text(shape);
    this.#writer.bytes(state);
    return this.#writer.finish();
  }

  #record(entries: readonly { key: string; bytes: Uint8Array }[]): Uint8Array {
    for (const { key, bytes } of entries) {
      this.#writer.text(key);
      this.#writer.bytes(bytes);
    }
    return this.#writer.finish();
  }
}

/** Removes all that is stored for one member of a family, whose worker must not be running. Returns whether there was any. */
export function discardStoredMember(path: string, key: string): boolean {
  const journal = new StateJournal(path);
  try {
    if (!journal.read(key)) return false;
    journal.write(new Map([[key, undefined]]));
    return true;
  } finally {
    journal.close();
  }
}
