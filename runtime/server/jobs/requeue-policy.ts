import { count, formatDuration } from "../../base/words";
import { TIMEOUT_DEFAULTS } from "../../contracts/jobs/timeout-defaults";
import type { JobOptions } from "../../contracts/options/types";
import type { JobRecord } from "../store/records";

// When a job's attempt is cut short, and whether the job then runs again. The local queue, the supervisor on a cluster's
// node and the runtime's follower of a cluster job all decide here, so that a job fares alike wherever it runs.

/** The last state of a job, and the reason for that state. */
export type JobEnding = Pick<JobRecord, "state" | "message" | "summary" | "location">;

/** How one attempt of a job came to an end. `isCutShort` says that it was killed while it might yet have saved its work. */
export type AttemptOutcome =
  /** The job returned, threw, crashed or was cancelled. */
  | { readonly kind: "finished"; readonly ending: JobEnding }
  /** The attempt lost its machine: the runtime stopped, or the engine took the node away. */
  | { readonly kind: "preemption"; readonly isCutShort?: boolean }
  /** `isCheckpointable` is what the job answered to its warning, and is absent if the job never answered. */
  | { readonly kind: "timeout"; readonly isCheckpointable?: boolean | undefined; readonly isCutShort?: boolean };

export interface AttemptCounts {
  /** The number of the attempt, from 1. */
  readonly attempt: number;
  /** How many of the attempts before this one timed out. */
  readonly timeouts: number;
}

/** What the policy needs to know of a job whose attempt is over. */
export interface AttemptedJob extends AttemptCounts {
  readonly options: JobOptions;
  readonly hasCheckpoint: boolean;
  readonly isOnCluster: boolean;
}

export type NextStep =
  | { readonly kind: "end"; readonly ending: JobEnding }
  /** `counts` are those of the next attempt. `note` completes a sentence that begins with "The job". */
  | { readonly kind: "requeue"; readonly counts: AttemptCounts; readonly note: string };

export interface Deadlines {
  readonly warnMs: number;
  readonly killMs: number;
}

/** A job that takes its node down with it would otherwise go round a cluster for ever. */
const MAX_CLUSTER_ATTEMPTS = 100;

/**
 * Decides whether a job ends or runs again. A pre-emption is no fault of the job's, so the job runs again even from the
 * start, and none of its `maxNumTimeout` is used up. After a timeout, a job runs again only from a checkpoint, because
 * from the start it would only time out once more.
 */
export function afterAttempt(outcome: AttemptOutcome, job: AttemptedJob): NextStep {
  if (outcome.kind === "finished") return { kind: "end", ending: outcome.ending };

  const isTimeout = outcome.kind === "timeout";
  const loss = outcome.isCutShort ? " It was killed before it could save its latest work." : "";
  const refusal = isTimeout ? refusalAfterTimeout(job, outcome.isCheckpointable) : undefined;
  if (refusal !== undefined) {
    // Without a checkpoint, the refusal itself says why none was saved.
    return { kind: "end", ending: { state: "TIMEOUT", message: job.hasCheckpoint ? refusal + loss : refusal } };
  }
  if (job.isOnCluster && job.attempt >= MAX_CLUSTER_ATTEMPTS) {
    const message = `it has been started ${MAX_CLUSTER_ATTEMPTS} times, and is not queued again.`;
    return { kind: "end", ending: { state: "FAILED", message } };
  }

  const cause = isTimeout ? "reached its time limit" : "was pre-empted";
  const origin = job.hasCheckpoint ? "its checkpoint" : "the start";
  return {
    kind: "requeue",
    counts: { attempt: job.attempt + 1, timeouts: isTimeout ? job.timeouts + 1 : job.timeouts },
    note: `${cause}, and runs again from ${origin}.${loss}`,
  };
}

/**
 * How long after its start an attempt is warned, and how long after its start it is killed. A job without a time limit
 * has neither deadline. `engineLimitMs` is the time that a cluster's own limit leaves the attempt.
 */
export function deadlinesOf(
  { timeoutMin, signalDelayS = TIMEOUT_DEFAULTS.signalDelayS }: JobOptions,
  engineLimitMs = Infinity,
): Deadlines | undefined {
  if (timeoutMin === undefined) return undefined;
  const killMs = Math.min(timeoutMin * 60_000, engineLimitMs);
  const noticeMs = signalDelayS * 1000;
  return { killMs, warnMs: noticeMs < killMs ? killMs - noticeMs : killMs / 2 };
}

/** Why a job that has reached its time limit does not run again, or `undefined` if the job does. */
function refusalAfterTimeout(job: AttemptedJob, isCheckpointable: boolean | undefined): string | undefined {
  const { timeoutMin = 0, maxNumTimeout = TIMEOUT_DEFAULTS.maxNumTimeout } = job.options;
  const timedOut = `it timed out after ${formatDuration(timeoutMin * 60_000)}`;
  if (job.hasCheckpoint) {
    if (job.timeouts < maxNumTimeout) return undefined;
    return `${timedOut}, and has had too many timeouts: ${count(job.timeouts + 1, "attempt")} in all. A rerun goes on from its checkpoint.`;
  }
  if (isCheckpointable) return `${timedOut}, before its checkpoint() had finished. Raise "signalDelayS".`;
  if (isCheckpointable === false) {
    return `${timedOut}, and is not checkpointable. Raise "timeoutMin", or give it a checkpoint().`;
  }
  return `${timedOut}, and was too busy to be asked for a checkpoint. Raise "timeoutMin", or have it call saveCheckpoint().`;
}
