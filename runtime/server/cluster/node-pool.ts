import { ChangeNotifier } from "../../base/change-notifier";
import { deferred, type Deferred } from "../../base/deferred";
import { autoscalerOptions } from "../../contracts/cluster/config";
import { amountOf, fits, isEmpty, type Resources, sumOf } from "../../contracts/cluster/resources";
import { type ClusterInfo, DEFAULT_PRIORITY, type RequestInfo } from "../../contracts/cluster/status";
import type { WorkerSetup } from "../../contracts/worker";
import type { WorkerProcess } from "../workers/worker-process";
import { Coordinator } from "./coordinator";
import type { Claim, NodeResources } from "./node-resources";
import { TaskRequests } from "./task-requests";

/** Something that can start workers: this machine, or an allocation whose agent has dialled back. */
export interface PoolNode {
  readonly id: string;
  /** True for this machine. */
  readonly isHead: boolean;
  readonly resources: NodeResources;
  launch(setup: WorkerSetup): WorkerProcess;
}

/** A worker's request for resources on one node. */
export interface PlacementRequest {
  /** How messages name the worker, as in `Actor "hits"`. */
  readonly subject: string;
  readonly holder: "actor" | "stage";
  readonly needs: Resources;
  /**
   * Whether the request goes on waiting while the cluster is missing or cannot give an allocation. A worker that has
   * run before does. A first start fails instead, so that its caller learns of the problem.
   */
  readonly isRestart: boolean;
  readonly signal: AbortSignal;
}

/** Why a worker has no node yet. */
export interface WaitReason {
  readonly reason: string;
  /** Whether no further node is coming, so that the wait can end only when other work releases its resources. */
  isStuck(): boolean;
}

/** Resources that have been reserved on a node. Whoever receives a reservation must release its claim. */
export interface Reservation {
  readonly node: PoolNode;
  readonly claim: Claim;
}

/** The requester under which the coordinator counts what actors and replicas hold. Users see this name. */
const ACTORS_REQUESTER_ID = "actors and replicas";

/**
 * The nodes on which workers can start: either this machine alone, or the running allocations of one cluster.
 *
 * The pool counts resources in two ways. Each node's `NodeResources` records what workers hold, and decides whether
 * another worker may start. The `coordinator` divides the same nodes between requesters, and a pipeline's autoscaler,
 * which runs in the calling process, sets its scheduler's budget from that share.
 */
export class NodePool {
  /** Notified when the nodes, their claims, the resource requests or the waiting workers have changed. */
  readonly changes = new ChangeNotifier();
  readonly nodes = new Set<PoolNode>();
  /** By the id of each running pipeline, what one worker of each of its stages needs. */
  readonly stageNeeds = new Map<string, readonly Resources[]>();
  readonly taskRequests = new TaskRequests();
  readonly coordinator = new Coordinator({
    nodes: () =>
      [...this.nodes].map(({ id, isHead, resources }) => ({ id, isHead, isAlive: true, resources: resources.total })),
    demand: (resources) => {
      this.#coordinatorDemand = resources;
      this.changes.notify();
    },
  });
  /** Why a requester last asked for more, as the end of a sentence. */
  lastRequestReason = "";
  readonly #waiting = new Map<PlacementRequest, Deferred<Reservation>>();
  #coordinatorDemand: Resources[] = [];
  #ticker: NodeJS.Timeout | undefined;

  constructor() {
    this.tickEvery();
  }

  get total(): Resources {
    return sumOf(this.#nodeSizes());
  }

  /** Everything that is requested, through the coordinator or by pipelines under autoscaler V1. */
  get demand(): Resources[] {
    return [...this.#coordinatorDemand, ...this.taskRequests.demand(amountOf(this.total, "CPU"))];
  }

  /** The requests that have no node yet, oldest first. */
  get waiting(): PlacementRequest[] {
    return [...this.#waiting.keys()];
  }

  isWaiting(request: PlacementRequest): boolean {
    return this.#waiting.has(request);
  }

  /** Sets the period of the coordinator's regular pass. */
  tickEvery(seconds = autoscalerOptions.defaults.tickS): void {
    clearInterval(this.#ticker);
    this.#ticker = setInterval(() => this.coordinator.tick(), seconds * 1000).unref();
  }

  add(node: PoolNode): void {
    this.nodes.add(node);
    node.resources.changes.subscribe(() => this.#schedule());
    this.coordinator.tick();
    this.#schedule();
  }

  remove(node: PoolNode): void {
    if (!this.nodes.delete(node)) return;
    this.coordinator.tick();
    this.#schedule();
  }

  /** Waits until a node has the resources free, and reserves them. */
  async reserve(request: PlacementRequest): Promise<Reservation> {
    const { signal } = request;
    signal.throwIfAborted();
    const reservation = deferred<Reservation>();
    const onAbort = (): void => this.#reject(request, signal.reason);
    signal.addEventListener("abort", onAbort);
    this.#waiting.set(request, reservation);
    this.#schedule();
    return reservation.promise.finally(() => signal.removeEventListener("abort", onAbort));
  }

  /**
   * Call this when an allocation of `failedShape` has failed to come up. It rejects each first start that would have
   * fitted there, and that fits neither on an existing node nor in one of the `pendingShapes`.
   */
  rejectWaitingFor(failedShape: Resources, pendingShapes: readonly Resources[], error: unknown): void {
    const alternatives = [...pendingShapes, ...this.#nodeSizes()];
    for (const request of this.#waiting.keys()) {
      const hasAlternative = alternatives.some((size) => fits(request.needs, size));
      if (!request.isRestart && fits(request.needs, failedShape) && !hasAlternative) this.#reject(request, error);
    }
  }

  close(error: unknown): void {
    clearInterval(this.#ticker);
    for (const request of this.#waiting.keys()) this.#reject(request, error);
  }

  status(): Pick<ClusterInfo, "requests" | "waiting"> {
    // A pipeline under autoscaler V1 has no share of its own, and may use the whole pool.
    const taskRequests = this.taskRequests.totals().map(([requesterId, wanted]): RequestInfo => ({
      requesterId,
      priority: DEFAULT_PRIORITY,
      wanted,
      allocated: this.total,
    }));
    return {
      requests: [...this.coordinator.status(), ...taskRequests],
      waiting: this.waiting.map(({ subject, needs }) => ({ subject, needs })),
    };
  }

  #nodeSizes(): Resources[] {
    return [...this.nodes].map(({ resources }) => resources.total);
  }

  #reject(request: PlacementRequest, error: unknown): void {
    this.#waiting.get(request)?.reject(error);
    if (this.#waiting.delete(request)) this.changes.notify();
  }

  /** Serves the waiting requests, oldest first. A request that does not fit does not hold up the ones behind it. */
  #schedule(): void {
    for (const [request, reservation] of this.#waiting) {
      const node = this.#chooseNode(request);
      if (!node) continue;
      this.#waiting.delete(request);
      reservation.resolve({ node, claim: node.resources.take(request.holder, request.needs) });
    }
    this.#requestWhatActorsHold();
    this.changes.notify();
  }

  /** Actors are packed, so that the newest nodes fall idle. Stages are spread, so that all CPUs are used. */
  #chooseNode({ holder, needs }: PlacementRequest): PoolNode | undefined {
    const candidates = [...this.nodes].filter(({ resources }) => resources.hasRoomFor(holder, needs));
    if (holder === "stage") candidates.sort((a, b) => cpuLoadOf(a) - cpuLoadOf(b));
    return candidates[0];
  }

  /** Keeps the coordinator from giving pipelines the resources that actors and replicas hold. */
  #requestWhatActorsHold(): void {
    const heldByNode = [...this.nodes].map((node) => node.resources.used("actor"));
    const resources = heldByNode.filter((held) => !isEmpty(held));
    if (resources.length === 0) return this.coordinator.cancelRequest(ACTORS_REQUESTER_ID);
    this.coordinator.requestResources({
      requesterId: ACTORS_REQUESTER_ID,
      resources,
      expireAfterS: Infinity,
      priority: "HIGH",
    });
  }
}

function cpuLoadOf({ resources }: PoolNode): number {
  return amountOf(resources.used(), "CPU") / amountOf(resources.total, "CPU");
}
