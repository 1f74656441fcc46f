import { messageOf } from "../../base/thrown";
import { hasCode } from "../../contracts/errors/errors";
import { lastUpdateIn } from "../../storage/state-journal";
import type { Workspace } from "../../storage/workspace";
import type { ActorRecord } from "../store/records";
import { journalOfRecord } from "./journals";

// Old code must never run on state that new code has written, whenever a reload is interrupted and by whatever. So the
// update is stored beside the old record before the new code starts, under an id of its own, and the new code stores that
// id in the same commit as its first change of state. From then on the journal decides: while it lacks the id the actor
// may go back, and once it has the id the update has taken effect. Since the decision needs no further write, it also
// holds on a full disk or after a kill.

/** The record once a pending update has ended without being confirmed: applied if the new code has written, else dropped. */
export function withUpdateDecided(record: ActorRecord, workspace: Workspace): ActorRecord {
  const update = hasNewCodeWritten(record, workspace) ? record.pendingUpdate : undefined;
  // An update that has been read from disk lacks this key if it has no placeholders.
  const { unresolved } = update ?? record;
  return { ...record, ...update, unresolved, pendingUpdate: undefined };
}

export function hasNewCodeWritten(record: ActorRecord, workspace: Workspace): boolean {
  const { pendingUpdate } = record;
  const journal = journalOfRecord(workspace, record);
  if (!pendingUpdate?.options.durable || journal === undefined) return false;
  try {
    return lastUpdateIn(journal) === pendingUpdate.updateId;
  } catch (error) {
    // The new code could not have opened a damaged journal either.
    if (hasCode(error, "STATE_DAMAGED")) return false;
    console.error(`Could not read ${journal}, so the new code is taken to have stored state:`, messageOf(error));
    return true;
  }
}
