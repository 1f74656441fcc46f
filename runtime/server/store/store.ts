import { type Adapter, Low } from "lowdb";
import { deferred, type Deferred, ignore } from "../../base/deferred";
import { messageOf } from "../../base/thrown";
import { troupeError } from "../../contracts/errors/errors";
import { type Collection, type Collections, emptyState, type RecordOf, type State, unknownFields } from "./records";

/** By id, the record to put, or `undefined` for a record to remove. */
type Edits = Map<string, object | undefined>;

/** The changes that go to disk in one write. */
interface PendingWrite {
  readonly edits: Map<Collection, Edits>;
  readonly written: Deferred<void>;
}

/**
 * The records of what should exist. A change resolves once it is on disk, or rejects and leaves no trace. Changes made
 * in one tick are written together or not at all, and changes made during a write share the next write.
 *
 * What this release does not know is never erased: unknown collections are written back as they were read, and a record
 * that is put again keeps its unknown keys. Nested objects, such as options, are stored exactly as they are given, so
 * that an option can be taken away.
 */
export class Store {
  static async open(adapter: Adapter<State>): Promise<Store> {
    const db = new Low(adapter, emptyState());
    const blank = db.data;
    await db.read();
    // Where there is no file yet, lowdb leaves the default data in place.
    if (db.data === blank) await db.write();
    return new Store(db);
  }

  #committed: State;
  #pending: PendingWrite | undefined;
  #writing: Promise<void> = Promise.resolve();

  private constructor(private readonly db: Low<State>) {
    this.#committed = db.data;
  }

  /** The records that are on disk, in the order in which they were first put. */
  all<C extends Collection>(collection: C): readonly RecordOf<C>[] {
    const collections: Collections = this.#committed;
    return collections[collection];
  }

  put<C extends Collection>(collection: C, record: RecordOf<C>): Promise<void> {
    return this.#edit(collection, record.id, record);
  }

  remove(collection: Collection, id: string): Promise<void> {
    return this.#edit(collection, id, undefined);
  }

  /** Resolves when every change made so far has been written or refused. */
  settled(): Promise<void> {
    return this.#writing;
  }

  #edit(collection: Collection, id: string, record: object | undefined): Promise<void> {
    this.#pending ??= this.#scheduleWrite();
    const { edits, written } = this.#pending;
    const ofCollection: Edits = edits.get(collection) ?? new Map<string, object>();
    ofCollection.set(id, record);
    edits.set(collection, ofCollection);
    return written.promise;
  }

  #scheduleWrite(): PendingWrite {
    const edits = new Map<Collection, Edits>();
    const written: Deferred<void> = deferred();
    written.promise.catch(ignore);
    this.#writing = this.#writing.then(() => this.#write(edits).then(written.resolve, written.reject));
    return { edits, written };
  }

  async #write(edits: PendingWrite["edits"]): Promise<void> {
    // Changes that arrive from here on belong to the next write.
    this.#pending = undefined;
    const draft = { ...this.#committed };
    for (const [collection, ofCollection] of edits) {
      Object.assign(draft, { [collection]: this.#edited(collection, ofCollection) });
    }
    try {
      this.db.data = draft;
      await this.db.write();
      this.#committed = draft;
    } catch (cause) {
      console.error("Could not write the state file:", cause);
      const message = `Troupe could not save its state: ${messageOf(cause)}. Nothing was changed; check the disk and try again.`;
      throw troupeError("STORAGE_FAILED", message, { cause });
    }
  }

  #edited(collection: Collection, edits: Edits): object[] {
    const records = new Map<string, object>(this.all(collection).map((record) => [record.id, record]));
    for (const [id, record] of edits) {
      const unknown = unknownFields(collection, records.get(id) ?? {});
      if (record) records.set(id, { ...unknown, ...record });
      else records.delete(id);
    }
    return [...records.values()];
  }
}
