import { amountOf, fits, mapAmounts, minus, type Resources, sumOf } from "../../contracts/cluster/resources";
import { DEFAULT_PRIORITY, PRIORITIES, type RequestInfo, type ResourceRequest } from "../../contracts/cluster/status";
import { troupeError } from "../../contracts/errors/errors";
import type { Priority } from "../../contracts/options/types";
import { sameJson } from "../../contracts/values/json";

/** Where a coordinator finds the nodes that it shares out, and asks for more. */
export interface NodeSupply {
  nodes(): readonly CoordinatedNode[];
  /** Called at the end of each pass with everything that is requested, whether or not the nodes can hold it. */
  demand(resources: Resources[]): void;
}

export interface CoordinatedNode {
  readonly id: string;
  readonly resources: Resources;
  readonly isAlive: boolean;
  readonly isHead: boolean;
}

interface ActiveRequest {
  readonly priority: Priority;
  readonly requestRemaining: boolean;
  /** When the requester first asked. Replacing a request keeps this time, and so keeps its turn. */
  readonly firstAtS: number;
  readonly resources: readonly Resources[];
  readonly expiresAtS: number;
  allocated: Resources[];
}

/**
 * Shares the nodes of one pool between requesters, and passes their combined demand on so that the pool can grow. It
 * follows Ray Data's autoscaling coordinator.
 *
 * Each pass allocates everything afresh: by priority, and within a priority by the age of the request. The coordinator
 * only counts. It starts no worker, and each requester has to keep within what it has been allocated.
 */
export class Coordinator {
  /** By requester, each of which has at most one request. */
  readonly #requests = new Map<string, ActiveRequest>();
  /** The size of each usable node, as of the last tick. */
  #nodeSizes: Resources[];

  constructor(
    private readonly supply: NodeSupply,
    private readonly nowS = (): number => performance.now() / 1000,
  ) {
    this.#nodeSizes = usableSizes(supply.nodes());
  }

  requestResources(request: ResourceRequest): void {
    const { requesterId, expireAfterS, requestRemaining = false, priority = DEFAULT_PRIORITY } = request;
    const resources = request.resources.map((needs) => mapAmounts(needs, Math.ceil));
    const earlier = this.#requests.get(requesterId);
    if (earlier && (earlier.priority !== priority || earlier.requestRemaining !== requestRemaining)) {
      const message = `The request of "${requesterId}" cannot change its priority or requestRemaining. Cancel it first.`;
      throw troupeError("INVALID_ARGUMENT", message);
    }
    const nowS = this.nowS();
    this.#requests.set(requesterId, {
      priority,
      requestRemaining,
      firstAtS: earlier?.firstAtS ?? nowS,
      resources,
      expiresAtS: nowS + expireAfterS,
      allocated: earlier?.allocated ?? [],
    });
    const isRenewal = earlier && sameJson(earlier.resources, resources);
    if (!isRenewal) this.#reallocate();
  }

  cancelRequest(requesterId: string): void {
    if (this.#requests.delete(requesterId)) this.#reallocate();
  }

  getAllocatedResources(requesterId: string): Resources[] {
    return this.#requests.get(requesterId)?.allocated ?? [];
  }

  /** Reads the list of nodes again and makes a pass. A pass that a request causes uses the list from the last tick. */
  tick(): void {
    this.#nodeSizes = usableSizes(this.supply.nodes());
    this.#reallocate();
  }

  status(): RequestInfo[] {
    return [...this.#requests].map(([requesterId, { priority, resources, allocated }]) => ({
      requesterId,
      priority,
      wanted: sumOf(resources),
      allocated: sumOf(allocated),
    }));
  }

  #reallocate(): void {
    const nowS = this.nowS();
    for (const [requesterId, { expiresAtS }] of this.#requests) {
      if (expiresAtS <= nowS) this.#requests.delete(requesterId);
    }
    const requests = [...this.#requests.values()];
    const leftOver = allocateInTurn(requests, this.#nodeSizes);
    shareRemainder(requests, leftOver);
    this.supply.demand(requests.flatMap(({ resources }) => resources));
  }
}

/** The sizes of the live nodes, in the order of their ids. A head node counts only if it has a CPU or a GPU. */
function usableSizes(nodes: readonly CoordinatedNode[]): Resources[] {
  const canCompute = (resources: Resources): boolean => amountOf(resources, "CPU") + amountOf(resources, "GPU") > 0;
  return nodes
    .filter(({ isAlive, isHead, resources }) => isAlive && (!isHead || canCompute(resources)))
    .sort((a, b) => Number(a.id > b.id) - Number(a.id < b.id))
    .map(({ resources }) => resources);
}

/** Puts each item of each request on the first node that holds it, or skips it. Returns what is left of each node. */
function allocateInTurn(requests: readonly ActiveRequest[], nodeSizes: readonly Resources[]): Resources[] {
  const nodes = nodeSizes.map((size) => ({ free: size }));
  const inTurn = requests.toSorted(
    (a, b) => PRIORITIES[b.priority] - PRIORITIES[a.priority] || a.firstAtS - b.firstAtS,
  );
  for (const request of inTurn) {
    request.allocated = [];
    for (const needs of request.resources) {
      const node = nodes.find(({ free }) => fits(needs, free));
      if (!node) continue;
      node.free = minus(node.free, needs);
      request.allocated.push(needs);
    }
  }
  return nodes.map(({ free }) => free);
}

/** Gives each request with `requestRemaining` an equal share, rounded down, of what is left of each node. */
function shareRemainder(requests: readonly ActiveRequest[], leftOver: readonly Resources[]): void {
  const takers = requests.filter(({ requestRemaining }) => requestRemaining);
  const shares = leftOver
    .map((free) => mapAmounts(free, (amount) => Math.floor(amount / takers.length)))
    .filter((share) => Object.values(share).some((amount) => amount > 0));
  for (const taker of takers) taker.allocated.push(...shares);
}
