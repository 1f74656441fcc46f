import { appendFileSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { ignore } from "../../base/deferred";
import { decodeValue } from "../../contracts/values/value-reader";
import { encodeValue } from "../../contracts/values/value-writer";
import { renameWithRetriesSync, syncFolder } from "../../storage/atomic-file";
import { Journal } from "../../storage/journal";
import { confirmLease } from "../../storage/lock/lease";
import { RECORD_HEADER_BYTES } from "./block";
import { numbersOfFiles } from "./numbered-files";

/**
 * A log of changes that can be written on a full disk, for ever, because it only writes over room that it already holds.
 * Giving a reserve back to the disk would not do: any other writer may take that room first.
 *
 * It has two files that are padded with zeros. The one with the higher number is the journal. When that is full, the
 * other is wiped, gets a snapshot of the state, and takes over by being renamed to the next number.
 */
export class ProgressLog<Change> {
  #journal: Journal;
  #number: number;
  /** The sizes of the two files. */
  #activeBytes: number;
  #spareBytes: number;

  /** `snapshot` gives the changes that stand for all that has been logged so far. */
  constructor(
    private readonly path: string,
    replay: (change: Change) => void,
    private readonly snapshot: () => Change[],
  ) {
    this.#number = numbersOfFiles(path).at(-1) ?? 1;
    const replayRecord = (record: Buffer): void => (decodeValue(record) as Change[]).forEach(replay);
    this.#journal = Journal.open(this.#activePath, replayRecord, { isPadded: true });
    this.#activeBytes = sizeOf(this.#activePath);
    this.#spareBytes = sizeOf(this.#sparePath);
  }

  /** The largest snapshot, with its change, that needs no room from the disk. */
  get capacity(): number {
    return Math.min(this.#activeBytes, this.#spareBytes);
  }

  /** Throws if the disk has no room, and then keeps what it got. */
  growTo(bytes: number): void {
    if (this.capacity >= bytes) return;
    confirmLease();
    try {
      padTo(this.#activePath, bytes);
      padTo(this.#sparePath, bytes);
    } finally {
      this.#measure();
    }
  }

  shrinkTo(bytes: number): void {
    if (this.#spareBytes <= bytes) return;
    confirmLease();
    truncateSync(this.#sparePath, bytes);
    this.#takeOver([]);
    truncateSync(this.#sparePath, Math.min(bytes, this.#spareBytes));
    this.#measure();
  }

  /** The changes are on disk when this returns. If it throws, none of them is. */
  append(changes: Change[]): void {
    const record = encodeValue(changes, "changes");
    try {
      if (this.#journal.size + RECORD_HEADER_BYTES + record.length <= this.#activeBytes) this.#journal.append(record);
      else this.#takeOver(changes);
    } catch (error) {
      this.#measure();
      throw error;
    }
  }

  close(): void {
    this.#journal.close();
  }

  #takeOver(changes: Change[]): void {
    confirmLease();
    const spare = this.#sparePath;
    const record = encodeValue([...this.snapshot(), ...changes], "changes");
    // If the record does not fit, it must fail here. A journal whose write fails gives all of its padding away.
    padTo(spare, RECORD_HEADER_BYTES + record.length);
    // This flag writes over the file, where the usual one would first give its room away.
    writeFileSync(spare, Buffer.alloc(sizeOf(spare)), { flag: "r+" });
    const journal = Journal.open(spare, ignore, { isPadded: true });
    try {
      journal.append(record);
      renameWithRetriesSync(spare, `${this.path}.${this.#number + 1}`);
    } catch (error) {
      journal.close();
      throw error;
    }
    syncFolder(dirname(spare));
    this.#journal.close();
    this.#journal = journal;
    this.#number++;
    this.#measure();
  }

  #measure(): void {
    this.#activeBytes = sizeOf(this.#activePath);
    this.#spareBytes = sizeOf(this.#sparePath);
  }

  get #activePath(): string {
    return `${this.path}.${this.#number}`;
  }

  get #sparePath(): string {
    return `${this.path}.${this.#number - 1}`;
  }
}

function padTo(path: string, bytes: number): void {
  appendFileSync(path, Buffer.alloc(Math.max(0, bytes - sizeOf(path))), { mode: 0o600 });
}

function sizeOf(path: string): number {
  return statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}
