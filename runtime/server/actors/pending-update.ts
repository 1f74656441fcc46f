import type { Workspace } from "../../storage/workspace";
import type { ActorRecord } from "../store/records";
import { journalStamp } from "./journals";

// Old code must never run on state that new code has written, whenever a reload is interrupted and by whatever. So the
// update is stored beside the old record before the new code starts, together with a stamp of the journal as the old code
// left it. From then on the journal decides: while it has that stamp the actor may go back, and once it has been written
// to the update has taken effect. Since the decision needs no further write, it also holds on a full disk or after a kill.

export function hasNewCodeWritten(record: ActorRecord, workspace: Workspace): boolean {
  const stamp = record.pendingUpdate?.journalStamp;
  return stamp !== undefined && stamp !== journalStamp(workspace, record);
}

/** The record once its pending update is over without having been confirmed. */
export function settled(record: ActorRecord, workspace: Workspace): ActorRecord {
  const update = hasNewCodeWritten(record, workspace) ? record.pendingUpdate?.update : undefined;
  return { ...record, ...update, pendingUpdate: undefined };
}
