// The records of a state journal. This is a stored format: later releases must be able to read these records.
//
// A record holds the parts of one commit, after the byte `RECORD_MARK`. A part is its kind, the key of the member
// that it belongs to, and then what that kind needs. A further kind of part takes a further number.
import { ByteReader } from "../../base/byte-reader";
import { ByteWriter } from "../../base/byte-writer";
import { troupeError } from "../../contracts/errors/errors";
import type { Snapshot, StateChange, RecordPart, StoredAlarm, StoredRoot } from "../state-records";
import { withChecksum } from "./checksum";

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
  allOutputsRemoval: 10,
  tree: 11,
} as const;

/** The kind, the empty key and the three numbers of the root, which come before the nodes of a tree. */
export const TREE_HEADER_BYTES = 26;

const writer = new ByteWriter();

/**
 * Gives the record, and the parts that `decodeRecord` would find in it. The parts hold the given alarm objects and not
 * copies, because an alarm's identity tells whether it is still the stored one.
 */
export function encodeRecord(changes: readonly StateChange[]): { record: Uint8Array; parts: RecordPart[] } {
  try {
    writer.byte(RECORD_MARK);
    const parts = changes.map(writePart);
    return { record: writer.finish(), parts };
  } catch (error) {
    // The writer is shared, so what it holds would become the beginning of the next record.
    writer.discard();
    throw error;
  }
}

/** Ends a record with a tree, whose new `nodes` take up the rest of the record. */
export function withTree(record: Uint8Array, root: StoredRoot | undefined, nodes: readonly Uint8Array[]): Uint8Array {
  writer.byte(KIND.tree);
  writer.text("");
  writer.float64(root?.offset ?? 0);
  writer.float64(root?.length ?? 0);
  writer.float64(root?.bytes ?? 0);
  return Buffer.concat([record, writer.finish(), ...nodes]);
}

export function* decodeRecord(record: Buffer): Generator<RecordPart> {
  const reader = new ByteReader(record);
  if (record[0] === RECORD_MARK) {
    reader.byte();
    while (reader.remaining > 0) {
      const part = readPart(reader, record);
      yield part;
      if (part.kind === "tree") return;
    }
  } else {
    while (reader.remaining > 0) yield* readMemberOfFormat1(reader, record);
  }
}

/** Reads the bytes to which a part of the kind `state` points. */
export function decodeSnapshot(bytes: Buffer): Snapshot {
  const reader = new ByteReader(bytes);
  return { shape: reader.text(), state: new Uint8Array(reader.bytes()) };
}

function writePart(change: StateChange): RecordPart {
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
    case "entry": {
      const { key, entryKey } = change;
      const value = withChecksum(change.value);
      writer.text(entryKey);
      writer.bytes(value);
      return { kind: "entry", key, entryKey, start: writer.length - value.length, length: value.length };
    }
    case "entryRemoval":
      writer.text(change.entryKey);
      return change;
    case "output":
      writer.text(change.output.run);
      writer.float64(change.output.sequence);
      writer.float64(change.output.deliveredThrough);
      writer.bytes(change.output.bytes);
      return change;
    case "allOutputsRemoval":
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

function readPart(reader: ByteReader, record: Buffer): RecordPart {
  const kind = reader.byte();
  const key = reader.name();
  switch (kind) {
    case KIND.state: {
      const start = record.length - reader.remaining;
      reader.name();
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
      return { kind: "entry", key, entryKey: reader.text(), ...reader.skipBytes() };
    case KIND.entryRemoval:
      return { kind: "entryRemoval", key, entryKey: reader.text() };
    case KIND.output: {
      const run = reader.text();
      const sequence = reader.float64();
      const deliveredThrough = reader.float64();
      const bytes = new Uint8Array(reader.bytes());
      return { kind: "output", key: "", output: { run, sequence, deliveredThrough, bytes } };
    }
    case KIND.allOutputsRemoval:
      return { kind: "allOutputsRemoval", key: "" };
    case KIND.tree: {
      const root = { offset: reader.float64(), length: reader.float64(), bytes: reader.float64() };
      return { kind: "tree", key: "", root: root.length > 0 ? root : undefined };
    }
    case KIND.memberRemoval:
      return { kind: "memberRemoval", key };
    case KIND.update:
      return { kind: "update", key: "", updateId: reader.text() };
    case KIND.padding:
      return { kind: "padding", key: "", length: reader.skipBytes().length };
    default: {
      const message = `The stored state has a record with a part of the unknown kind ${kind}, and was left as it is. Open it with the release of Troupe that wrote it.`;
      throw troupeError("STATE_DAMAGED", message);
    }
  }
}

/**
 * A part of format 1 replaces all that is stored for its member. It is the key and then a run of bytes, which is empty
 * for a removal. Otherwise it holds the times of all the key's alarms as JSON, and then the snapshot.
 */
function* readMemberOfFormat1(reader: ByteReader, record: Buffer): Generator<RecordPart> {
  const key = reader.text();
  const { start, length } = reader.skipBytes();
  yield { kind: length === 0 ? "memberRemoval" : "allAlarmsRemoval", key };
  if (length === 0) return;

  const contents = new ByteReader(record, start, start + length);
  const times = JSON.parse(contents.text() || "[]") as [name: string, atMs: number][];
  yield { kind: "state", key, start: start + length - contents.remaining, length: contents.remaining };
  for (const [name, atMs] of times) yield { kind: "alarm", key, alarm: { key, name, atMs } };
}
