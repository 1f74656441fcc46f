import { messageOf } from "../../base/thrown";
import type { ErrorCode } from "./codes";
import { type ErrorCode, type ErrorDetails, type Explanation, troupeError, TroupeError } from "./errors";

/** A sentence, followed by the last lines of a log if there are any. */
export function withLogTail(sentence: string, logTail: string): Explanation {
  if (!logTail) return { message: sentence };
  return { message: `${sentence} The end of its log:\n${logTail}`, summary: sentence };
}

export function withoutLogTail({ message, summary }: Explanation): string {
  return summary ?? message;
}

/**
 * Builds a longer text from parts, and keeps track of where the first log tail begins.
 *
 * @example
 * explain("A replica could not start: ", reason);
 */
export function explain(...parts: (Explanation | string)[]): Explanation {
  return joinExplanations(parts, "");
}

/** Like `explain`, with a separator between the parts. Parts that are absent or empty are left out. */
export function joinExplanations(parts: readonly (Explanation | string | undefined)[], separator: string): Explanation {
  let message = "";
  let summary: string | undefined;
  for (const each of parts) {
    const part = typeof each === "string" ? { message: each } : each;
    if (!part?.message) continue;
    if (message) message += separator;
    if (part.summary !== undefined) summary ??= message + part.summary;
    message += part.message;
  }
  return summary === undefined ? { message } : { message, summary };
}

export function explanationOf(error: unknown): Explanation {
  return { message: messageOf(error), summary: error instanceof TroupeError ? error.summary : undefined };
}

/**
 * The explanation for a text that quotes an error. `clean` is applied to both of its parts, for example to
 * take secrets out.
 */
export function quoting(error: unknown, text: string, clean = (part: string): string => part): Explanation {
  const { message, summary } = explanationOf(error);
  const logTailAt = summary === undefined ? -1 : text.indexOf(message.slice(summary.length));
  if (logTailAt < 0) return { message: clean(text) };
  return { message: clean(text), summary: clean(text.slice(0, logTailAt)) };
}

export function explainedError(
  code: ErrorCode,
  { message, summary }: Explanation,
  details?: ErrorDetails,
): TroupeError {
  return troupeError(code, message, { ...details, summary });
}

/** @internal The `reason` of an error that has one, and otherwise its whole message. */
export function reasonOf(error: unknown): string {
  return error instanceof TroupeError && error.reason !== undefined ? error.reason : messageOf(error);
}
