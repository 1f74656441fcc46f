/** The sizes that shape a state journal. None is part of the format, and tests make them tiny. */
export interface Limits {
  /** The most items in a node of the tree. A change writes about three nodes again, so they are small. */
  readonly nodeItems: number;
  /** The commit that brings the changes of the tree to this number also stores the tree. A replay redoes fewer. */
  readonly unsavedChanges: number;
  /** A checkpoint is not due until at least this much has been appended since the last. */
  readonly checkpointBytes: number;
  /** A smaller journal is never compacted. */
  readonly compactionBytes: number;
  /** How much a checkpoint or a compaction does in one step. See `costOf`. */
  readonly stepCost: number;
}

export const DEFAULT_LIMITS: Limits = {
  nodeItems: 32,
  unsavedChanges: 256,
  checkpointBytes: 512 * 1024,
  compactionBytes: 1024 * 1024,
  stepCost: 512 * 1024,
};

/** About what a snapshot, an entry, an alarm or an output takes in a compacted journal, besides its key and its content. */
export const OVERHEAD_BYTES = 20;

/** To copy one change takes about as long as to copy this many bytes. */
const CHANGE_COST = 1024;

/** The work of writing some changes, in units of the time that a byte takes. */
export function costOf(changes: number, bytes: number): number {
  return changes * CHANGE_COST + bytes;
}
