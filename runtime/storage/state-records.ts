// The records of a state journal. This is a stored format: later releases must be able to read these records.
//
// A record holds the entries of one commit, after the byte `RECORD_MARK`. An entry is its kind, the key of the member
// that it belongs to, and then what that kind needs. A further kind of entry takes a further number.
import { ByteReader } from "../base/byte-reader";
import { ByteWriter } from "../base/byte-writer";
import { troupeError } from "../contracts/errors/errors";
import type { AlarmOptions } from "../contracts/options/types";

/** The stored `state` of one durable actor, or of one member of a family. */
export interface Snapshot {
  /** The encoded `state` property. */
  readonly state: Uint8Array;
  /** The keys that the class's default state had, as JSON. See `withInitialState`. */
  readonly shape: string;
}

/** An alarm is never changed, only replaced, so its identity tells whether it is still the stored one. */
export interface StoredAlarm {
  /** The member's key, which is empty for an actor. */
  readonly key: string;
  readonly name: string;
  /** When the alarm rings next. */
  readonly atMs: number;
  readonly options?: AlarmOptions | undefined;
  /** Stored before the alarm rings, so that the next process knows what was cut short. */
  readonly isRinging?: true | undefined;
  /** The tries that failed through the alarm's own fault. */
  readonly attempts?: number | undefined;
  /** The tries during which the process ended for an unknown cause. */
  readonly interruptions?: number | undefined;
  readonly crashes?: AlarmCrashes | undefined;
  /** Why the alarm was set aside. With this, it rings no more. */
  readonly failure?: string | undefined;
}

/** The latest row of crashes that the alarms of one name have caused. */
export interface AlarmCrashes {
  readonly count: number;
  readonly lastAtMs: number;
  /** The code that crashed. */
  readonly bundle: string;
}

/** A message for a socket, stored in the commit that it waited for, so that a kill after the sync does not lose it. */
export interface StoredOutput {
  /** The connection between the worker and the front door, within which `sequence` counts. */
  readonly link: string;
  readonly sequence: number;
  /** The outputs up to this sequence are known to have arrived, and are needed no more. */
  readonly deliveredThrough: number;
  readonly bytes: Uint8Array;
}

/** One part of a commit. */
export type StateChange = { readonly kind: "state"; readonly key: string; readonly snapshot: Snapshot } | PlainEntry;

/** One part of a record. Of a snapshot, it only says where in the record the bytes lie. */
export type StateEntry =
  | { readonly kind: "state"; readonly key: string; readonly start: number; readonly length: number }
  /** Only format 1 has this. */
  | { readonly kind: "allAlarmsRemoval"; readonly key: string }
  | PlainEntry;

type PlainEntry =
  | { readonly kind: "alarm"; readonly key: string; readonly alarm: StoredAlarm }
  | { readonly kind: "alarmRemoval"; readonly key: string; readonly name: string }
  /** Each character of `entryKey` stands for one byte. The value is never empty. */
  | { readonly kind: "entry"; readonly key: string; readonly entryKey: string; readonly value: Uint8Array }
  | { readonly kind: "entryRemoval"; readonly key: string; readonly entryKey: string }
  | { readonly kind: "output"; readonly key: ""; readonly output: StoredOutput }
  /** Removes all that is stored for the key. */
  | { readonly kind: "memberRemoval"; readonly key: string }
  /** The actor ran with this update of its code when it made this commit, and the commits after it. */
  | { readonly kind: "update"; readonly key: ""; readonly updateId: string }
  /** Changes nothing. It is written to find out whether the journal can be written. */
  | { readonly kind: "padding"; readonly key: ""; readonly length: number };

/** A record of format 1 begins with a text, whose first byte never has both of its lowest bits set. */
const RECORD_MARK = 3;
const KIND = {
  state: 1,
  alarm: 2,
  alarmRemoval: 3,
  memberRemoval: 4,
  padding: 5,
  update: 6,
  entry: 7,
  entryRemoval: 8,
  output: 9,
} as const;

const writer = new ByteWriter();

/** Gives the record, and the entries that `decodeRecord` would find in it. Those hold the very alarms that were given. */
export function encodeRecord(changes: readonly StateChange[]): { record: Uint8Array; entries: StateEntry[] } {
  try {
    writer.byte(RECORD_MARK);
    const entries = changes.map(writeEntry);
    return { record: writer.finish(), entries };
  } catch (error) {
    // The writer is shared, so what it holds would become the beginning of the next record.
    writer.discard();
    throw error;
  }
}

export function* decodeRecord(record: Buffer): Generator<StateEntry> {
  const reader = new ByteReader(record);
  if (record[0] === RECORD_MARK) {
    reader.byte();
    while (reader.remaining > 0) yield readEntry(reader, record);
  } else {
    while (reader.remaining > 0) yield* readEntryOfFormat1(reader, record);
  }
}

/** Reads the bytes to which an entry of the kind `state` points. */
export function decodeSnapshot(bytes: Buffer): Snapshot {
  const reader = new ByteReader(bytes);
  return { shape: reader.text(), state: new Uint8Array(reader.bytes()) };
}

function writeEntry(change: StateChange): StateEntry {
  writer.byte(KIND[change.kind]);
  writer.text(change.key);
  switch (change.kind) {
    case "state": {
      const start = writer.length;
      writer.text(change.snapshot.shape);
      writer.bytes(change.snapshot.state);
      return { kind: "state", key: change.key, start, length: writer.length - start };
    }
    case "alarm":
      writer.text(change.alarm.name);
      writer.float64(change.alarm.atMs);
      writer.text(JSON.stringify({ ...change.alarm, key: undefined, name: undefined, atMs: undefined }));
      return change;
    case "alarmRemoval":
      writer.text(change.name);
      return change;
    case "entry":
      writer.text(change.entryKey);
      writer.bytes(change.value);
      return change;
    case "entryRemoval":
      writer.text(change.entryKey);
      return change;
    case "output":
      writer.text(change.output.link);
      writer.float64(change.output.sequence);
      writer.float64(change.output.deliveredThrough);
      writer.bytes(change.output.bytes);
      return change;
    case "memberRemoval":
      return change;
    case "update":
      writer.text(change.updateId);
      return change;
    case "padding":
      writer.bytes(new Uint8Array(change.length));
      return change;
  }
}

function readEntry(reader: ByteReader, record: Buffer): StateEntry {
  const kind = reader.byte();
  const key = reader.text();
  switch (kind) {
    case KIND.state: {
      const start = record.length - reader.remaining;
      reader.text();
      reader.skipBytes();
      return { kind: "state", key, start, length: record.length - reader.remaining - start };
    }
    case KIND.alarm: {
      const name = reader.text();
      const atMs = reader.float64();
      const details = JSON.parse(reader.text()) as Partial<StoredAlarm>;
      return { kind: "alarm", key, alarm: { key, name, atMs, ...details } };
    }
    case KIND.alarmRemoval:
      return { kind: "alarmRemoval", key, name: reader.text() };
    case KIND.entry:
      return { kind: "entry", key, entryKey: reader.text(), value: new Uint8Array(reader.bytes()) };
    case KIND.entryRemoval:
      return { kind: "entryRemoval", key, entryKey: reader.text() };
    case KIND.output: {
      const link = reader.text();
      const sequence = reader.float64();
      const deliveredThrough = reader.float64();
      const bytes = new Uint8Array(reader.bytes());
      return { kind: "output", key: "", output: { link, sequence, deliveredThrough, bytes } };
    }
    case KIND.memberRemoval:
      return { kind: "memberRemoval", key };
    case KIND.update:
      return { kind: "update", key: "", updateId: reader.text() };
    case KIND.padding:
      return { kind: "padding", key: "", length: reader.skipBytes().length };
    default: {
      const message = `The stored state has an entry of the unknown kind ${kind}, and was left as it is. Open it with the release of Troupe that wrote it.`;
      throw troupeError("STATE_DAMAGED", message);
    }
  }
}

/**
 * An entry of format 1 replaces all that is stored for its key. It is the key and then a run of bytes, which is empty
 * for a removal. Otherwise it holds the times of all the key's alarms as JSON, and then the snapshot.
 */
function* readEntryOfFormat1(reader: ByteReader, record: Buffer): Generator<StateEntry> {
  const key = reader.text();
  const { start, length } = reader.skipBytes();
  yield { kind: length === 0 ? "memberRemoval" : "allAlarmsRemoval", key };
  if (length === 0) return;

  const contents = new ByteReader(record, start, start + length);
  const times = JSON.parse(contents.text() || "[]") as [name: string, atMs: number][];
  yield { kind: "state", key, start: start + length - contents.remaining, length: contents.remaining };
  for (const [name, atMs] of times) yield { kind: "alarm", key, alarm: { key, name, atMs } };
}
