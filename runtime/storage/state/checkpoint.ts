// A checkpoint appends the snapshots, the alarms and the tree's root again, and then bookmarks where it began, so that a
// replay need not read the entries before it.
//
// It takes steps, between which commits go on. Each step writes what is true at that moment, so its record changes
// nothing, and a kill at any point does no harm. Whatever changes after the first step is in a commit after the bookmark.
import type { StateChange } from "../state-records";
import { costOf } from "./limits";
import { bytesOfAlarm, type ResidentState } from "./resident-state";
import type { StateFile } from "./state-file";

/** Work that pauses after each step, and gives the cost of that step. */
export type Steps = Generator<number, void>;

/** `target` is `source` itself, or else a copy that has all the entries and gets every commit from now on. */
export function* checkpoint(source: StateFile, resident: ResidentState, target: StateFile, stepCost: number): Steps {
  const start = target.records.size;
  let changes = resident.restatedOutputsAndUpdate();
  let cost = 0;
  for (const { change, bytes } of snapshotsAndAlarms(source, resident)) {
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
  resident: ResidentState,
): Generator<{ change: StateChange; bytes: number }> {
  for (const [key, position] of source.positions) {
    yield { change: { kind: "state", key, snapshot: source.snapshotAt(position) }, bytes: position.length };
  }
  for (const alarm of resident.allAlarms()) {
    yield { change: { kind: "alarm", key: alarm.key, alarm }, bytes: bytesOfAlarm(alarm) };
  }
}
