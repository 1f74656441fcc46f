import { count, formatDuration } from "../../protocol/format";
import type { JobOptions } from "../../protocol/options";

const DEFAULT_SIGNAL_DELAY_S = 30;
const DEFAULT_MAX_TIMEOUTS = 3;

/** When an attempt is warned and when it is killed, from its start. */
export function deadlinesOf({
  timeoutMin,
  signalDelayS = DEFAULT_SIGNAL_DELAY_S,
}: JobOptions): { warnMs: number; killMs: number } | undefined {
  if (timeoutMin === undefined) return undefined;
  const killMs = timeoutMin * 60_000;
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
  if (isCheckpointable === false)
    return `${timedOut}, and is not checkpointable. Raise "timeoutMin", or give it a checkpoint().`;
  return `${timedOut}, and was too busy to be asked for a checkpoint. Raise "timeoutMin", or have it call saveCheckpoint().`;
}
