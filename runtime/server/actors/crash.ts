import { isPassingFault } from "../../base/system-errors";
import { type ErrorDetails, type Explanation, hasCode, TroupeError } from "../../contracts/errors/errors";
import { explanationOf, withoutLogTail } from "../../contracts/errors/explanation";
import { afterCrash, afterFailedStart, afterGoodStart, type FailureHistory } from "./restart-policy";

/** How a run ended that nobody had asked to end. */
export interface ActorCrash {
  readonly reason: Explanation;
  /** What the start threw, unless the process died. */
  readonly startError?: unknown;
  /** Whether the start failed for want of something that the machine supplies: a variable, a process, a file or room on the disk. */
  readonly isSystemFault?: boolean;
  readonly signal?: string | null;
  /** Absent if the actor never came up. */
  readonly aliveMs?: number;
}

export function failedStart(error: unknown, launch: { readonly isSystemFault: boolean }): ActorCrash {
  return {
    reason: explanationOf(error),
    startError: hasCode(error, "WORKER_DIED") ? undefined : error,
    isSystemFault: launch.isSystemFault || isPassingFault(error) || hasCode(error, "STORAGE_FAILED"),
  };
}

/** A process that dies as it starts has both crashed and failed to start. */
export function withCrash(failures: FailureHistory, { aliveMs }: ActorCrash): FailureHistory {
  const afterStart = aliveMs === undefined ? afterFailedStart(failures) : afterGoodStart(failures);
  return afterCrash(afterStart, aliveMs ?? 0);
}

/** Points an error that reports the crash to what the user's code threw. */
export function detailsOf({ startError }: ActorCrash): ErrorDetails {
  if (!(startError instanceof TroupeError)) return {};
  return { cause: startError.cause ?? startError, location: startError.location };
}

/** The log holds its own tail already, but not the stack of what the user's code threw as it started. */
export function logText({ reason, startError }: ActorCrash): string {
  const cause = startError instanceof Error ? startError.cause : undefined;
  const stack = cause instanceof Error ? cause.stack : undefined;
  return withoutLogTail(reason) + (stack ? `\n${stack}` : "");
}
