import { statSync } from "node:fs";
import { Low } from "lowdb";
import {
  type Collection,
  type Edit,
  emptyState,
  type JobCollections,
  type RecordOf,
  type State,
  withEdit,
} from "./records";
import type { SyncedAdapter } from "./synced-adapter";
import type { RecordFile } from "./write-queue";

/** The collections in `state.json`, which is written whole at each change. Unknown collections are written back as they were read. */
export class StateFile implements RecordFile {
  static async open(adapter: SyncedAdapter): Promise<StateFile> {
    const db = new Low(adapter, emptyState());
    const blank = db.data;
    await db.read();
    // Where there is no file yet, lowdb leaves the default data in place.
    if (db.data === blank) await db.write();
    return new StateFile(db, adapter.path);
  }

  #committed: State;

  private constructor(
    private readonly db: Low<State>,
    private readonly path: string,
  ) {
    this.#committed = db.data;
  }

  get removalBytes(): number {
    return statSync(this.path, { throwIfNoEntry: false })?.size ?? 0;
  }

  all<C extends Collection>(collection: C): readonly RecordOf<C>[] {
    return (this.#committed[collection] ?? []) as RecordOf<C>[];
  }

  write(edits: readonly Edit[]): Promise<void> {
    const draft = { ...this.#committed };
    for (const collection of new Set(edits.map((edit) => edit.collection))) {
      const records = new Map<string, object>(this.all(collection).map((record) => [record.id, record]));
      for (const edit of edits.filter((each) => each.collection === collection)) {
        const record = withEdit(records.get(edit.id), edit);
        if (record) records.set(edit.id, record);
        else records.delete(edit.id);
      }
      Object.assign(draft, { [collection]: [...records.values()] });
    }
    return this.#commit(draft);
  }

  /**
   * If the file still holds the jobs of format 1, this gives them to `store` and then takes them out of the file. After a
   * kill between those two steps, both are done again.
   */
  async handOverJobs(store: (collections: JobCollections) => void): Promise<void> {
    const { jobs, counters = [], ...rest } = this.#committed;
    if (!jobs) return;
    store({ jobs, counters });
    await this.#commit(rest);
  }

  async #commit(draft: State): Promise<void> {
    this.db.data = draft;
    await this.db.write();
    this.#committed = draft;
  }
}
