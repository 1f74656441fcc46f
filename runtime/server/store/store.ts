import { type Adapter, Low } from "lowdb";
import { deferred, type Deferred, ignore } from "../../base/deferred";
import { messageOf } from "../../base/thrown";
import { troupeError } from "../../contracts/errors/errors";
import { type Collection, emptyState, type RecordOf, type State } from "./records";

/** For each collection, the records to put, or `undefined` for those to remove, by id. */
type Edits = Map<Collection, Map<string, { id: string } | undefined>>;

/**
 * The records of what should exist. A change resolves once it is on disk, or rejects and leaves no trace. Changes made
 * in one tick are written together or not at all, and those made during a write share the next.
 */
export class Store {
  static async open(adapter: Adapter<State>): Promise<Store> {
    const db = new Low(adapter, emptyState());
    const blank = db.data;
    await db.read();
    if (db.data === blank) await db.write();
    return new Store(db);
  }

  #committed: State;
  #next: { readonly edits: Edits; readonly written: Deferred<void> } | undefined;
  #writing: Promise<void> = Promise.resolve();

  private constructor(private readonly db: Low<State>) {
    this.#committed = db.data;
  }

  /** The records that are on disk, in the order in which they were first put. */
  all<C extends Collection>(collection: C): readonly RecordOf<C>[] {
    return this.#committed[collection];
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

  #edit(collection: Collection, id: string, record: { id: string } | undefined): Promise<void> {
    if (!this.#next) {
      const next = (this.#next = { edits: new Map() as Edits, written: deferred() });
      this.#writing = this.#writing.then(() => this.#write(next.edits).then(next.written.resolve, next.written.reject));
      next.written.promise.catch(ignore);
    }
    const { edits, written } = this.#next;
    edits.set(collection, (edits.get(collection) ?? new Map<string, typeof record>()).set(id, record));
    return written.promise;
  }

  async #write(edits: Edits): Promise<void> {
    this.#next = undefined;
    const draft = { ...this.#committed };
    for (const [collection, changes] of edits) {
      const records = new Map<string, unknown>(draft[collection].map((record) => [record.id, record]));
      for (const [id, record] of changes) records.set(id, record);
      Object.assign(draft, { [collection]: [...records.values()].filter(Boolean) });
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
}
