import { messageOf } from "../../base/thrown";
import { troupeError } from "../../contracts/errors/errors";
import { Journal } from "../../storage/journal";
import { jobCollectionsSchema } from "./format-2";
import { type Collection, type Edit, type JobCollections, type RecordOf, withEdit } from "./records";
import type { RecordFile } from "./write-queue";

/** The journal is compacted when it holds more edits than this, plus four for each job. */
const SPARE_EDITS = 2000;
/** About what the removal of one job takes in the journal. */
const REMOVAL_BYTES = 64;

/**
 * The records of jobs, and the counter of their ids. Thousands of jobs may be kept, so a change is appended to a journal
 * and costs only its own size. A record of the journal is the JSON array of the edits of one write.
 */
export class JobJournal implements RecordFile {
  readonly #journal: Journal;
  readonly #records = { jobs: new Map<string, object>(), counters: new Map<string, object>() };
  /** The edits in the journal since it was last compacted, or since a compaction last failed. */
  #editCount = 0;

  constructor(path: string) {
    this.#journal = Journal.open(path, (record) => this.#apply(JSON.parse(record.toString()) as Edit[]));
    const { error } = jobCollectionsSchema.safeParse({ jobs: this.all("jobs"), counters: this.all("counters") });
    if (!error) return;
    this.#journal.close();
    const where = error.issues[0]?.path.join(".") ?? "";
    const message = `${path} holds a record that Troupe cannot use (${where}), and was left as it is. Restore it from a backup, or move it away to start with no jobs.`;
    throw troupeError("STATE_DAMAGED", message);
  }

  get removalBytes(): number {
    return this.#records.jobs.size * REMOVAL_BYTES;
  }

  holds(collection: Collection): boolean {
    return Object.hasOwn(this.#records, collection);
  }

  all<C extends Collection>(collection: C): readonly RecordOf<C>[] {
    return [...this.#recordsOf(collection).values()] as RecordOf<C>[];
  }

  write(edits: readonly Edit[]): void {
    const whole = edits.map((edit) => {
      const record = withEdit(this.#recordsOf(edit.collection).get(edit.id), edit);
      return record ? { ...edit, record } : edit;
    });
    this.#journal.append(encode(whole));
    this.#apply(whole);
    if (this.#editCount > SPARE_EDITS + 4 * this.#records.jobs.size) this.#compact();
  }

  /** Replaces all that the journal holds, in one step. */
  replace({ jobs, counters }: JobCollections): void {
    const edits = [
      ...counters.map((record): Edit => ({ collection: "counters", id: record.id, record })),
      ...jobs.map((record): Edit => ({ collection: "jobs", id: record.id, record })),
    ];
    this.#journal.rewrite((append) => {
      for (const edit of edits) append(encode([edit]));
    });
    for (const records of Object.values(this.#records)) records.clear();
    this.#editCount = 0;
    this.#apply(edits);
  }

  #compact(): void {
    try {
      this.replace({ jobs: [...this.all("jobs")], counters: [...this.all("counters")] });
    } catch (error) {
      // The edits are safe, and the journal is only longer than it need be.
      console.error("Could not compact the records of jobs:", messageOf(error));
      this.#editCount = 0;
    }
  }

  #apply(edits: readonly Edit[]): void {
    for (const { collection, id, record } of edits) {
      if (record) this.#recordsOf(collection).set(id, record);
      else this.#recordsOf(collection).delete(id);
    }
    this.#editCount += edits.length;
  }

  #recordsOf(collection: Collection): Map<string, object> {
    return this.#records[collection as keyof JobCollections];
  }
}

function encode(edits: readonly Edit[]): Buffer {
  return Buffer.from(JSON.stringify(edits));
}
