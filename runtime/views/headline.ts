import { firstLine } from "../base/words";
import { type Explanation, withoutLogTail } from "../contracts/errors/explanation";

/** What a status or an error says, for a place that has room for one line. */
export function headlineOf(explanation: Explanation): string {
  return firstLine(withoutLogTail(explanation));
}
