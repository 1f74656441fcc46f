import type { BackoffOptions, RetryOptions } from "../options/types";
import { RETRY_DEFAULTS } from "./defaults";

/** A try that has failed. */
export interface FailedAttempt {
  /** How many tries have failed, this one included. */
  readonly attempts: number;
  /** What the user's code threw, if it threw. */
  readonly thrown?: unknown;
}

/** What a thrown error may say about the next try. */
interface RetryHints {
  readonly retryable?: unknown;
  readonly retryAfterS?: unknown;
}

/**
 * The one retry policy. It gives the wait before the next try, or nothing if there is to be no further try. `jitter`
 * is a random number from 0 to 1, which keeps work that failed together from being tried again together.
 */
export function retryDelayMs(options: RetryOptions, failed: FailedAttempt, jitter: number): number | undefined {
  const { retries = RETRY_DEFAULTS.retries, backoff } = options;
  const { retryable, retryAfterS } = hintsOf(failed.thrown);
  const hasRetriesLeft = retries < 0 || failed.attempts <= retries;
  if (!hasRetriesLeft || retryable === false) return undefined;
  if (isWait(retryAfterS)) return retryAfterS * 1000;
  return backoffS(backoff, failed.attempts) * (1 - jitter / 2) * 1000;
}

/** Whether the error names a wait. Then the service is busy, and nothing is wrong with what it was given. */
export function asksToWait(thrown: unknown): boolean {
  const { retryable, retryAfterS } = hintsOf(thrown);
  return retryable !== false && isWait(retryAfterS);
}

/** Whether the error says that a later try may succeed. */
export function isPassingFault(thrown: unknown): boolean {
  return hintsOf(thrown).retryable === true || asksToWait(thrown);
}

/** The hints of an error, which may be getters of its class. A getter that throws must not hide the error itself. */
export function hintsOf(thrown: unknown): RetryHints {
  try {
    const { retryable, retryAfterS } = (thrown ?? {}) as RetryHints;
    // The value of a Retry-After header is text.
    const isNumberAsText = typeof retryAfterS === "string" && /^\d+(\.\d+)?$/.test(retryAfterS);
    return { retryable, retryAfterS: isNumberAsText ? Number(retryAfterS) : retryAfterS };
  } catch {
    return {};
  }
}

/** A wait of over thirty years is a mistake, and may be more than a date can hold. */
const MAX_RETRY_AFTER_S = 1e9;
/** More doublings could reach `Infinity`, which gives `NaN` with an `initialS` of 0. */
const MAX_DOUBLINGS = 64;

function isWait(seconds: unknown): seconds is number {
  return typeof seconds === "number" && seconds >= 0 && seconds <= MAX_RETRY_AFTER_S;
}

function backoffS(backoff: BackoffOptions | undefined, attempts: number): number {
  const initialS = backoff?.initialS ?? RETRY_DEFAULTS.initialS;
  const maxS = backoff?.maxS ?? Math.max(initialS, RETRY_DEFAULTS.maxS);
  return Math.min(maxS, initialS * 2 ** Math.min(MAX_DOUBLINGS, attempts - 1));
}
