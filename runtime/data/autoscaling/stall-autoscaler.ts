import { mapAmounts, type Resources, withoutZeros } from "../../contracts/cluster/resources";
import { capped, type ClusterAutoscaler, repeated, type ResourceManager, type Topology } from "./autoscaling";

const DEFAULT_GAP_S = 20;

/** V1: when the pipeline has stalled, it asks for one more task for each stage that has work waiting. */
export class StallAutoscaler implements ClusterAutoscaler {
  #askedAtS = -Infinity;

  constructor(
    private readonly topology: Topology,
    private readonly manager: ResourceManager,
    private readonly executionId: string,
  ) {}

  tryTriggerScaling(): void {
    const { manager } = this;
    if (manager.nowS() - this.#askedAtS < (manager.view.settings.gapS ?? DEFAULT_GAP_S)) return;
    const operators = this.topology
      .operators()
      .map((operator) => ({ ...operator, bundle: withoutZeros(mapAmounts(operator.taskNeeds, Math.ceil)) }));
    const pending = operators.filter(({ hasQueuedInput }) => hasQueuedInput).map(({ bundle }) => bundle);
    if (pending.length === 0 || operators.some(({ canRun }) => canRun)) return;
    this.#askedAtS = manager.nowS();
    const active = operators.flatMap(({ bundle, running }) => repeated(bundle, running));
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
