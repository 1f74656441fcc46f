/** A replica that is starting or running. Replicas that are stopping play no part in a plan. */
export interface PlannedReplica {
  readonly isRunning: boolean;
  /** `fallback` is the last good version, while that is not the target. `outdated` is any other version. */
  readonly version: "target" | "fallback" | "outdated";
}

export interface ReplicaGoal {
  /** How many replicas of the target there should be. */
  readonly replicas: number;
  /** How many replicas of the last good version should serve until the target runs; 0 if there is no such version. */
  readonly fallbackReplicas: number;
  /** True once the target has been given up. */
  readonly hasGivenUp: boolean;
}

export interface ReplicaPlan<R> {
  readonly startTarget: number;
  readonly startFallback: number;
  readonly stop: readonly R[];
}

/** While old replicas serve, at most this share of the target's replicas is starting at any time. */
const ROLLING_UPDATE_SHARE = 0.2;

/**
 * The next step towards the goal, given the replicas oldest first. Starting replicas count, so a second pass adds
 * none. An old replica stops only once a new one runs in its place, so a broken version costs no capacity.
 */
export function planReplicas<R extends PlannedReplica>(goal: ReplicaGoal, replicas: readonly R[]): ReplicaPlan<R> {
  if (goal.replicas === 0) return { startTarget: 0, startFallback: 0, stop: replicas };
  const targets = mostUsefulFirst(replicas.filter(({ version }) => version === "target"));
  const old = mostUsefulFirst(
    replicas.filter(({ version, isRunning }) => version === "fallback" || (version === "outdated" && isRunning)),
  );
  const abandoned = replicas.filter(({ version, isRunning }) => version === "outdated" && !isRunning);
  const running = targets.filter(({ isRunning }) => isRunning).length;
  const starting = targets.length - running;

  const targetsWanted = goal.hasGivenUp ? running : goal.replicas;
  const oldWanted = running > 0 ? Math.max(0, goal.replicas - running) : Math.max(goal.fallbackReplicas, old.length);
  const maxStarting = old.length > 0 ? Math.max(1, Math.floor(ROLLING_UPDATE_SHARE * goal.replicas)) : targetsWanted;

  return {
    startTarget: Math.max(0, Math.min(targetsWanted - targets.length, maxStarting - starting)),
    startFallback: running > 0 ? 0 : Math.max(0, goal.fallbackReplicas - old.length),
    stop: [...targets.slice(targetsWanted), ...old.slice(oldWanted), ...abandoned],
  };
}

/** Cutting from the end of this order removes first the replicas that do not run yet, and then the newest. */
function mostUsefulFirst<R extends PlannedReplica>(replicas: readonly R[]): R[] {
  return replicas.toSorted((a, b) => Number(b.isRunning) - Number(a.isRunning));
}
