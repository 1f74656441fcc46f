import type { Snapshot, StateChange } from "../../storage/state-records";
import type { Draft } from "./draft";
import type { StateProperty } from "./state-property";

/**
 * The snapshots of one instance's `state`. Changes are found by encoding and comparing, because a proxy would miss those
 * that are made through an alias.
 */
export class StateDraft implements Draft {
  /** The latest snapshot that could be encoded. It is the same object as `saved` if nothing has changed. */
  #latest: Snapshot | undefined;
  /** What a failed write goes back to: the last snapshot that this instance saved, or else the snapshot of its start. */
  #fallback: Snapshot | undefined;

  /** `saved` is the snapshot that is on disk, which this puts into the property. */
  constructor(
    private readonly key: string,
    readonly property: StateProperty,
    private saved: Snapshot | undefined,
  ) {
    this.#latest = saved;
    if (saved) property.restore(saved);
  }

  /** This encodes the whole state. */
  hasChanged(): boolean {
    try {
      return this.property.snapshot(this.#latest) !== this.#latest;
    } catch {
      // A state that cannot be encoded now has changed. The call may yet mend it, or else fails at its end.
      return true;
    }
  }

  /** Throws if the state cannot be encoded. */
  capture(): void {
    this.#latest = this.property.snapshot(this.#latest);
  }

  revertUncaptured(): void {
    if (this.#latest) this.property.revertTo(this.#latest);
  }

  revertCaptured(): void {
    this.#latest = this.#fallback;
  }

  noteStarted(): void {
    this.#fallback = this.#latest;
  }

  addChangesTo(changes: StateChange[]): void {
    const snapshot = this.#latest;
    if (snapshot && snapshot !== this.saved) changes.push({ kind: "state", key: this.key, snapshot });
  }

  noteSaved(): void {
    this.saved = this.#latest;
    this.#fallback = this.#latest;
  }
}
