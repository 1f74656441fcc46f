import { sleep } from "../../base/clock";
import { ignore } from "../../base/deferred";
import { KeyedLock } from "../../base/keyed-lock";
import type { Services } from "../services";
import type { ActorRecord } from "../store/records";
import type { RegisteredActor } from "./directory";

const RETRY_MS = 1000;

/**
 * Keeps the stored records of detached actors in step with those in memory. The writes of one actor take turns, and each
 * is made from the record as it is by then, so that a kill and a reload cannot overwrite each other's changes.
 */
export class RecordKeeper {
  readonly #writes = new KeyedLock();

  /** `isKnown` is false for an actor that has been dropped from the directory, and must not be stored again. */
  constructor(
    private readonly services: Services,
    private readonly isKnown: (registered: RegisteredActor) => boolean,
  ) {}

  /** Stores a record and removes that of its `predecessor`, both or neither. */
  async save(record: ActorRecord, predecessor?: ActorRecord): Promise<void> {
    const { store } = this.services;
    const removal = predecessor?.isDetached ? store.remove("actors", predecessor.id) : undefined;
    // An actor may be what fills the disk, so a full disk must not keep it from being ended.
    const mayUseReserve = record.death?.isExpected === true;
    await Promise.all([removal, record.isDetached ? store.put("actors", record, { mayUseReserve }) : undefined]);
  }

  /**
   * Changes a record on disk and then in memory, so that a change which cannot be stored changes nothing. `onStored` runs
   * before any other change is made.
   */
  change(
    registered: RegisteredActor,
    change: Partial<ActorRecord>,
    { predecessor, onStored }: { predecessor?: ActorRecord | undefined; onStored?: () => void } = {},
  ): Promise<void> {
    return this.#writes.run(registered.record.id, async () => {
      if (this.isKnown(registered)) await this.save({ ...registered.record, ...change }, predecessor);
      registered.record = { ...registered.record, ...change };
      onStored?.();
    });
  }

  /** For a change that has happened and cannot be refused. Resolves after the first try, and goes on until it succeeds. */
  async saveEventually(registered: RegisteredActor): Promise<void> {
    const { clock, stopping } = this.services;
    try {
      await this.change(registered, {});
    } catch {
      if (stopping.aborted) return;
      // A stop ends the wait early, which leaves time for one last try.
      void sleep(clock, RETRY_MS, stopping)
        .catch(ignore)
        .then(() => this.saveEventually(registered));
    }
  }

  remove({ id }: ActorRecord): void {
    const { store } = this.services;
    // A write of the record may be under way, and must not come after the removal.
    const remove = async (): Promise<void> => {
      if (store.all("actors").some((stored) => stored.id === id)) await store.remove("actors", id);
    };
    this.#writes.run(id, remove).catch(ignore);
  }
}
