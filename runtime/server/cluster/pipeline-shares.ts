import { amountOf, sumOf } from "../../contracts/cluster/resources";
import { LOCAL, type NodePoolView, PRIORITIES, requesterOf } from "../../contracts/cluster/status";
import type { Params, Result } from "../../contracts/control";
import type { Session } from "../control/session";
import type { Cluster } from "./cluster";
import type { Clusters } from "./clusters";

type RunningPipeline = Params<"cluster.watch">["pipeline"] & {
  readonly cluster: string;
  /** Cancels the clean-up that would run when the pipeline's connection ends. */
  readonly disown: () => void;
};

/**
 * Tells each running pipeline what it may use of its node pool.
 *
 * On a cluster, the pipeline's own autoscaler makes the requests. On this machine, this class makes them: all pipelines
 * split what explicit requests leave over, and a pipeline that outranks another also gets an explicit request for CPUs.
 */
export class PipelineShares {
  readonly #pipelines = new Map<string, RunningPipeline>();

  constructor(private readonly clusters: Clusters) {}

  /**
   * Waits until the pipeline's view differs from `after`, or the pipeline has left. The first call registers the
   * pipeline, which stays registered until it leaves or its connection ends.
   */
  watch(
    { cluster: name, pipeline, after }: Params<"cluster.watch">,
    session: Session,
  ): Promise<Result<"cluster.watch">> {
    // A pipeline goes on running on a cluster that has been retired, which only `find` returns.
    const cluster = name === LOCAL ? undefined : (this.clusters.find(name) ?? this.clusters.get(name));
    const nodePool = cluster?.nodePool ?? this.clusters.local;
    const { id } = pipeline;
    if (!this.#pipelines.has(id)) {
      this.#pipelines.set(id, { ...pipeline, cluster: name, disown: session.own(() => this.leave(id)) });
      if (cluster) nodePool.stageNeeds.set(id, pipeline.stages);
      else this.#requestLocalShare(id);
    }
    return nodePool.changes.until(() => {
      const view = this.#viewOf(id, cluster);
      const isUnchanged = JSON.stringify(view) === after && this.#pipelines.has(id);
      return isUnchanged ? undefined : view;
    }, session.signal);
  }

  /** Ends all of a pipeline's requests. */
  leave(id: string): void {
    const pipeline = this.#pipelines.get(id);
    if (!pipeline) return;
    this.#pipelines.delete(id);
    pipeline.disown();
    const nodePool = pipeline.cluster === LOCAL ? this.clusters.local : this.clusters.find(pipeline.cluster)?.nodePool;
    if (nodePool) {
      nodePool.taskRequests.set(id, []);
      nodePool.stageNeeds.delete(id);
      nodePool.coordinator.cancelRequest(requesterOf(id));
      nodePool.coordinator.cancelRequest(priorityRequesterOf(id));
      nodePool.changes.notify();
    }
    this.#updatePriorityRequests();
  }

  #requestLocalShare(id: string): void {
    const request = { requesterId: requesterOf(id), resources: [], expireAfterS: Infinity, requestRemaining: true };
    this.clusters.local.coordinator.requestResources(request);
    this.#updatePriorityRequests();
  }

  /**
   * Each local pipeline above the lowest priority asks for the CPUs that it can use, up to an equal part of the machine
   * among the pipelines of its own priority. A `HIGH` pipeline does so even when it is alone.
   */
  #updatePriorityRequests(): void {
    const { coordinator, total } = this.clusters.local;
    const pipelines = [...this.#pipelines.values()].filter(({ cluster }) => cluster === LOCAL);
    const lowest = Math.min(PRIORITIES.MEDIUM, ...pipelines.map(({ priority }) => PRIORITIES[priority]));
    for (const { id, priority, cpus } of pipelines) {
      const requesterId = priorityRequesterOf(id);
      if (PRIORITIES[priority] === lowest) {
        coordinator.cancelRequest(requesterId);
        continue;
      }
      const peerCount = pipelines.filter((other) => other.priority === priority).length;
      const cpuCount = Math.ceil(Math.min(cpus, amountOf(total, "CPU") / peerCount));
      const resources = Array.from({ length: cpuCount }, () => ({ CPU: 1 }));
      coordinator.requestResources({ requesterId, resources, expireAfterS: Infinity, priority });
    }
  }

  #viewOf(id: string, cluster: Cluster | undefined): NodePoolView {
    const { nodes, total, coordinator } = cluster?.nodePool ?? this.clusters.local;
    return {
      nodes: [...nodes].filter(({ isHead }) => !isHead).map(({ resources }) => resources.total),
      shapes: cluster?.shapes ?? [],
      total,
      allocated: coordinator.getAllocatedResources(requesterOf(id)),
      privileged: sumOf(coordinator.getAllocatedResources(priorityRequesterOf(id))),
      settings: cluster?.engine.config.autoscaler ?? {},
    };
  }
}

function priorityRequesterOf(pipelineId: string): string {
  return `priority-${pipelineId}`;
}
