import type { StateChange } from "../../storage/state-records";

/**
 * One kind of change that an instance makes, on its way to the disk: `state`, entries, alarms or socket messages.
 * `DurableState` takes all the drafts of an instance through the same steps together.
 *
 * A change is uncaptured when it is made, captured once it belongs to the next commit, and saved after that commit.
 */
export interface Draft {
  capture(): void;
  /** Undoes the changes since the last capture. */
  revertUncaptured(): void;
  /** Undoes the changes that have been captured, because their commit has failed. */
  revertCaptured(): void;

  // The store writes socket messages in a way of their own, so the outbox lacks these three.

  /** Says that what has been captured so far comes from the instance's start, which `revertCaptured` must not undo. */
  noteStarted?(): void;
  /** Adds what has been captured and is not yet on disk. */
  addChangesTo?(changes: StateChange[]): void;
  /** Says that those changes have been written. */
  noteSaved?(): void;
}
