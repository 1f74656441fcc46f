// When to start a process again after a failure, and when to give up. These functions are pure. A `SupervisedActor`
// applies them to its one process, and a deployment's `Rollout` to all replicas of one version together.

/** The recent failures of an actor, or of one version of a deployment. */
export interface FailureHistory {
  /** The crashes since the last stable run, counting the crash that ended that run. */
  readonly crashStreak: number;
  /** The failed starts since the last start that proved good. */
  readonly failedStarts: number;
}

export const NO_FAILURES: FailureHistory = { crashStreak: 0, failedStarts: 0 };

/** A run that lasts this long is stable. */
export const STABLE_MS = 2000;

const IMMEDIATE_RESTARTS = 2;
const FIRST_DELAY_MS = 100;
const MAX_DELAY_MS = 5000;
/** An actor that has never been up is given up when it has died this often, however many restarts it has left. */
const MAX_FAILED_ACTOR_STARTS = 8;
const MAX_FAILED_STARTS_PER_REPLICA = 3;

export function isStable(aliveMs: number): boolean {
  return aliveMs >= STABLE_MS;
}

export function afterCrash(history: FailureHistory, aliveMs: number): FailureHistory {
  return { ...history, crashStreak: isStable(aliveMs) ? 1 : history.crashStreak + 1 };
}

export function afterFailedStart(history: FailureHistory): FailureHistory {
  return { ...history, failedStarts: history.failedStarts + 1 };
}

export function afterGoodStart(history: FailureHistory): FailureHistory {
  return { ...history, failedStarts: 0 };
}

/**
 * The wait before the next start: none after the first two failures in a row, and then 100 ms, doubling up to 5 s.
 * Where several processes start side by side, one failed start of each counts as one failure.
 */
export function restartDelayMs({ crashStreak, failedStarts }: FailureHistory, processes = 1): number {
  const failures = Math.max(crashStreak, Math.ceil(failedStarts / Math.max(1, processes)));
  if (failures <= IMMEDIATE_RESTARTS) return 0;
  return Math.min(MAX_DELAY_MS, FIRST_DELAY_MS * 2 ** (failures - IMMEDIATE_RESTARTS - 1));
}

/** A negative `maxRestarts` means no limit. */
export function hasRestartsLeft(restarts: number, maxRestarts: number): boolean {
  return maxRestarts < 0 || restarts < maxRestarts;
}

export function mayRetryFirstStart({ failedStarts }: FailureHistory): boolean {
  return failedStarts < MAX_FAILED_ACTOR_STARTS;
}

/** How many starts of a version may fail, among all of its replicas, before the version counts as failed. */
export function replicaStartLimit(maxConstructorRetryCount: number, replicas: number): number {
  return Math.min(maxConstructorRetryCount, MAX_FAILED_STARTS_PER_REPLICA * Math.max(1, replicas));
}
