// When a state journal needs a checkpoint or a compaction. Each waits until the commits since the last have written more
// than it will write itself, so its cost stays a fixed share of theirs however much is stored.
import type { Bookmark } from "../journal-layout";
import type { Limits } from "./limits";

export interface JournalSizes {
  readonly fileBytes: number;
  readonly bookmark: Bookmark | undefined;
  /** About what a checkpoint writes: the snapshots, the alarms and the outputs. */
  readonly restatedBytes: number;
  readonly entryBytes: number;
}

/** The sizes at which each kind of work last failed, unless a compaction has succeeded since. */
export interface FailedAt {
  checkpoint?: JournalSizes;
  compaction?: JournalSizes;
}

/** A checkpoint is due once the commits since the last have written this many times its size. */
const CHECKPOINT_FACTOR = 2;
/** A file may take this many times the size of its entries. */
const ENTRY_FACTOR = 2;
/** Snapshots are replaced at every change, so they get more room than entries, or compactions would be frequent. */
const RESTATED_FACTOR = 4;

/** About what a compaction writes. */
export function liveBytesOf({ restatedBytes, entryBytes }: JournalSizes): number {
  return restatedBytes + entryBytes;
}

export function isCheckpointDue(sizes: JournalSizes, failedAt: FailedAt, limits: Limits): boolean {
  return sizes.bookmark !== undefined && isReplayLong(sizes, failedAt, limits);
}

export function isCompactionDue(sizes: JournalSizes, failedAt: FailedAt, limits: Limits): boolean {
  if (failedAt.compaction && !isWorthAnotherTry(sizes, failedAt.compaction, limits)) return false;
  // A checkpoint needs room for a bookmark, which a journal gets from its first compaction.
  if (!sizes.bookmark && isReplayLong(sizes, failedAt, limits)) return true;
  const allowedBytes = RESTATED_FACTOR * sizes.restatedBytes + ENTRY_FACTOR * sizes.entryBytes;
  return sizes.fileBytes > limits.compactionBytes + allowedBytes;
}

function isReplayLong(sizes: JournalSizes, failedAt: FailedAt, limits: Limits): boolean {
  // Without entries, compactions alone keep a replay as short as checkpoints would.
  if (sizes.entryBytes === 0) return false;
  const lastTryBytes = Math.max(sizes.bookmark?.end ?? 0, failedAt.checkpoint?.fileBytes ?? 0);
  return sizes.fileBytes - lastTryBytes > limits.checkpointBytes + CHECKPOINT_FACTOR * sizes.restatedBytes;
}

/** A compaction that has failed waits until as much has been written as it would cost, or until it needs half the room. */
function isWorthAnotherTry(sizes: JournalSizes, atFailure: JournalSizes, limits: Limits): boolean {
  const writtenBytes = sizes.fileBytes - atFailure.fileBytes;
  const neededBytes = liveBytesOf(atFailure);
  return writtenBytes >= limits.compactionBytes + neededBytes || liveBytesOf(sizes) < neededBytes / 2;
}
