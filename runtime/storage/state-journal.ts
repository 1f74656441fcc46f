import { existsSync } from "node:fs";
import { freeBytes } from "./disk-space";
import { Journal } from "./journal";
import {
  decodeRecord,
  decodeSnapshot,
  encodeRecord,
  type Snapshot,
  type StateChange,
  type StateEntry,
  type StoredAlarm,
  type StoredOutput,
} from "./state-records";

/** Where the bytes of a snapshot lie in the journal's file. */
interface SnapshotPosition {
  offset: number;
  readonly length: number;
}

/** A range of one member's entries. `start` is inclusive and `end` is exclusive, in either direction. */
export interface EntryRange {
  readonly start?: string | undefined;
  readonly end?: string | undefined;
  readonly reverse?: boolean | undefined;
}

export interface StoredEntry {
  readonly entryKey: string;
  readonly value: Uint8Array;
}

const COMPACT_ABOVE_BYTES = 1024 * 1024;
/** About what an entry takes in a compacted journal, besides its key and its snapshot or name. */
const ENTRY_OVERHEAD_BYTES = 20;
/** About what an alarm's options, or its crashes, add to its entry. */
const ALARM_DETAIL_BYTES = 80;
/** A write of this size needs a further block of the disk, whatever is left of the file's last block. */
const BLOCK_BYTES = 4096;

/**
 * The latest snapshot and the alarms of each key, in a journal. A commit writes only what it changes. Memory holds the
 * alarms, and where each snapshot lies. A key that has alarms also has a snapshot.
 */
export class StateJournal {
  readonly #journal: Journal;
  readonly #positions = new Map<string, SnapshotPosition>();
  /** By key, and then by name. */
  readonly #alarms = new Map<string, Map<string, StoredAlarm>>();
  readonly #failedAlarms = new Set<StoredAlarm>();
  readonly #entries = new Map<string, Map<string, Uint8Array>>();
  #entryBytes = 0;
  #outputs: readonly StoredOutput[] = [];
  /** About how large the journal would be if it were compacted. */
  #liveBytes = 0;
  /** After a compaction has failed, the next is not tried until the journal has this size. */
  #nextCompactionBytes = 0;
  #refusedBytes = 0;
  #updateId: string | undefined;

  constructor(path: string) {
    this.#journal = Journal.open(path, (record, offset) => this.#index(decodeRecord(record), offset));
  }

  keys(): IterableIterator<string> {
    return this.#positions.keys();
  }

  get size(): number {
    return this.#positions.size;
  }

  has(key: string): boolean {
    return this.#positions.has(key);
  }

  read(key: string): Snapshot | undefined {
    const position = this.#positions.get(key);
    return position && decodeSnapshot(this.#journal.read(position.offset, position.length));
  }

  alarm(key: string, name: string): StoredAlarm | undefined {
    return this.#alarms.get(key)?.get(name);
  }

  alarmsOf(key: string): Iterable<StoredAlarm> {
    return this.#alarms.get(key)?.values() ?? [];
  }

  *allAlarms(): Generator<StoredAlarm> {
    for (const alarms of this.#alarms.values()) yield* alarms.values();
  }

  /** The alarms that have been set aside, in the order in which they were written. */
  get failedAlarms(): ReadonlySet<StoredAlarm> {
    return this.#failedAlarms;
  }

  /** The caller must not change the bytes. */
  entry(key: string, entryKey: string): Uint8Array | undefined {
    return this.#entries.get(key)?.get(entryKey);
  }

  /** Reads as it is iterated, which must end before the next commit and without an `await`. */
  *entries(key: string, { start = "", end, reverse }: EntryRange = {}): Iterable<StoredEntry> {
    const entries = [...(this.#entries.get(key) ?? [])]
      .filter(([entryKey]) => entryKey >= start && (end === undefined || entryKey < end))
      .sort(([a], [b]) => (a < b ? -1 : 1));
    for (const [entryKey, value] of reverse ? entries.reverse() : entries) yield { entryKey, value };
  }

  /** About how much of the disk the entries of all members take. */
  get entryBytes(): number {
    return this.#entryBytes;
  }

  /** The outputs that may not have arrived yet, in the order in which they were written. */
  outputs(): readonly StoredOutput[] {
    return this.#outputs;
  }

  /** Stores all of the changes with one sync, or none of them. `updateId` is stored with them, for `lastUpdateIn`. */
  commit(changes: readonly StateChange[], updateId?: string): void {
    const isNewUpdate = updateId !== undefined && updateId !== this.#updateId;
    const { record, entries } = encodeRecord(
      isNewUpdate ? [{ kind: "update", key: "", updateId }, ...changes] : changes,
    );
    let offset: number;
    try {
      offset = this.#journal.append(record);
    } catch (error) {
      this.#refusedBytes = record.length;
      throw error;
    }
    this.#index(entries, offset);
    if (
      this.#journal.size >
      Math.max(this.#nextCompactionBytes, COMPACT_ABOVE_BYTES + 4 * (this.#liveBytes + this.#entryBytes))
    ) {
      this.#tryToCompact();
    }
  }

  /** Whether the last commit that failed would succeed now. To find out, this appends one block that changes nothing. */
  isWritableAgain(): boolean {
    try {
      if (this.#refusedBytes > BLOCK_BYTES && freeBytes(this.#journal.path) < this.#refusedBytes) return false;
      this.#journal.append(encodeRecord([{ kind: "padding", key: "", length: BLOCK_BYTES }]).record);
      return true;
    } catch {
      return false;
    }
  }

  close(): void {
    this.#journal.close();
  }

  #tryToCompact(): void {
    try {
      this.#compact();
      this.#nextCompactionBytes = 0;
    } catch (error) {
      // The changes are safe, and the journal is only longer than it need be.
      console.error(error);
      this.#nextCompactionBytes = this.#journal.size + COMPACT_ABOVE_BYTES + this.#liveBytes;
    }
  }

  #compact(): void {
    const offsets = new Map<SnapshotPosition, number>();
    const updateId = this.#updateId;
    this.#journal.rewrite((append) => {
      if (updateId !== undefined) append(encodeRecord([{ kind: "update", key: "", updateId }]).record);
      for (const output of this.#outputs) append(encodeRecord([{ kind: "output", key: "", output }]).record);
      for (const [key, entries] of this.#entries) {
        const changes = [...entries].map(([entryKey, value]): StateChange => ({ kind: "entry", key, entryKey, value }));
        append(encodeRecord(changes).record);
      }
      for (const [key, position] of this.#positions) {
        const snapshot = decodeSnapshot(this.#journal.read(position.offset, position.length));
        const changes = [...this.alarmsOf(key)].map((alarm): StateChange => ({ kind: "alarm", key, alarm }));
        const { record } = encodeRecord([...changes, { kind: "state", key, snapshot }]);
        // The snapshot is the last thing in its record.
        offsets.set(position, append(record) + record.length - position.length);
      }
    });
    // The positions change only once the new file has replaced the old one, since the rewrite may fail.
    for (const [position, offset] of offsets) position.offset = offset;
  }

  /** `offset` is where the record of these entries lies. */
  #index(entries: Iterable<StateEntry>, offset: number): void {
    for (const entry of entries) {
      switch (entry.kind) {
        case "state":
          this.#setPosition(entry.key, { offset: offset + entry.start, length: entry.length });
          break;
        case "alarm":
          this.#setAlarm(entry.alarm);
          break;
        case "alarmRemoval":
          this.#removeAlarm(entry.key, entry.name);
          break;
        case "allAlarmsRemoval":
          this.#removeAlarmsOf(entry.key);
          break;
        case "entry":
          this.#setEntry(entry.key, entry.entryKey, new Uint8Array(entry.value));
          break;
        case "entryRemoval":
          this.#setEntry(entry.key, entry.entryKey, undefined);
          break;
        case "output":
          this.#addOutput(entry.output);
          break;
        case "memberRemoval":
          for (const { entryKey } of this.entries(entry.key)) this.#setEntry(entry.key, entryKey, undefined);
          this.#removeAlarmsOf(entry.key);
          this.#setPosition(entry.key, undefined);
          break;
        case "update":
          this.#updateId = entry.updateId;
          break;
        case "padding":
          break;
      }
    }
  }

  #setEntry(key: string, entryKey: string, value: Uint8Array | undefined): void {
    const entries = this.#entries.get(key) ?? new Map<string, Uint8Array>();
    const old = entries.get(entryKey);
    if (old) this.#entryBytes -= entryKey.length + old.length;
    if (value) this.#entryBytes += entryKey.length + value.length;
    if (value) entries.set(entryKey, value);
    else entries.delete(entryKey);
    this.#entries.set(key, entries);
  }

  #addOutput(output: StoredOutput): void {
    const needed = this.#outputs.filter(
      ({ link, sequence }) => link === output.link && sequence > output.deliveredThrough,
    );
    for (const { bytes } of this.#outputs) this.#liveBytes -= bytes.length;
    this.#outputs = [...needed, output];
    for (const { bytes } of this.#outputs) this.#liveBytes += bytes.length;
  }

  #setPosition(key: string, position: SnapshotPosition | undefined): void {
    const overhead = key.length + ENTRY_OVERHEAD_BYTES;
    const old = this.#positions.get(key);
    if (old) this.#liveBytes -= old.length + overhead;
    if (position) {
      this.#liveBytes += position.length + overhead;
      this.#positions.set(key, position);
    } else {
      this.#positions.delete(key);
    }
  }

  #setAlarm(alarm: StoredAlarm): void {
    const alarms = this.#alarms.get(alarm.key) ?? new Map<string, StoredAlarm>();
    this.#uncount(alarms.get(alarm.name));
    this.#alarms.set(alarm.key, alarms.set(alarm.name, alarm));
    this.#liveBytes += bytesOf(alarm);
    if (alarm.failure !== undefined) this.#failedAlarms.add(alarm);
  }

  #removeAlarm(key: string, name: string): void {
    const alarms = this.#alarms.get(key);
    this.#uncount(alarms?.get(name));
    alarms?.delete(name);
    if (alarms?.size === 0) this.#alarms.delete(key);
  }

  #removeAlarmsOf(key: string): void {
    for (const alarm of this.alarmsOf(key)) this.#uncount(alarm);
    this.#alarms.delete(key);
  }

  #uncount(alarm: StoredAlarm | undefined): void {
    if (!alarm) return;
    this.#liveBytes -= bytesOf(alarm);
    this.#failedAlarms.delete(alarm);
  }
}

/** Removes all that is stored for one member of a family, whose worker must not be running. Returns whether there was any. */
export function discardStoredMember(path: string, key: string): boolean {
  // Opening a journal would create it.
  if (!existsSync(path)) return false;
  const journal = new StateJournal(path);
  try {
    if (!journal.has(key)) return false;
    journal.commit([{ kind: "memberRemoval", key }]);
    return true;
  } finally {
    journal.close();
  }
}

/** The latest `updateId` that a commit has stored. This only reads, so the journal's worker may be running. */
export function lastUpdateIn(path: string): string | undefined {
  if (!existsSync(path)) return undefined;
  let updateId: string | undefined;
  Journal.scan(path, (record) => {
    for (const entry of decodeRecord(record)) if (entry.kind === "update") updateId = entry.updateId;
  });
  return updateId;
}

/** About what the alarm takes in a compacted journal. */
function bytesOf({ key, name, options, crashes, failure }: StoredAlarm): number {
  const details = (options ? ALARM_DETAIL_BYTES : 0) + (crashes ? ALARM_DETAIL_BYTES : 0) + (failure?.length ?? 0);
  return key.length + name.length + details + ENTRY_OVERHEAD_BYTES;
}
