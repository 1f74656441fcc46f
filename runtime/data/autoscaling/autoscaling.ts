import { amountOf, compareResources, isEmpty, type Resources, sumOf } from "../../contracts/cluster/resources";
import type { NodePoolView, ResourceRequest } from "../../contracts/cluster/status";

/** Asks for the resources that one run of a pipeline could use. It never gives any back: idle nodes time out. */
export interface ClusterAutoscaler {
  /** Called on each scheduling pass. */
  tryTriggerScaling(): void;
  onExecutorShutdown(): void;
  getTotalResources(): Resources;
}

/** One stage, as it is at this moment. */
export interface Operator {
  readonly running: number;
  /** Whether a block is waiting that more resources would let it start. */
  readonly hasQueuedInput: boolean;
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
  requestTasks(executionId: string, bundles: readonly Resources[], reason: string): void;
}

/** All that is active, and as much of what is pending as the limits allow, smallest first. */
export function capped(active: readonly Resources[], pending: readonly Resources[], limits: Resources): Resources[] {
  if (isEmpty(limits)) return [...active, ...pending];
  const kept = [...active];
  for (const bundle of pending.toSorted(compareResources)) {
    const total = sumOf([...kept, bundle]);
    if (Object.entries(limits).every(([name, limit]) => amountOf(total, name) <= limit)) kept.push(bundle);
  }
  return kept;
}

export function repeated(bundle: Resources, times: number): Resources[] {
  return Array.from({ length: times }, () => bundle);
}
