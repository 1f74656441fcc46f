// The words of each `PassingWarning`. `earlier` is the number of like events that have come before.
import { count } from "../../base/words";
import { describeThrown } from "../../contracts/errors/stack";
import { processHome } from "../../rpc/process-role";
import { failureText } from "./alarm-attempts";

/** `cause` continues a sentence about the member. */
export function memberFailureWarning(key: string, cause: string, earlier: number): string {
  const history = earlier > 0 ? ` That follows ${count(earlier, "other failure")} of members.` : "";
  const advice = "Its next call makes it again. Handle that error, and reload the family.";
  return `Member "${key}" has ended: ${failureText(cause)}.${history} ${advice}`;
}

/** `hook` is as in `rooms(lobby).onSocketMessage`. */
export function hookFailureWarning(hook: string, thrown: unknown, earlier: number): string {
  const cause = failureText(`${hook} threw ${describeThrown(thrown, processHome()?.root ?? "")}`);
  const history = earlier > 0 ? ` That follows ${count(earlier, "other throw")} in socket hooks.` : "";
  return `${cause.replace(/\.$/, "")}.${history} The log has the stack.`;
}

/** `key` is the member's, or empty. `cause` says why the state could not be encoded. */
export function undoneChangesWarning(key: string, cause: string, earlier: number): string {
  const subject = key ? `Changes of member "${key}"` : "Changes";
  const history = earlier > 0 ? ` That has happened ${count(earlier + 1, "time")}.` : "";
  const reason = failureText(cause).replace(/\.$/, "");
  return `${subject} were undone, since the state could not be saved: ${reason}.${history} Fields other than state were left as they are.`;
}
