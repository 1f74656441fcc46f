import type { Explanation } from "../contracts/errors/errors";
import { withoutLogTail } from "../contracts/errors/explanation";
import { causeOf } from "./cause";
import { headlineOf } from "./notes";

/** A failure in one line: its first line, with the error behind it if that goes on, or only begins, further down. */
export function problemOf(explanation: Explanation): string {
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
