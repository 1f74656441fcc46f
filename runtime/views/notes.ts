import { firstLine } from "../base/words";
import type { Explanation } from "../contracts/errors/errors";
import { withoutLogTail } from "../contracts/errors/explanation";
// A note is a few words on one fact, such as "3 restarts". The terminal, the tree and the dashboard show them in a row.

type Note = string | false | null | undefined;

/** Drops the notes that do not apply, so that a list can be written as `[isDurable && "durable", …]`. */
export function applicable(notes: readonly Note[]): string[] {
  return notes.filter((note): note is string => Boolean(note));
}

export function joinNotes(notes: readonly Note[]): string {
  return applicable(notes).join(" · ");
}

/** Rounds down, so that nothing reads "100%" before it is complete. */
export function percentOf(part: number, whole = 1): string {
  return `${Math.floor((100 * part) / whole)}%`;
}

/** What a status or an error says, for a place that has room for one line. */
export function headlineOf(explanation: Explanation): string {
  return firstLine(withoutLogTail(explanation));
}
