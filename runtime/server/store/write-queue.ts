import { deferred, type Deferred, ignore } from "../../base/deferred";
import { isDiskFull } from "../../base/system-errors";
import { messageOf } from "../../base/thrown";
import { troupeError, TroupeError } from "../../contracts/errors/errors";
import type { DiskReserve } from "../../storage/disk-reserve";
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
/** The reserve has room for more than one try, because another program may take what the first one frees. */
const RESERVED_TRIES = 2;

interface PendingWrite {
  readonly edits: Edit[];
  readonly written: Deferred<void>;
  mayUseReserve: boolean;
}

/**
 * Writes the edits of one file, one write at a time. Edits made in one tick are written together or not at all, and edits
 * made during a write share the next write.
 *
 * Deleting things is how a user makes room, so the edits that do so may use a reserve when the disk is full.
 */
export class WriteQueue {
  #pending: PendingWrite | undefined;
  #writing: Promise<unknown> = Promise.resolve();
  /** Whether the disk has refused a write, and no probe has found it in order since. */
  #isInDoubt = false;

  constructor(
    readonly file: RecordFile,
    private readonly reserve: DiskReserve,
  ) {
    this.#fillReserve();
  }

  add(edit: Edit, { mayUseReserve }: { mayUseReserve: boolean }): Promise<void> {
    this.#pending ??= this.#schedule();
    this.#pending.edits.push(edit);
    this.#pending.mayUseReserve ||= mayUseReserve;
    return this.#pending.written.promise;
  }

  /** Resolves when every edit added so far has been written or refused. */
  async settled(): Promise<void> {
    await this.#writing;
  }

  /** See `Store.writeProblem`. */
  async problem(): Promise<string | undefined> {
    if (!this.#isInDoubt) return undefined;
    const probed = this.#writing.then(() => this.#probe());
    this.#writing = probed;
    return probed;
  }

  #schedule(): PendingWrite {
    const written: Deferred<void> = deferred();
    written.promise.catch(ignore);
    const pending = { edits: [], written, mayUseReserve: false };
    this.#writing = this.#writing.then(() => this.#write(pending).then(written.resolve, written.reject));
    return pending;
  }

  async #write(pending: PendingWrite): Promise<void> {
    // Edits that arrive from here on belong to the next write.
    this.#pending = undefined;
    try {
      await this.#writeUsingReserve(pending);
    } catch (cause) {
      console.error("Could not save the runtime's records:", messageOf(cause));
      const message = `Troupe could not save its state: ${messageOf(cause)}. Nothing was changed; check the disk and try again.`;
      throw troupeError("STORAGE_FAILED", message, { cause });
    }
    this.#fillReserve();
  }

  /** Gives the cause if the disk would still refuse a write. */
  async #probe(): Promise<string | undefined> {
    try {
      // A write of no edits may fit into a block that the file already has, so the room for a real one is tried first.
      this.reserve.probe((RESERVED_TRIES + 1) * this.#bytesPerTry, RESERVED_TRIES * this.#bytesPerTry);
      await this.file.write([]);
      this.#isInDoubt = false;
      return undefined;
    } catch (error) {
      return messageOf(error instanceof TroupeError ? (error.cause ?? error) : error);
    }
  }

  get #bytesPerTry(): number {
    return this.file.removalBytes + BLOCK_MARGIN_BYTES;
  }

  #fillReserve(): void {
    try {
      this.reserve.fill(RESERVED_TRIES * this.#bytesPerTry);
    } catch (error) {
      // The edits are on disk, so this must not be reported as their refusal.
      console.error("Could not set room aside on the disk:", messageOf(error));
    }
  }

  async #writeUsingReserve({ edits, mayUseReserve }: PendingWrite): Promise<void> {
    for (;;) {
      try {
        await this.file.write(edits);
        return;
      } catch (error) {
        this.#isInDoubt = true;
        const mayTryAgain = mayUseReserve && isDiskFull(error) && this.reserve.release(this.#bytesPerTry);
        if (!mayTryAgain) throw error;
      }
    }
  }
}
