import { messageOf } from "../../base/thrown";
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

/** Changes both texts in the same way, for example to take secrets out. */
export function mapExplanation({ message, summary }: Explanation, change: (text: string) => string): Explanation {
  return summary === undefined ? { message: change(message) } : { message: change(message), summary: change(summary) };
}

export function explainedError(
  code: ErrorCode,
  { message, summary }: Explanation,
  details?: ErrorDetails,
): TroupeError {
  return troupeError(code, message, { ...details, summary });
}

/** The `reason` of an error that has one, and otherwise its whole text. */
export function reasonOf(error: unknown): Explanation {
  return (error instanceof TroupeError ? error.reason : undefined) ?? explanationOf(error);
}
