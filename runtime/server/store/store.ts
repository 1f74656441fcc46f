import { dirname, join } from "node:path";
import { DiskReserve } from "../../storage/disk-reserve";
import { JobJournal } from "./job-journal";
import type { Collection, RecordOf } from "./records";
import { StateFile } from "./state-file";
import type { SyncedAdapter } from "./synced-adapter";
import { WriteQueue } from "./write-queue";

/**
 * The records of what should exist. A change resolves once it is on disk, or rejects and leaves no trace. Jobs and their
 * counter are kept in a journal, and everything else in `state.json`. The changes to one of those two files that are made
 * in one tick are written together or not at all.
 *
 * What this release does not know is never erased: unknown collections are written back as they were read, and a record
 * that is put again keeps its unknown keys. Nested objects, such as options, are stored exactly as they are given, so
 * that an option can be taken away.
 */
export class Store {
  static async open(adapter: SyncedAdapter): Promise<Store> {
    const folder = dirname(adapter.path);
    // The state file is opened first, because its version says whether this release may touch the journal at all.
    const stateFile = await StateFile.open(adapter);
    const jobJournal = new JobJournal(join(folder, "jobs.journal"));
    await stateFile.handOverJobs((collections) => jobJournal.replace(collections));
    return new Store(stateFile, jobJournal, folder);
  }

  readonly #stateWrites: WriteQueue;
  readonly #jobWrites: WriteQueue;

  private constructor(
    stateFile: StateFile,
    private readonly jobJournal: JobJournal,
    folder: string,
  ) {
    this.#stateWrites = new WriteQueue(stateFile, new DiskReserve(join(folder, "state.reserve")));
    this.#jobWrites = new WriteQueue(jobJournal, new DiskReserve(join(folder, "jobs.reserve")));
  }

  /** The records that are on disk, in the order in which they were first put. */
  all<C extends Collection>(collection: C): readonly RecordOf<C>[] {
    return this.#writesOf(collection).file.all(collection);
  }

  /** With `mayUseReserve` this also succeeds on a full disk. That is for a small change which helps to make room. */
  put<C extends Collection>(collection: C, record: RecordOf<C>, { mayUseReserve = false } = {}): Promise<void> {
    return this.#writesOf(collection).add({ collection, id: record.id, record }, { mayUseReserve });
  }

  /** This also succeeds on a full disk. */
  remove(collection: Collection, id: string): Promise<void> {
    return this.#writesOf(collection).add({ collection, id }, { mayUseReserve: true });
  }

  /** Resolves when every change made so far has been written or refused. */
  async settled(): Promise<void> {
    await Promise.all([this.#stateWrites.settled(), this.#jobWrites.settled()]);
  }

  /**
   * The system's reason for refusing writes, from a refused write until the disk takes writes again. Only a write can tell:
   * the free room that a disk reports shows neither a quota nor that it has become read-only.
   */
  async writeProblem(): Promise<string | undefined> {
    return (await this.#stateWrites.problem()) ?? (await this.#jobWrites.problem());
  }

  #writesOf(collection: Collection): WriteQueue {
    return this.jobJournal.holds(collection) ? this.#jobWrites : this.#stateWrites;
  }
}
