import { firstLine, formatDuration, shortened } from "../../base/words";
import type { JobAttempt } from "../../contracts/jobs/status";
import type { JobRecord } from "../store/records";

/** What is known of a job's attempts so far. A job's record and the news from a cluster's node both hold this. */
export type AttemptHistory = Pick<JobRecord, "attempt" | "timeouts" | "failures" | "retryAtMs" | "earlierAttempts">;

/** A job that is retried without limit must not make its record and its folder grow without limit. */
export const KEPT_ATTEMPTS = 10;
const MAX_MESSAGE_LENGTH = 300;

export function historyOf({ attempt, timeouts, failures, retryAtMs, earlierAttempts }: AttemptHistory): AttemptHistory {
  return { attempt, timeouts, failures, retryAtMs, earlierAttempts };
}

/** The history of the attempt that follows one which has ended in this way. */
export function historyAfter(
  history: AttemptHistory,
  { state, message, location, endedAtMs }: Omit<JobAttempt, "attempt">,
): AttemptHistory {
  const { attempt, earlierAttempts = [] } = history;
  const ended = { attempt, state, message: shortened(firstLine(message), MAX_MESSAGE_LENGTH), location, endedAtMs };
  return {
    ...historyOf(history),
    attempt: attempt + 1,
    earlierAttempts: [...earlierAttempts, ended].slice(-KEPT_ATTEMPTS),
  };
}

/** How long the job has yet to wait after its last failure. */
export function backoffLeftMs({ retryAtMs = 0 }: AttemptHistory, nowMs: number): number {
  return Math.max(0, retryAtMs - nowMs);
}

/** The message of a job that waits after a failure. */
export function describeBackoff({ retryAtMs = 0, earlierAttempts }: AttemptHistory): string {
  const last = earlierAttempts?.at(-1);
  if (!last) return "";
  return `To be retried after a wait of ${formatDuration(retryAtMs - last.endedAtMs)}. Attempt ${last.attempt} failed: ${last.message}`;
}
