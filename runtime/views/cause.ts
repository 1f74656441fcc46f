import type { Explanation } from "../contracts/errors/errors";
import { withoutLogTail } from "../contracts/errors/explanation";
import { firstLine } from "../base/words";

/** An error as JavaScript writes it, to the end of its line. The bare name "Error" says nothing, and is left out. */
const ERROR = /\bError: (?<plain>.+)|\b[A-Z]\w*(?:Error|Exception)(?: \[\w+\])?: .+/;
/** The last line of what Node prints when an uncaught error ends it. */
const NODE_SIGNATURE = /\nNode\.js v[\d.]+\s*$/;
const SIGNAL = /\bSIG[A-Z]{3,}\b/;

/**
 * What tells most of a failure, for a place that shows only its first few words: the error or the signal that the text
 * quotes or, if it has neither, its first line.
 */
export function causeOf(explanation: Explanation): string {
  const headline = firstLine(withoutLogTail(explanation));
  const error = ERROR.exec(headline) ?? ERROR.exec(uncaughtErrorIn(explanation));
  return error?.groups?.plain ?? error?.[0] ?? SIGNAL.exec(headline)?.[0] ?? headline;
}

/** The uncaught error, with its stack, with which the quoted log ends. Empty if something else ended the process. */
export function uncaughtErrorIn({ message }: Explanation): string {
  if (!NODE_SIGNATURE.test(message)) return "";
  // Node marks the line that threw with carets, and the error follows. What comes before may be errors that were handled.
  return message.split(/^\s*\^+$/m).at(-1) ?? "";
}
