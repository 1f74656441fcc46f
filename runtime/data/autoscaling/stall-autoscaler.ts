import { DEFAULT_GAP_S } from "../../contracts/cluster/config";
import { mapAmounts, type Resources, withoutZeros } from "../../contracts/cluster/resources";
import { capped, type ClusterAutoscaler, type Operator, type ResourceManager, type Topology } from "./autoscaling";

/** Autoscaler V1. When the pipeline has stalled, it asks for one more task for each stage that has work waiting. */
export class StallAutoscaler implements ClusterAutoscaler {
  #askedAtS = -Infinity;

  constructor(
    private readonly topology: Topology,
    private readonly manager: ResourceManager,
    private readonly executionId: string,
  ) {}

  tryTriggerScaling(): void {
    const { manager } = this;
    const gapS = manager.view.settings.gapS ?? DEFAULT_GAP_S.V1;
    if (manager.nowS() - this.#askedAtS < gapS) return;
    const operators = this.topology.operators();
    const pending = operators.filter(({ hasQueuedInput }) => hasQueuedInput).map(wholeTaskNeeds);
    const isStalled = pending.length > 0 && !operators.some(({ canRun }) => canRun);
    if (!isStalled) return;

    this.#askedAtS = manager.nowS();
    const active = operators.flatMap((operator) => Array<Resources>(operator.running).fill(wholeTaskNeeds(operator)));
    const reason = `${this.executionId} had blocks waiting and no room to run them (autoscaler V1)`;
    manager.requestTasks(this.executionId, capped(active, pending, manager.limits), reason);
  }

  onExecutorShutdown(): void {
    this.manager.requestTasks(this.executionId, [], "");
  }

  getTotalResources(): Resources {
    return this.manager.view.total;
  }
}

/** What one task of the stage needs, rounded up to whole amounts. */
function wholeTaskNeeds({ taskNeeds }: Operator): Resources {
  return withoutZeros(mapAmounts(taskNeeds, Math.ceil));
}
