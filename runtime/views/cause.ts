import type { Explanation } from "../contracts/errors/errors";
import { headlineOf } from "./notes";

/** An error as JavaScript writes it, to the end of its line. The bare name "Error" says nothing, and is left out. */
const ERROR = /\bError: (?<plain>.+)|\b[A-Z]\w*(?:Error|Exception)(?: \[\w+\])?: .+/;
/** The last line of what Node prints when an uncaught error ends it. */
const NODE_SIGNATURE = /\nNode\.js v[\d.]+\s*$/;
const SIGNAL = /\bSIG[A-Z]{3,}\b/;

/** What tells most of a failure, for a place that shows only its first few words. */
export function causeOf(explanation: Explanation): string {
  return quotedCauseOf(explanation) ?? headlineOf(explanation);
}

/** The error or the signal that the text quotes, if it does. */
export function quotedCauseOf(explanation: Explanation): string | undefined {
  const headline = headlineOf(explanation);
  const error = ERROR.exec(headline) ?? ERROR.exec(uncaughtErrorIn(explanation));
  return error?.groups?.plain ?? error?.[0] ?? SIGNAL.exec(headline)?.[0];
}

/** The uncaught error, with its stack, with which the quoted log ends. Empty if something else ended the process. */
export function uncaughtErrorIn({ message }: Explanation): string {
  if (!NODE_SIGNATURE.test(message)) return "";
  // Node marks the line that threw with carets, and the error follows. What comes before may be errors that were handled.
  return message.split(/^\s*\^+$/m).at(-1) ?? "";
}
