import type { EntryRange, StoredEntry } from "../../../storage/state-journal";
import { justAbove } from "./entry-keys";
import { SortedKeys } from "./sorted-keys";

/** The two layers of an instance's entries. */
export interface EntryLayers {
  /** Gives `null` for an entry that has been deleted, and nothing for one that has no unsaved change. */
  unsaved(entryKey: string): Uint8Array | null | undefined;
  stored(range: EntryRange): Iterable<StoredEntry>;
}

/**
 * Lists the stored entries and the unsaved changes as one sequence, at a cost that follows the number of entries which it
 * gives. It is valid until the stored entries change, or a change is undone.
 */
export class UnsavedIndex {
  /** The keys that have an unsaved value. */
  readonly #setKeys = new SortedKeys();
  /**
   * Shortcuts over runs of stored keys that have been deleted, for each direction. Without them, a call that drains a
   * queue would step over all that it has deleted each time that it takes the first entry.
   *
   * Say that a, b, c and d are stored, and a, b and c have been deleted. A listing steps over those three, gives d, and
   * notes a → c and b → c. The next listing meets a, and goes on right after c. If b is set again, the shortcut still
   * holds, because b then comes from `#setKeys`.
   */
  readonly #skips = { forward: new Map<string, string>(), reverse: new Map<string, string>() };

  constructor(
    changedKeys: Iterable<string>,
    private readonly layers: EntryLayers,
  ) {
    for (const entryKey of changedKeys) this.noteChange(entryKey);
  }

  noteChange(entryKey: string): void {
    if (this.layers.unsaved(entryKey)) this.#setKeys.add(entryKey);
    else this.#setKeys.delete(entryKey);
  }

  *within(range: EntryRange): Generator<StoredEntry> {
    const setKeys = this.#setKeys.within(range);
    let setKey = setKeys.next().value;
    for (const stored of this.#undeleted(range)) {
      let isReplaced = false;
      while (setKey !== undefined && (range.reverse ? setKey >= stored.entryKey : setKey <= stored.entryKey)) {
        isReplaced = setKey === stored.entryKey;
        yield this.#unsavedEntry(setKey);
        setKey = setKeys.next().value;
      }
      if (!isReplaced) yield stored;
    }
    for (; setKey !== undefined; setKey = setKeys.next().value) yield this.#unsavedEntry(setKey);
  }

  #unsavedEntry(entryKey: string): StoredEntry {
    return { entryKey, value: this.layers.unsaved(entryKey) as Uint8Array };
  }

  *#undeleted(range: EntryRange): Generator<StoredEntry> {
    const skips = range.reverse ? this.#skips.reverse : this.#skips.forward;
    /** The deleted keys that have been passed since the last entry was given. */
    const passed: string[] = [];
    const noteSkips = (): void => {
      const last = passed.pop() as string;
      for (const entryKey of passed.splice(0)) skips.set(entryKey, last);
    };
    let rest: EntryRange | undefined = range;
    while (rest) {
      const stored = this.layers.stored(rest);
      rest = undefined;
      for (const entry of stored) {
        if (this.layers.unsaved(entry.entryKey) !== null) {
          noteSkips();
          yield entry;
          continue;
        }
        passed.push(entry.entryKey);
        const skipTo = skips.get(entry.entryKey);
        if (skipTo === undefined) continue;
        passed.push(skipTo);
        rest = beyond(skipTo, range);
        break;
      }
    }
    noteSkips();
  }
}

/** The part of the range that comes after the key in the range's direction, if there is any. */
function beyond(entryKey: string, range: EntryRange): EntryRange | undefined {
  const rest = range.reverse ? { ...range, end: entryKey } : { ...range, start: justAbove(entryKey) };
  return rest.end === undefined || (rest.start ?? "") < rest.end ? rest : undefined;
}
