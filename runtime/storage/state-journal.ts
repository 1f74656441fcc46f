import { existsSync } from "node:fs";
import { type Clock, systemClock } from "../base/clock";
import { hasCode } from "../contracts/errors/errors";
import { freeBytes } from "./disk-space";
import { Journal } from "./journal";
import type { Snapshot, StateChange, StateEntry, StoredAlarm, StoredOutput } from "./state-records";
import { DEFAULT_LIMITS, type Limits } from "./state/limits";
import { decodeRecord, encodeRecord } from "./state/record-codec";
import { ResidentState } from "./state/resident-state";
import { StateFile } from "./state/state-file";
import { rangeOfMember, treeKeyOf } from "./state/tree-keys";
import { Upkeep } from "./state/upkeep";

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

/** A write of this size needs a further block of the disk, whatever is left of the file's last block. */
const BLOCK_BYTES = 4096;

/**
 * The latest snapshot, the alarms and the entries of each key, in a journal. A commit writes only what it changes. A key
 * that has alarms also has a snapshot.
 *
 * All of it is in one file that only grows until another replaces it whole. So a copy that is taken at any moment, by a
 * backup or by a kill, holds every commit up to some point and nothing else.
 */
export class StateJournal {
  readonly #journal: Journal;
  readonly #resident = new ResidentState();
  readonly #upkeep: Upkeep;

  constructor(path: string, limits: Limits = DEFAULT_LIMITS, clock: Clock = systemClock) {
    const file = new StateFile(limits);
    this.#journal = Journal.open(path, (record, offset) => {
      for (const entry of decodeRecord(record)) {
        file.replay(entry, offset);
        this.#resident.apply(entry);
      }
    });
    try {
      file.attach(this.#journal);
    } catch (error) {
      this.#journal.close();
      throw error;
    }
    this.#upkeep = new Upkeep(file, this.#journal, this.#resident, limits, clock);
  }

  keys(): IterableIterator<string> {
    return this.#file.positions.keys();
  }

  get size(): number {
    return this.#file.positions.size;
  }

  has(key: string): boolean {
    return this.#file.positions.has(key);
  }

  read(key: string): Snapshot | undefined {
    const position = this.#file.positions.get(key);
    return position && this.#file.snapshotAt(position);
  }

  alarm(key: string, name: string): StoredAlarm | undefined {
    return this.#resident.alarms.get(key)?.get(name);
  }

  alarmsOf(key: string): Iterable<StoredAlarm> {
    return this.#resident.alarms.get(key)?.values() ?? [];
  }

  allAlarms(): Generator<StoredAlarm> {
    return this.#resident.allAlarms();
  }

  /** The alarms that have been set aside, in the order in which they were written. */
  get failedAlarms(): ReadonlySet<StoredAlarm> {
    return this.#resident.failedAlarms;
  }

  entry(key: string, entryKey: string): Uint8Array | undefined {
    const item = this.#file.tree.find(treeKeyOf(key, entryKey));
    return item && this.#file.valueAt(item);
  }

  /** Reads as it is iterated, which must end before the next commit and without an `await`. */
  *entries(key: string, { start, end, reverse }: EntryRange = {}): Iterable<StoredEntry> {
    const file = this.#file;
    const prefixLength = treeKeyOf(key, "").length;
    for (const item of file.tree.within(rangeOfMember(key, start, end), reverse)) {
      yield { entryKey: item.key.slice(prefixLength), value: file.valueAt(item) };
    }
  }

  hasEntries(key: string): boolean {
    return !this.#file.tree.within(rangeOfMember(key)).next().done;
  }

  /** About how much of the disk the entries of all members take. */
  get entryBytes(): number {
    return this.#file.entryBytes;
  }

  /** The outputs that may not have arrived yet, in the order in which they were written. */
  outputs(): readonly StoredOutput[] {
    return this.#resident.outputs;
  }

  /** Stores all of the changes with one sync, or none of them. `updateId` is stored with them, for `lastUpdateIn`. */
  commit(changes: readonly StateChange[], updateId?: string): void {
    const isNewUpdate = updateId !== undefined && updateId !== this.#resident.updateId;
    const all: readonly StateChange[] = isNewUpdate ? [{ kind: "update", key: "", updateId }, ...changes] : changes;
    const sizeBefore = this.#journal.size;
    for (const entry of this.#append(all)) this.#resident.apply(entry);
    this.#upkeep.afterCommit(all, this.#journal.size - sizeBefore);
  }

  /** Whether the last commit that failed would succeed now. To find out, this appends one block that changes nothing. */
  isWritableAgain(): boolean {
    try {
      const { refusedBytes } = this.#file;
      if (refusedBytes > BLOCK_BYTES && freeBytes(this.#journal.path) < refusedBytes) return false;
      this.#journal.append(encodeRecord([{ kind: "padding", key: "", length: BLOCK_BYTES }]).record);
      return true;
    } catch {
      return false;
    }
  }

  /** A compaction that is under way is dropped, and begins again at the next opening. */
  close(): void {
    this.#upkeep.stop();
    this.#journal.close();
  }

  get #file(): StateFile {
    return this.#upkeep.file;
  }

  #append(changes: readonly StateChange[]): StateEntry[] {
    try {
      return this.#file.append(changes);
    } catch (error) {
      if (!hasCode(error, "STORAGE_FAILED") || !this.#upkeep.isCompacting) throw error;
      // The compaction may have taken the room that this commit needs.
      this.#upkeep.giveUpCompaction(error);
      return this.#file.append(changes);
    }
  }
}

/** Removes all that is stored for one member of a family, whose worker must not be running. Returns whether there was any. */
export function discardStoredMember(path: string, key: string): boolean {
  // Opening a journal would create it.
  if (!existsSync(path)) return false;
  const journal = new StateJournal(path);
  try {
    if (!journal.has(key) && !journal.hasEntries(key)) return false;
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
