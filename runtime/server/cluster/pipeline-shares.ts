import { amountOf, sumOf } from "../../contracts/cluster/resources";
import { LOCAL, type NodePoolView, PRIORITIES, requesterOf } from "../../contracts/cluster/status";
import type { Params, Result } from "../../contracts/control";
import type { Session } from "../control/session";
import type { Cluster } from "./cluster";
import type { Clusters } from "./clusters";

type Member = Params<"cluster.watch">["pipeline"] & { readonly disown: () => void };

/**
 * Tells each running pipeline what it may use. On this machine they split what explicit requests leave over, and one
 * that outranks another makes an explicit request of its own.
 */
export class PipelineShares {
  readonly #members = new Map<string, Member & { readonly cluster: string }>();

  constructor(private readonly clusters: Clusters) {}

  /** Waits until the view differs from the one that the driver has. The first watch of a pipeline enrols it. */
  watch(
    { cluster: name, pipeline, after }: Params<"cluster.watch">,
    session: Session,
  ): Promise<Result<"cluster.watch">> {
    const cluster = name === LOCAL ? undefined : (this.clusters.find(name) ?? this.clusters.get(name));
    const { id } = pipeline;
    if (!this.#members.has(id)) {
      this.#members.set(id, { ...pipeline, cluster: name, disown: session.own(() => this.leave(id)) });
      if (cluster) cluster.nodePool.essentials.set(id, pipeline.stages);
      else this.#enrolLocally(id);
    }
    return (cluster?.nodePool ?? this.clusters.local).changes.until(() => {
      const view = this.#viewOf(id, cluster);
      return (JSON.stringify(view) !== after || !this.#members.has(id)) && view;
    }, session.signal);
  }

  leave(id: string): void {
    const member = this.#members.get(id);
    if (!member) return;
    this.#members.delete(id);
    member.disown();
    const nodePool = member.cluster === LOCAL ? this.clusters.local : this.clusters.find(member.cluster)?.nodePool;
    nodePool?.tasks.set(id, []);
    nodePool?.essentials.delete(id);
    for (const requester of [requesterOf(id), privilegeOf(id)]) nodePool?.coordinator.cancelRequest(requester);
    nodePool?.changes.notify();
    this.#rank();
  }

  #enrolLocally(id: string): void {
    const request = { requesterId: requesterOf(id), resources: [], expireAfterS: Infinity, requestRemaining: true };
    this.clusters.local.coordinator.requestResources(request);
    this.#rank();
  }

  #rank(): void {
    const { coordinator, total } = this.clusters.local;
    const members = [...this.#members.values()].filter(({ cluster }) => cluster === LOCAL);
    const lowest = Math.min(PRIORITIES.MEDIUM, ...members.map(({ priority }) => PRIORITIES[priority]));
    for (const { id, priority, cpus } of members) {
      const equals = members.filter((other) => other.priority === priority).length;
      const length = Math.ceil(Math.min(cpus, amountOf(total, "CPU") / equals));
      const resources = Array.from({ length }, () => ({ CPU: 1 }));
      if (PRIORITIES[priority] === lowest) coordinator.cancelRequest(privilegeOf(id));
      else coordinator.requestResources({ requesterId: privilegeOf(id), resources, expireAfterS: Infinity, priority });
    }
  }

  #viewOf(id: string, cluster: Cluster | undefined): NodePoolView {
    const { hosts, total, coordinator } = cluster?.nodePool ?? this.clusters.local;
    return {
      nodes: [...hosts].flatMap(({ isHead, nodeResources }) => (isHead ? [] : [nodeResources.total])),
      shapes: cluster?.shapes ?? [],
      total,
      allocated: coordinator.getAllocatedResources(requesterOf(id)),
      privileged: sumOf(coordinator.getAllocatedResources(privilegeOf(id))),
      settings: cluster?.engine.config.autoscaler ?? {},
    };
  }
}

function privilegeOf(id: string): string {
  return `priority-${id}`;
}
