import { count, firstLine, formatDuration } from "../../base/words";
import { hasFailed } from "../../contracts/jobs/status";
import { TIMEOUT_DEFAULTS } from "../../contracts/jobs/timeout-defaults";
import type { JobOptions } from "../../contracts/options/types";
import { retryDelayMs } from "../../contracts/retries/policy";
import type { JobRecord } from "../store/records";
import { type AttemptHistory, historyAfter, historyOf } from "./attempt-history";

// When a job's attempt is cut short, and whether the job then runs again. The local queue, the supervisor on a cluster's
// node and the runtime's follower of a cluster job all decide here, so that a job fares alike wherever it runs.

/** The last state of a job, and the reason for that state. */
export type JobEnding = Pick<JobRecord, "state" | "message" | "summary" | "location">;

/** How one attempt of a job came to an end. `isCutShort` says that it was killed while it might yet have saved its work. */
export type AttemptOutcome =
  /** The job returned, threw, crashed or was cancelled. With `isFinal`, no retry could change that. */
  | { readonly kind: "finished"; readonly ending: JobEnding; readonly isFinal?: boolean }
  /** The attempt lost its machine: the runtime stopped, or the engine took the node away. */
  | { readonly kind: "preemption"; readonly isCutShort?: boolean }
  /** `isCheckpointable` is what the job answered to its warning, and is absent if the job never answered. */
  | { readonly kind: "timeout"; readonly isCheckpointable?: boolean | undefined; readonly isCutShort?: boolean };

/** What the policy needs to know of a job whose attempt is over. */
export interface AttemptedJob extends AttemptHistory {
  readonly options: JobOptions;
  readonly hasCheckpoint: boolean;
  readonly isOnCluster: boolean;
  readonly endedAtMs: number;
  /** What the job threw, which may say whether and when to try again. */
  readonly thrown?: unknown;
  /** A random number from 0 to 1. */
  readonly jitter: number;
}

export type NextStep =
  | { readonly kind: "end"; readonly ending: JobEnding }
  /**
   * A `requeue` follows an interruption, and a `retry` a failure. `history` is that of the next attempt. `note` completes a
   * sentence that begins with "The job".
   */
  | { readonly kind: "requeue" | "retry"; readonly history: AttemptHistory; readonly note: string };

export interface Deadlines {
  readonly warnMs: number;
  readonly killMs: number;
}

/** A job that takes its node down with it would otherwise go round a cluster for ever. */
const MAX_CLUSTER_ATTEMPTS = 100;

/** Decides whether a job ends or runs again. A job that would end as a failure first uses up its `retries`. */
export function afterAttempt(outcome: AttemptOutcome, job: AttemptedJob): NextStep {
  if (outcome.kind === "finished" && outcome.isFinal) return { kind: "end", ending: outcome.ending };
  const next: NextStep =
    outcome.kind === "finished" ? { kind: "end", ending: outcome.ending } : afterInterruption(outcome, job);
  return next.kind === "end" && hasFailed(next.ending.state) ? afterFailure(next.ending, job) : next;
}

function afterFailure(ending: JobEnding, job: AttemptedJob): NextStep {
  const { options, attempt, endedAtMs, thrown, jitter } = job;
  const failures = (job.failures ?? 0) + 1;
  const delayMs = retryDelayMs(options, { attempts: failures, thrown }, jitter);
  if (delayMs === undefined) return { kind: "end", ending };
  return {
    kind: "retry",
    history: { ...historyAfter(job, { ...ending, endedAtMs }), failures, retryAtMs: endedAtMs + Math.ceil(delayMs) },
    note: `is retried in ${formatDuration(delayMs)}. Attempt ${attempt} failed: ${firstLine(ending.message)}`,
  };
}

/**
 * A pre-emption is no fault of the job's, so the job runs again even from the start, and none of its `maxNumTimeout` or
 * `retries` is used up. After a timeout, a job goes on only from a checkpoint, because from the start it would most
 * likely time out once more.
 */
function afterInterruption(outcome: Exclude<AttemptOutcome, { kind: "finished" }>, job: AttemptedJob): NextStep {
  const isTimeout = outcome.kind === "timeout";
  const loss = outcome.isCutShort ? " It was killed before it could save its latest work." : "";
  const refusal = isTimeout ? refusalAfterTimeout(job, outcome.isCheckpointable) : undefined;
  if (refusal !== undefined) {
    // Without a checkpoint, the refusal itself says why none was saved.
    return { kind: "end", ending: { state: "TIMEOUT", message: job.hasCheckpoint ? refusal + loss : refusal } };
  }
  const startsSinceRetry = job.attempt - (job.earlierAttempts?.at(-1)?.attempt ?? 0);
  if (job.isOnCluster && startsSinceRetry >= MAX_CLUSTER_ATTEMPTS) {
    const message = `it has been started ${MAX_CLUSTER_ATTEMPTS} times, and is not queued again.`;
    return { kind: "end", ending: { state: "FAILED", message } };
  }

  const cause = isTimeout ? "reached its time limit" : "was pre-empted";
  const origin = job.hasCheckpoint ? "its checkpoint" : "the start";
  return {
    kind: "requeue",
    history: { ...historyOf(job), attempt: job.attempt + 1, timeouts: isTimeout ? job.timeouts + 1 : job.timeouts },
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
    return `${timedOut}, and has had too many timeouts: ${count(job.timeouts + 1, "attempt")} in all. Raise "maxNumTimeout". A retry or a rerun goes on from its checkpoint.`;
  }
  if (isCheckpointable) return `${timedOut}, before its checkpoint() had finished. Raise "signalDelayS".`;
  if (isCheckpointable === false) {
    return `${timedOut}, and is not checkpointable. Raise "timeoutMin", or give it a checkpoint().`;
  }
  return `${timedOut}, and was too busy to be asked for a checkpoint. Raise "timeoutMin", or have it call saveCheckpoint().`;
}
