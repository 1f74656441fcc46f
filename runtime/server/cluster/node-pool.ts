import { ChangeNotifier } from "../../base/change-notifier";
import { deferred, type Deferred } from "../../base/deferred";
import { amountOf, fits, isEmpty, type Resources, sumOf } from "../../contracts/cluster/resources";
import type { ClusterInfo } from "../../contracts/cluster/status";
import type { WorkerSetup } from "../../contracts/worker";
import type { WorkerProcess } from "../workers/worker-process";
import { Coordinator } from "./coordinator";
import type { Claim, NodeResources } from "./node-resources";
import { TaskRequests } from "./task-requests";

/** Something that can start workers: this machine, or an allocation that has dialled back. */
export interface PoolNode {
  readonly id: string;
  readonly isHead: boolean;
  readonly nodeResources: NodeResources;
  launch(setup: WorkerSetup): WorkerProcess;
}

/** A worker that is looking for a place. */
export interface PlacementRequest {
  readonly subject: string;
  readonly holder: "actor" | "stage";
  readonly needs: Resources;
  /** Whether it goes on waiting while the cluster cannot be reached. */
  readonly isPatient: boolean;
  readonly signal: AbortSignal;
}

/** Why a worker has no place yet. */
export interface WaitReason {
  readonly reason: string;
  /** Whether it will go on waiting until something else ends. */
  isStuck(): boolean;
}

/** A place. Whoever gets one must release its claim. */
export interface Grant {
  readonly host: PoolNode;
  readonly claim: Claim;
}

const DEFAULT_TICK_S = 20;
/** The requester that stands for what actors and replicas hold. */
const RESIDENTS = "actors and replicas";

/** The hosts of this machine or of one cluster: who is on them, who is waiting, and what pipelines may use. */
export class NodePool {
  /** Notified when the hosts, their claims, the requests or those who wait have changed. */
  readonly changes = new ChangeNotifier();
  readonly hosts = new Set<PoolNode>();
  readonly waiting = new Map<PlacementRequest, Deferred<Grant>>();
  /** For each running pipeline, what one worker of each of its stages needs. */
  readonly essentials = new Map<string, readonly Resources[]>();
  readonly tasks = new TaskRequests();
  readonly coordinator = new Coordinator({
    nodes: () =>
      [...this.hosts].map(({ id, isHead, nodeResources }) => ({
        id,
        isHead,
        isAlive: true,
        resources: nodeResources.total,
      })),
    demand: (bundles) => {
      this.#requested = bundles;
      this.changes.notify();
    },
  });
  /** Why a requester last asked for more. */
  reason = "";
  #requested: Resources[] = [];
  #ticker: NodeJS.Timeout | undefined;

  constructor() {
    this.tickEvery();
  }

  get total(): Resources {
    return sumOf([...this.hosts].map(({ nodeResources }) => nodeResources.total));
  }

  /** All that the coordinator and the pipelines under V1 ask for. */
  get demand(): Resources[] {
    return [...this.#requested, ...this.tasks.demand(amountOf(this.total, "CPU"))];
  }

  tickEvery(seconds = DEFAULT_TICK_S): void {
    clearInterval(this.#ticker);
    this.#ticker = setInterval(() => this.coordinator.tick(), seconds * 1000).unref();
  }

  add(host: PoolNode): void {
    this.hosts.add(host);
    host.nodeResources.changes.subscribe(() => this.#serve());
    this.coordinator.tick();
    this.#serve();
  }

  remove(host: PoolNode): void {
    if (!this.hosts.delete(host)) return;
    this.coordinator.tick();
    this.#serve();
  }

  /** Waits until a host has room. */
  async reserve(want: PlacementRequest): Promise<Grant> {
    const { signal } = want;
    signal.throwIfAborted();
    const granted = deferred<Grant>();
    const withdraw = (): void => this.#refuse(want, signal.reason);
    signal.addEventListener("abort", withdraw);
    this.waiting.set(want, granted);
    this.#serve();
    return granted.promise.finally(() => signal.removeEventListener("abort", withdraw));
  }

  /** A host of this size is not coming. Those who had no other to hope for, present or `pending`, hear why. */
  disappoint(shape: Resources, pending: readonly Resources[], error: unknown): void {
    const others = [...pending, ...[...this.hosts].map(({ nodeResources }) => nodeResources.total)];
    for (const want of this.waiting.keys()) {
      if (!want.isPatient && fits(want.needs, shape) && !others.some((total) => fits(want.needs, total))) {
        this.#refuse(want, error);
      }
    }
  }

  close(error: unknown): void {
    clearInterval(this.#ticker);
    for (const want of this.waiting.keys()) this.#refuse(want, error);
  }

  status(): Pick<ClusterInfo, "requests" | "waiting"> {
    const stalled = this.tasks
      .totals()
      .map(([requesterId, wanted]) => ({ requesterId, priority: "MEDIUM", wanted, allocated: this.total }) as const);
    return {
      requests: [...this.coordinator.status(), ...stalled],
      waiting: [...this.waiting.keys()].map(({ subject, needs }) => ({ subject, needs })),
    };
  }

  #refuse(want: PlacementRequest, error: unknown): void {
    this.waiting.get(want)?.reject(error);
    if (this.waiting.delete(want)) this.changes.notify();
  }

  #serve(): void {
    for (const [want, granted] of this.waiting) {
      const roomy = [...this.hosts].filter(({ nodeResources }) => nodeResources.hasRoomFor(want.holder, want.needs));
      // Actors are packed, so that the last hosts fall idle. Stages are spread, so that all CPUs are used.
      const [host] = want.holder === "stage" ? roomy.sort((a, b) => loadOf(a) - loadOf(b)) : roomy;
      if (!host) continue;
      this.waiting.delete(want);
      granted.resolve({ host, claim: host.nodeResources.take(want.holder, want.needs) });
    }
    const resources = [...this.hosts]
      .map(({ nodeResources }) => nodeResources.used("actor"))
      .filter((held) => !isEmpty(held));
    if (resources.length === 0) this.coordinator.cancelRequest(RESIDENTS);
    else {
      this.coordinator.requestResources({
        requesterId: RESIDENTS,
        resources,
        expireAfterS: Infinity,
        priority: "HIGH",
      });
    }
    this.changes.notify();
  }
}

function loadOf({ nodeResources }: PoolNode): number {
  return amountOf(nodeResources.used(), "CPU") / amountOf(nodeResources.total, "CPU");
}
