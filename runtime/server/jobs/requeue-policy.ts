import { count, formatDuration } from "../../base/words";
import type { JobOptions } from "../../contracts/options/types";
import type { JobWarning } from "../../contracts/worker";

const DEFAULT_SIGNAL_DELAY_S = 30;
const DEFAULT_MAX_TIMEOUTS = 3;
const MAX_CLUSTER_ATTEMPTS = 100;

/** When an attempt is warned and when it is killed, from its start. `mostMs` is what an engine's own limit leaves it. */
export function deadlinesOf(
  { timeoutMin, signalDelayS = DEFAULT_SIGNAL_DELAY_S }: JobOptions,
  mostMs = Infinity,
): { warnMs: number; killMs: number } | undefined {
  if (timeoutMin === undefined) return undefined;
  const killMs = Math.min(timeoutMin * 60_000, mostMs);
  return { killMs, warnMs: signalDelayS * 1000 < killMs ? killMs - signalDelayS * 1000 : killMs / 2 };
}

export interface TimedOut {
  /** The timeouts before this one. */
  readonly timeouts: number;
  readonly hasCheckpoint: boolean;
  /** What the job answered to its warning, if it did. */
  readonly isCheckpointable: boolean | undefined;
}

/** Why a job that has reached its time limit is not run again, or nothing if it is. */
export function refusalAfterTimeout(
  { timeouts, hasCheckpoint, isCheckpointable }: TimedOut,
  options: JobOptions,
): string | undefined {
  const { timeoutMin = 0, maxNumTimeout = DEFAULT_MAX_TIMEOUTS } = options;
  const timedOut = `it timed out after ${formatDuration(timeoutMin * 60_000)}`;
  if (hasCheckpoint) {
    return timeouts < maxNumTimeout
      ? undefined
      : `${timedOut}, and has had too many timeouts: ${count(timeouts + 1, "attempt")} in all. A rerun goes on from its checkpoint.`;
  }
  if (isCheckpointable) return `${timedOut}, before its checkpoint() had finished. Raise "signalDelayS".`;
  if (isCheckpointable === false) {
    return `${timedOut}, and is not checkpointable. Raise "timeoutMin", or give it a checkpoint().`;
  }
  return `${timedOut}, and was too busy to be asked for a checkpoint. Raise "timeoutMin", or have it call saveCheckpoint().`;
}

/** A job that takes its node down with it would otherwise go round a cluster for ever. */
export function refusalAfterPreemption(attempt: number): { state: "FAILED"; message: string } | undefined {
  if (attempt < MAX_CLUSTER_ATTEMPTS) return undefined;
  return { state: "FAILED", message: `it has been started ${MAX_CLUSTER_ATTEMPTS} times, and is not queued again.` };
}

/** The counts with which a job runs again. */
export function nextAttempt({ attempt, timeouts }: Counts, why: JobWarning): Counts {
  return { attempt: attempt + 1, timeouts: timeouts + Number(why === "timeout") };
}

type Counts = Readonly<Record<"attempt" | "timeouts", number>>;
