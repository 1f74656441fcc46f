import { deferred, type Deferred, ignore } from "../../base/deferred";
import { messageOf } from "../../base/thrown";
import { troupeError } from "../../contracts/errors/errors";
import { type DiskReserve, isDiskFull } from "../../storage/disk-reserve";
import type { Collection, Edit, RecordOf } from "./records";

/** A file that holds some of the collections. */
export interface RecordFile {
  /** The records that are on disk, in the order in which they were first put. */
  all<C extends Collection>(collection: C): readonly RecordOf<C>[];
  /** Stores all of the edits, or throws and stores none. */
  write(edits: readonly Edit[]): void | Promise<void>;
  /** How many bytes a write that only removes records may need. */
  readonly removalBytes: number;
}

/** A disk gives out room in blocks, and a new file may need one for its name as well. */
const BLOCK_MARGIN_BYTES = 16 * 1024;

interface PendingWrite {
  readonly edits: Edit[];
  readonly written: Deferred<void>;
}

/**
 * Writes the edits of one file, one write at a time. Edits made in one tick are written together or not at all, and edits
 * made during a write share the next write.
 *
 * Deleting things is how a user makes room, so a write that removes a record may use the reserve when the disk is full.
 */
export class WriteQueue {
  #pending: PendingWrite | undefined;
  #writing: Promise<void> = Promise.resolve();

  constructor(
    readonly file: RecordFile,
    private readonly reserve: DiskReserve,
  ) {
    this.#fillReserve();
  }

  add(edit: Edit): Promise<void> {
    this.#pending ??= this.#schedule();
    this.#pending.edits.push(edit);
    return this.#pending.written.promise;
  }

  /** Resolves when every edit added so far has been written or refused. */
  settled(): Promise<void> {
    return this.#writing;
  }

  #schedule(): PendingWrite {
    const edits: Edit[] = [];
    const written: Deferred<void> = deferred();
    written.promise.catch(ignore);
    this.#writing = this.#writing.then(() => this.#write(edits).then(written.resolve, written.reject));
    return { edits, written };
  }

  async #write(edits: readonly Edit[]): Promise<void> {
    // Edits that arrive from here on belong to the next write.
    this.#pending = undefined;
    try {
      await this.#writeUsingReserve(edits);
    } catch (cause) {
      console.error("Could not save the runtime's records:", messageOf(cause));
      const message = `Troupe could not save its state: ${messageOf(cause)}. Nothing was changed; check the disk and try again.`;
      throw troupeError("STORAGE_FAILED", message, { cause });
    }
    this.#fillReserve();
  }

  get #bytesPerTry(): number {
    return this.file.removalBytes + BLOCK_MARGIN_BYTES;
  }

  /** There is room for two tries, because another program may take what the first one frees. */
  #fillReserve(): void {
    try {
      this.reserve.fill(2 * this.#bytesPerTry);
    } catch (error) {
      // The edits are on disk, so this must not be reported as their refusal.
      console.error("Could not set room aside on the disk:", messageOf(error));
    }
  }

  async #writeUsingReserve(edits: readonly Edit[]): Promise<void> {
    const hasRemoval = edits.some(({ record }) => record === undefined);
    for (;;) {
      try {
        await this.file.write(edits);
        return;
      } catch (error) {
        const mayTryAgain = hasRemoval && isDiskFull(error) && this.reserve.release(this.#bytesPerTry);
        if (!mayTryAgain) throw error;
      }
    }
  }
}
