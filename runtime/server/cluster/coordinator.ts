import { amountOf, fits, mapAmounts, minus, type Resources, sumOf } from "../../contracts/cluster/resources";
import { PRIORITIES, type RequestInfo, type ResourceRequest } from "../../contracts/cluster/status";
import { troupeError } from "../../contracts/errors/errors";
import type { Priority } from "../../contracts/options/types";
import { sameJson } from "../../contracts/values/json";

export interface CoordinatedNode {
  readonly id: string;
  readonly resources: Resources;
  readonly isAlive: boolean;
  readonly isHead: boolean;
}

/** What a coordinator shares out, and whom it asks for more. */
export interface Supply {
  nodes(): readonly CoordinatedNode[];
  /** Gets all that is requested, whether or not it can be had, at the end of each pass. */
  demand(bundles: Resources[]): void;
}

interface Stored {
  readonly priority: Priority;
  readonly wantsRemainder: boolean;
  readonly firstAtS: number;
  bundles: readonly Resources[];
  expiresAtS: number;
  allocated: Resources[];
}

/** Shares nodes between requesters by priority, and passes their whole demand on. */
export class Coordinator {
  readonly #requests = new Map<string, Stored>();
  #nodes: Resources[];

  constructor(
    private readonly supply: Supply,
    private readonly nowS = (): number => performance.now() / 1000,
  ) {
    this.#nodes = usable(supply.nodes());
  }

  requestResources(request: ResourceRequest): void {
    const { requesterId, resources, expireAfterS, requestRemaining = false, priority = "MEDIUM" } = request;
    const bundles = resources.map((bundle) => mapAmounts(bundle, Math.ceil));
    const stored = this.#requests.get(requesterId);
    const nowS = this.nowS();
    const expiresAtS = nowS + expireAfterS;
    if (stored && (stored.priority !== priority || stored.wantsRemainder !== requestRemaining)) {
      const message = `The request of "${requesterId}" cannot change its priority or requestRemaining. Cancel it first.`;
      throw troupeError("INVALID_ARGUMENT", message);
    }
    const isRenewal = stored && sameJson(stored.bundles, bundles);
    const entry = stored ?? { priority, wantsRemainder: requestRemaining, firstAtS: nowS, allocated: [] };
    this.#requests.set(requesterId, { ...entry, bundles, expiresAtS });
    if (!isRenewal) this.#pass();
  }

  cancelRequest(requesterId: string): void {
    if (this.#requests.delete(requesterId)) this.#pass();
  }

  getAllocatedResources(requesterId: string): Resources[] {
    return this.#requests.get(requesterId)?.allocated ?? [];
  }

  /** The regular pass, and the only one that looks at the nodes again. */
  tick(): void {
    this.#nodes = usable(this.supply.nodes());
    this.#pass();
  }

  status(): RequestInfo[] {
    return [...this.#requests].map(([requesterId, { priority, bundles, allocated }]) => ({
      requesterId,
      priority,
      wanted: sumOf(bundles),
      allocated: sumOf(allocated),
    }));
  }

  #pass(): void {
    const nowS = this.nowS();
    for (const [id, { expiresAtS }] of this.#requests) if (expiresAtS <= nowS) this.#requests.delete(id);
    const requests = [...this.#requests.values()];
    allocate(requests, this.#nodes);
    this.supply.demand(requests.flatMap(({ bundles }) => bundles));
  }
}

function usable(nodes: readonly CoordinatedNode[]): Resources[] {
  const canCompute = (resources: Resources): boolean => amountOf(resources, "CPU") + amountOf(resources, "GPU") > 0;
  return nodes
    .filter(({ isAlive, isHead, resources }) => isAlive && (!isHead || canCompute(resources)))
    .sort((a, b) => Number(a.id > b.id) - Number(a.id < b.id))
    .map(({ resources }) => resources);
}

function allocate(requests: readonly Stored[], nodes: readonly Resources[]): void {
  const left = [...nodes];
  const inTurn = requests.toSorted(
    (a, b) => PRIORITIES[b.priority] - PRIORITIES[a.priority] || a.firstAtS - b.firstAtS,
  );
  for (const request of inTurn) {
    request.allocated = request.bundles.filter((bundle) => {
      const index = left.findIndex((room) => fits(bundle, room));
      if (index >= 0) left[index] = minus(left[index] as Resources, bundle);
      return index >= 0;
    });
  }
  const takers = requests.filter(({ wantsRemainder }) => wantsRemainder);
  const shares = left
    .map((room) => mapAmounts(room, (amount) => Math.floor(amount / takers.length)))
    .filter((share) => Object.values(share).some((amount) => amount > 0));
  for (const taker of takers) taker.allocated.push(...shares);
}
