import { JournalDraft } from "../journal-draft";
import type { StateChange } from "../state-records";
import { checkpoint, type Steps } from "./checkpoint";
import { costOf, type Limits } from "./limits";
import type { InMemoryState } from "./in-memory-state";
import { StateFile } from "./state-file";
import { keyAfter, rangeFrom, splitTreeKey, treeKeyOf } from "./tree-keys";

/** The draft is synced whenever it has grown by this much, so that no sync is long. */
const SYNC_BYTES = 1024 * 1024;

/**
 * Copies what is live in a state journal to a draft: first the entries in their order, and then a checkpoint. It takes
 * steps, between which commits go on. A commit that changes what has been copied is written to the draft too, so after
 * the last step the draft says the same as the journal. Until it replaces the journal, nothing depends on it.
 */
export class Compaction {
  readonly draft: JournalDraft;
  readonly target: StateFile;
  readonly steps: Steps;
  /** The entries below this key of the tree have been copied. It is unset once all have been. */
  #cursor: string | undefined = "";

  constructor(
    private readonly source: StateFile,
    private readonly inMemory: InMemoryState,
    private readonly limits: Limits,
  ) {
    this.draft = new JournalDraft(source.records.path);
    this.target = new StateFile(this.draft, limits);
    this.steps = this.#copy();
  }

  /** Call this with each commit that the journal has taken. */
  follow(changes: readonly StateChange[]): void {
    const needed = changes.filter((change) => this.#concernsCopy(change));
    if (needed.length > 0) this.target.append(needed);
  }

  #concernsCopy(change: StateChange): boolean {
    if (this.#cursor === undefined || change.kind === "memberRemoval") return true;
    if (change.kind !== "entry" && change.kind !== "entryRemoval") return false;
    return treeKeyOf(change.key, change.entryKey) < this.#cursor;
  }

  *#copy(): Steps {
    this.draft.reserveBookmark();
    const { source, target, inMemory } = this;
    yield* this.#syncing(this.#copyEntries());
    yield* this.#syncing(checkpoint({ source, target, inMemory, stepCost: this.limits.stepCost }));
  }

  *#syncing(steps: Steps): Steps {
    for (const cost of steps) {
      if (this.draft.unsyncedBytes >= SYNC_BYTES) this.draft.sync();
      yield cost;
    }
  }

  *#copyEntries(): Steps {
    while (this.#cursor !== undefined) {
      const changes: StateChange[] = [];
      let cost = 0;
      let next: string | undefined;
      // Each step searches anew, since the commits before it have made a new tree.
      for (const item of this.source.tree.within(rangeFrom(this.#cursor))) {
        const { memberKey, entryKey } = splitTreeKey(item.key);
        changes.push({ kind: "entry", key: memberKey, entryKey, value: this.source.valueAt(item) });
        cost += costOf(1, item.bytes);
        if (cost < this.limits.stepCost) continue;
        next = keyAfter(item.key);
        break;
      }
      if (changes.length > 0) this.target.append(changes);
      this.#cursor = next;
      if (next !== undefined) yield cost;
    }
  }
}
