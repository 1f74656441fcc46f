import { amountOf, compareResources, isEmpty, type Resources, sumOf } from "../../contracts/cluster/resources";
import type { NodePoolView, ResourceRequest } from "../../contracts/cluster/status";

/**
 * Asks for the resources that one run of a pipeline could use. It runs in the driver, and never gives anything back:
 * idle nodes time out. The names in this file are those of Ray Data, whose autoscalers these follow.
 */
export interface ClusterAutoscaler {
  /** Called on each scheduling pass. */
  tryTriggerScaling(): void;
  /** Withdraws what has been asked for, when the run ends. */
  onExecutorShutdown(): void;
  /** The resources from which the run's budget is worked out. */
  getTotalResources(): Resources;
}

/** One stage, as it is at this moment. */
export interface Operator {
  /** The blocks that the stage is working on. */
  readonly running: number;
  /** Whether a block is waiting that the stage could start if it had more resources. */
  readonly hasQueuedInput: boolean;
  /** Whether the stage could start a block with the resources that the run has. */
  readonly canRun: boolean;
  /** What one more task would take. */
  readonly taskNeeds: Resources;
}

export interface Topology {
  operators(): Operator[];
}

/** What an autoscaler can see and ask. Nothing here waits, and a request that fails is only logged. */
export interface ResourceManager {
  readonly view: NodePoolView;
  /** The caps that the user has set, if any. */
  readonly limits: Resources;
  readonly usage: Resources;
  readonly budget: Resources;
  nowS(): number;
  requestResources(request: ResourceRequest, reason: string): void;
  cancelRequest(requesterId: string): void;
  requestTasks(executionId: string, tasks: readonly Resources[], reason: string): void;
}

/** All that is active, and as much of what is pending as the limits allow, smallest first. */
export function capped(active: readonly Resources[], pending: readonly Resources[], limits: Resources): Resources[] {
  if (isEmpty(limits)) return [...active, ...pending];
  const kept = [...active];
  for (const resources of pending.toSorted(compareResources)) {
    const total = sumOf([...kept, resources]);
    const isWithinLimits = Object.entries(limits).every(([name, limit]) => amountOf(total, name) <= limit);
    if (isWithinLimits) kept.push(resources);
  }
  return kept;
}
