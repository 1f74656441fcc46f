import type { Explanation } from "../contracts/errors/errors";
import { withoutLogTail } from "../contracts/errors/explanation";
import { headlineOf } from "./notes";

/**
 * An error as JavaScript writes it, to the end of its line. A line that ends in an opening bracket or a colon, as that of a
 * list of validation issues does, has said nothing yet, and so the lines after it belong to the match.
 */
const ERROR = /\b(?<name>(?:[A-Z]\w*)?Error|[A-Z]\w*Exception)(?: \[\w+\])?: (?<text>.*[[{:]\n[^]{0,400}|.+)/;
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
  const error = ERROR.exec(ERROR.test(headline) ? withoutLogTail(explanation) : uncaughtErrorIn(explanation));
  if (!error) return SIGNAL.exec(headline)?.[0];
  // The bare name "Error" says nothing.
  const words = error.groups?.name === "Error" ? error.groups.text : error[0];
  return words && folded(words);
}

/** The uncaught error, with its stack, with which the quoted log ends. Empty if something else ended the process. */
export function uncaughtErrorIn({ message }: Explanation): string {
  if (!NODE_SIGNATURE.test(message)) return "";
  // Node marks the line that threw with carets, and the error follows. What comes before may be errors that were handled.
  return message.split(/^\s*\^+$/m).at(-1) ?? "";
}

/** A failure in one line: its first line, with the error behind it if that goes on, or only begins, further down. */
export function failureLineOf(explanation: Explanation): string {
  const headline = headlineOf(explanation);
  const cause = causeOf(explanation);
  if (folded(headline).includes(folded(cause))) return headline;
  const text = folded(withoutLogTail(explanation));
  const causeStart = text.indexOf(cause);
  return causeStart < 0 ? `${headline} ${cause}` : text.slice(0, causeStart + cause.length);
}

function folded(text: string): string {
  return text.replace(/\s+/g, " ");
}
