// A checkpoint appends the snapshots, the alarms and the tree's root again, and then bookmarks where it began, so that a
// replay need not read the entries before it.
//
// It takes steps, between which commits go on. Each step writes what is true at that moment, so its record changes
// nothing, and a kill at any point does no harm. Whatever changes after the first step is in a commit after the bookmark.
import type { StateChange } from "../state-records";
import { costOf } from "./limits";
import { bytesOfAlarm, type InMemoryState } from "./in-memory-state";
import type { StateFile } from "./state-file";

/** Work that pauses after each step, and gives the cost of that step. */
export type Steps = Generator<number, void>;

export interface CheckpointSpec {
  /** The file from which the snapshots are read. */
  readonly source: StateFile;
  /** The file that gets the checkpoint: the journal itself, or a compaction's draft that has all entries and follows all commits. */
  readonly target: StateFile;
  readonly inMemory: InMemoryState;
  readonly stepCost: number;
}

export function* checkpoint({ source, target, inMemory, stepCost }: CheckpointSpec): Steps {
  const start = target.records.size;
  let changes = inMemory.restatedOutputsAndUpdate();
  let cost = 0;
  for (const { change, bytes } of snapshotsAndAlarms(source, inMemory)) {
    changes.push(change);
    cost += costOf(1, bytes);
    if (cost < stepCost) continue;
    target.append(changes);
    yield cost;
    changes = [];
    cost = 0;
  }
  target.append(changes, { mustSaveTree: true });
  target.records.setBookmark(start);
}

function* snapshotsAndAlarms(
  source: StateFile,
  inMemory: InMemoryState,
): Generator<{ change: StateChange; bytes: number }> {
  for (const [key, position] of source.snapshots.positions) {
    yield { change: { kind: "state", key, snapshot: source.snapshotAt(position) }, bytes: position.length };
  }
  for (const alarm of inMemory.allAlarms()) {
    yield { change: { kind: "alarm", key: alarm.key, alarm }, bytes: bytesOfAlarm(alarm) };
  }
}
