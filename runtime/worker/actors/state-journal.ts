import { ByteReader } from "../../base/byte-reader";
import { ByteWriter } from "../../base/byte-writer";
import { Journal } from "../../storage/journal";

/** What is stored for one durable actor, or for one member of a family. */
export interface Snapshot {
  /** The encoded `state` property. */
  readonly state: Uint8Array;
  /** The keys that the class's default state had, as JSON. See `withDefaults`. */
  readonly shape: string;
  /** The times of its alarms by name, as JSON; empty if it has none. */
  readonly alarms: string;
}

interface RecordPosition {
  offset: number;
  readonly length: number;
}

const COMPACT_ABOVE_BYTES = 1024 * 1024;

/**
 * The latest snapshot for each key, in a journal. A record holds the entries of one commit; an entry is a key and the
 * bytes of a snapshot, or no bytes for a removal. Memory holds only where each snapshot lies.
 */
export class StateJournal {
  readonly #journal: Journal;
  readonly #places = new Map<string, RecordPosition>();
  readonly #writer = new ByteWriter();
  #liveBytes = 0;

  constructor(path: string) {
    this.#journal = Journal.open(path, (record, offset) => this.#index(record, offset));
  }

  keys(): IterableIterator<string> {
    return this.#places.keys();
  }

  get size(): number {
    return this.#places.size;
  }

  read(key: string): Snapshot | undefined {
    const place = this.#places.get(key);
    if (!place) return undefined;
    const reader = new ByteReader(this.#journal.read(place.offset, place.length));
    return { alarms: reader.text(), shape: reader.text(), state: new Uint8Array(reader.bytes()) };
  }

  /** Stores all of the changes with one sync, or none of them. */
  write(changes: ReadonlyMap<string, Snapshot | undefined>): void {
    const record = this.#record(
      [...changes].map(([key, snapshot]) => [key, snapshot ? this.#encode(snapshot) : new Uint8Array()]),
    );
    this.#index(Buffer.from(record.buffer, record.byteOffset, record.length), this.#journal.append(record));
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
    const offsets = new Map<RecordPosition, number>();
    this.#journal.rewrite((append) => {
      for (const [key, place] of this.#places) {
        const record = this.#record([[key, this.#journal.read(place.offset, place.length)]]);
        offsets.set(place, append(record) + record.length - place.length);
      }
    });
    for (const [place, offset] of offsets) place.offset = offset;
  }

  #index(record: Buffer, offset: number): void {
    for (const reader = new ByteReader(record); reader.remaining > 0;) {
      const key = reader.text();
      const { start, length } = reader.skipBytes();
      const overhead = key.length + 20;
      const old = this.#places.get(key);
      this.#liveBytes += (length > 0 ? length + overhead : 0) - (old ? old.length + overhead : 0);
      if (length > 0) this.#places.set(key, { offset: offset + start, length });
      else this.#places.delete(key);
    }
  }

  #encode({ alarms, shape, state }: Snapshot): Uint8Array {
    this.#writer.text(alarms);
    this.#writer.text(shape);
    this.#writer.bytes(state);
    return this.#writer.finish();
  }

  #record(entries: readonly (readonly [string, Uint8Array])[]): Uint8Array {
    for (const [key, bytes] of entries) {
      this.#writer.text(key);
      this.#writer.bytes(bytes);
    }
    return this.#writer.finish();
  }
}
