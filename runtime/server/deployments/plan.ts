/** A replica that is starting or running. Those on their way out play no part in a plan. */
export interface PlannedReplica {
  readonly isRunning: boolean;
  /** `fallback` is the last good version while that is not the target; `outdated` is any other. */
  readonly version: "target" | "fallback" | "outdated";
}

export interface Goal {
  readonly replicas: number;
  /** How many replicas the last good version had; 0 if there is none, or if it is the target. */
  readonly fallbackReplicas: number;
  /** True once the target version has been given up. */
  readonly hasGivenUp: boolean;
}

export interface Plan<R> {
  readonly startTarget: number;
  readonly startFallback: number;
  readonly stop: readonly R[];
}

/**
 * The next step towards the goal, given the replicas oldest first. Starting replicas count, so a second pass adds
 * none. An old replica stops only once a new one runs in its place, so a broken version costs no capacity.
 */
export function planReplicas<R extends PlannedReplica>(goal: Goal, replicas: readonly R[]): Plan<R> {
  if (goal.replicas === 0) return { startTarget: 0, startFallback: 0, stop: replicas };
  const current = mostUsefulFirst(replicas.filter(({ version }) => version === "target"));
  const old = mostUsefulFirst(
    replicas.filter(({ version, isRunning }) => version === "fallback" || (version === "outdated" && isRunning)),
  );
  const abandoned = replicas.filter(({ version, isRunning }) => version === "outdated" && !isRunning);
  const running = current.filter(({ isRunning }) => isRunning).length;

  const wanted = goal.hasGivenUp ? running : goal.replicas;
  const oldWanted = running > 0 ? Math.max(0, goal.replicas - running) : Math.max(goal.fallbackReplicas, old.length);
  const stepSize = old.length > 0 ? Math.max(1, Math.floor(0.2 * goal.replicas)) : wanted;
  const starting = current.length - running;

  return {
    startTarget: Math.max(0, Math.min(wanted - current.length, stepSize - starting)),
    startFallback: running > 0 ? 0 : Math.max(0, goal.fallbackReplicas - old.length),
    stop: [...current.slice(wanted), ...old.slice(oldWanted), ...abandoned],
  };
}

/** So that cutting from the end removes those not yet running first, and then the newest. */
function mostUsefulFirst<R extends PlannedReplica>(replicas: readonly R[]): R[] {
  return replicas.toSorted((a, b) => Number(b.isRunning) - Number(a.isRunning));
}
