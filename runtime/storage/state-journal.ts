import { existsSync } from "node:fs";
import { type Clock, systemClock } from "../base/clock";
import { ignore } from "../base/deferred";
import { hasCode } from "../contracts/errors/errors";
import { freeBytes } from "./disk-space";
import { Journal, type JournalOptions } from "./journal";
import type { RecordPart, Snapshot, StateChange, StoredAlarm, StoredOutput } from "./state-records";
import { InMemoryState } from "./state/in-memory-state";
import { DEFAULT_LIMITS, type Limits } from "./state/limits";
import { Maintenance } from "./state/maintenance";
import { decodeRecord, encodeRecord } from "./state/record-codec";
import { Replay, StateFile } from "./state/state-file";
import { rangeOfMember, treeKeyOf } from "./state/tree-keys";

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

export interface StateJournalOptions extends Pick<JournalOptions, "isThrowaway"> {
  readonly limits?: Limits;
  readonly clock?: Clock;
  readonly onWarningChange?: () => void;
}

/** A write of this size needs a further block of the disk, whatever is left of the file's last block. */
const BLOCK_BYTES = 4096;

/**
 * The latest snapshot, the alarms and the entries of each member, in a journal. A commit writes only what it changes. A
 * member that has alarms also has a snapshot.
 *
 * All of it is in one file that only grows until another replaces it whole. So a copy that is taken at any moment, by a
 * backup or by a kill, holds every commit up to some point and nothing else.
 */
export class StateJournal {
  readonly #journal: Journal;
  readonly #inMemory = new InMemoryState();
  readonly #maintenance: Maintenance;
  /** Each compaction replaces this. */
  #file: StateFile;

  constructor(path: string, options: StateJournalOptions = {}) {
    const { limits = DEFAULT_LIMITS, clock = systemClock, onWarningChange = ignore, isThrowaway } = options;
    const replay = new Replay();
    const replayRecord = (record: Buffer, offset: number): void => {
      for (const part of decodeRecord(record)) {
        replay.apply(part, offset);
        this.#inMemory.apply(part);
      }
    };
    this.#journal = Journal.open(path, replayRecord, { isThrowaway });
    try {
      this.#file = new StateFile(this.#journal, limits, replay);
    } catch (error) {
      this.#journal.close();
      throw error;
    }
    this.#maintenance = new Maintenance({
      journal: this.#journal,
      inMemory: this.#inMemory,
      limits,
      clock,
      file: () => this.#file,
      replaceFile: (file) => {
        this.#file = file;
      },
      onWarningChange,
    });
    // The last process may have ended with work undone.
    this.#maintenance.startSoonIfDue();
  }

  /** Set while the journal cannot be compacted. It says why, and what to do. */
  get warning(): string | undefined {
    return this.#maintenance.warning;
  }

  keys(): IterableIterator<string> {
    return this.#file.snapshots.positions.keys();
  }

  get size(): number {
    return this.#file.snapshots.positions.size;
  }

  has(memberKey: string): boolean {
    return this.#file.snapshots.positions.has(memberKey);
  }

  read(memberKey: string): Snapshot | undefined {
    const position = this.#file.snapshots.positions.get(memberKey);
    return position && this.#file.snapshotAt(position);
  }

  alarm(memberKey: string, name: string): StoredAlarm | undefined {
    return this.#inMemory.alarms.get(memberKey)?.get(name);
  }

  alarmsOf(memberKey: string): Iterable<StoredAlarm> {
    return this.#inMemory.alarms.get(memberKey)?.values() ?? [];
  }

  allAlarms(): Generator<StoredAlarm> {
    return this.#inMemory.allAlarms();
  }

  /** The alarms that have been set aside, in the order in which they were written. */
  get failedAlarms(): ReadonlySet<StoredAlarm> {
    return this.#inMemory.failedAlarms;
  }

  entry(memberKey: string, entryKey: string): Uint8Array | undefined {
    const item = this.#file.tree.find(treeKeyOf(memberKey, entryKey));
    return item && this.#file.valueAt(item);
  }

  /** Reads as it is iterated, which must end before the next commit and without an `await`. */
  *entries(memberKey: string, { start, end, reverse }: EntryRange = {}): Iterable<StoredEntry> {
    const file = this.#file;
    const prefixLength = treeKeyOf(memberKey, "").length;
    for (const item of file.tree.within(rangeOfMember(memberKey, start, end), reverse)) {
      yield { entryKey: item.key.slice(prefixLength), value: file.valueAt(item) };
    }
  }

  hasEntries(memberKey: string): boolean {
    return !this.#file.tree.within(rangeOfMember(memberKey)).next().done;
  }

  /** About how much of the disk the entries of all members take. */
  get entryBytes(): number {
    return this.#file.entryBytes;
  }

  /** The outputs that may not have arrived yet, in the order in which they were written. */
  outputs(): readonly StoredOutput[] {
    return this.#inMemory.outputs;
  }

  /**
   * Lets go of the outputs that have arrived: those of `run` up to `sequence`, and all of earlier runs. This writes
   * nothing, so the next opening may find them again. The runtime knows that it has had them.
   */
  forgetOutputsThrough(run: string, sequence: number): void {
    if (this.#inMemory.outputs.length === 0) return;
    this.#inMemory.forgetOutputsThrough(run, sequence);
    this.#maintenance.startSoonIfDue();
  }

  /** Call this once the outputs that the opening found have been handed in. */
  forgetAllOutputs(): void {
    this.#inMemory.forgetAllOutputs();
    this.#maintenance.startSoonIfDue();
  }

  /** Stores all of the changes with one sync, or none of them. `updateId` is stored with them, for `lastUpdateIn`. */
  commit(changes: readonly StateChange[], updateId?: string): void {
    const isNewUpdate = updateId !== undefined && updateId !== this.#inMemory.updateId;
    const all: readonly StateChange[] = isNewUpdate ? [{ kind: "update", key: "", updateId }, ...changes] : changes;
    const sizeBefore = this.#journal.size;
    for (const part of this.#append(all)) this.#inMemory.apply(part);
    this.#maintenance.afterCommit(all, this.#journal.size - sizeBefore);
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
    this.#maintenance.stop();
    this.#journal.close();
  }

  #append(changes: readonly StateChange[]): RecordPart[] {
    try {
      return this.#file.append(changes);
    } catch (error) {
      if (!hasCode(error, "STORAGE_FAILED") || !this.#maintenance.isCompacting) throw error;
      // The compaction may have taken the room that this commit needs.
      this.#maintenance.giveUpCompaction(error);
      return this.#file.append(changes);
    }
  }
}

/** Removes all that is stored for one member of a family, whose worker must not be running. Returns whether there was any. */
export function discardStoredMember(path: string, memberKey: string): boolean {
  // Opening a journal would create it.
  if (!existsSync(path)) return false;
  const journal = new StateJournal(path);
  try {
    if (!journal.has(memberKey) && !journal.hasEntries(memberKey)) return false;
    journal.commit([{ kind: "memberRemoval", key: memberKey }]);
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
    for (const part of decodeRecord(record)) if (part.kind === "update") updateId = part.updateId;
  });
  return updateId;
}
