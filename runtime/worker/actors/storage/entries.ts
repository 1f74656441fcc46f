import type { EntryRange, StateJournal, StoredEntry } from "../../../storage/state-journal";
import type { StateChange } from "../../../storage/state-records";
import type { Draft } from "../draft";
import { UnsavedIndex } from "./unsaved-index";

export type StoredEntries = Pick<StateJournal, "entry" | "entries">;

/** What has been set or deleted, by encoded key. A deleted entry is `null`. */
type EntryChanges = Map<string, Uint8Array | null>;

/** About what an entry takes in memory, besides its key and value. */
const ENTRY_OVERHEAD_BYTES = 64;

/**
 * The entries of one instance, as the instance sees them: the stored entries, under the changes that are not yet stored.
 * Those changes are captured, stored and undone together with the instance's state. See `DurableState`.
 *
 * Keys and values are encoded here, and no stored value is kept in memory.
 */
export class Entries implements Draft {
  /** What has been set since the last capture, as `weightOf` counts it. */
  uncapturedBytes = 0;

  // The maps are absent while they would be empty.
  #uncaptured: EntryChanges | undefined;
  #captured: EntryChanges | undefined;
  /** What the instance's start has set, until that is stored. A failed write does not undo it. */
  #fromStart: EntryChanges | undefined;
  /** Made by the first listing that meets unsaved changes, so that a call which only writes sorts nothing. */
  #index: UnsavedIndex | undefined;

  constructor(
    private readonly key: string,
    private readonly stored: StoredEntries,
  ) {}

  get(entryKey: string): Uint8Array | undefined {
    const unsaved = this.#unsaved(entryKey);
    return unsaved === undefined ? this.stored.entry(this.key, entryKey) : (unsaved ?? undefined);
  }

  /** A value of `null` deletes the entry. */
  change(entryKey: string, value: Uint8Array | null): void {
    this.#uncaptured ??= new Map();
    const replaced = this.#uncaptured.get(entryKey);
    if (replaced) this.uncapturedBytes -= weightOf(entryKey, replaced);
    if (value) this.uncapturedBytes += weightOf(entryKey, value);
    this.#uncaptured.set(entryKey, value);
    this.#index?.noteChange(entryKey);
  }

  /** Reads as it is iterated, during which nothing may be changed or committed. */
  within(range: EntryRange): Iterable<StoredEntry> {
    const { start = "", end } = range;
    if (end !== undefined && start >= end) return [];
    if (!this.#uncaptured && !this.#captured) return this.stored.entries(this.key, range);
    this.#index ??= new UnsavedIndex([...(this.#captured?.keys() ?? []), ...(this.#uncaptured?.keys() ?? [])], {
      unsaved: (entryKey) => this.#unsaved(entryKey),
      stored: (storedRange) => this.stored.entries(this.key, storedRange),
    });
    return this.#index.within(range);
  }

  capture(): void {
    if (!this.#captured) this.#captured = this.#uncaptured;
    else for (const [entryKey, value] of this.#uncaptured ?? []) this.#captured.set(entryKey, value);
    this.#uncaptured = undefined;
    this.uncapturedBytes = 0;
  }

  noteStarted(): void {
    this.#fromStart = this.#captured && new Map(this.#captured);
  }

  addChangesTo(changes: StateChange[]): void {
    const { key } = this;
    for (const [entryKey, value] of this.#captured ?? []) {
      changes.push(value ? { kind: "entry", key, entryKey, value } : { kind: "entryRemoval", key, entryKey });
    }
  }

  noteSaved(): void {
    this.#captured = undefined;
    this.#fromStart = undefined;
    this.#index = undefined;
  }

  revertUncaptured(): void {
    this.#uncaptured = undefined;
    this.uncapturedBytes = 0;
    this.#index = undefined;
  }

  revertCaptured(): void {
    this.#captured = this.#fromStart && new Map(this.#fromStart);
    this.#index = undefined;
  }

  #unsaved(entryKey: string): Uint8Array | null | undefined {
    const uncaptured = this.#uncaptured?.get(entryKey);
    return uncaptured === undefined ? this.#captured?.get(entryKey) : uncaptured;
  }
}

/** What an entry counts towards the limits on entries in memory. */
export function weightOf(entryKey: string, value: Uint8Array): number {
  return entryKey.length + value.length + ENTRY_OVERHEAD_BYTES;
}
