import { messageOf } from "../../base/thrown";
import { count } from "../../base/words";
import { allocationOptions } from "../../contracts/cluster/config";
import type { Resources } from "../../contracts/cluster/resources";
import type { AllocationInfo, ClusterInfo } from "../../contracts/cluster/status";
import { hasCode } from "../../contracts/errors/errors";
import { describeResources } from "../../views/resources";
import type { Events } from "../dashboard/events";
import { Allocation, type AllocationContext } from "./allocation";
import { planAllocations, type PlanInput, shapeFor } from "./allocation-plan";
import type { Engine } from "./engine";

/** What `Allocations` uses of its cluster. The engine and the shapes change when `troupe.json` does. */
export interface ScalingContext extends AllocationContext {
  readonly engine: Engine;
  readonly shapes: readonly Resources[] | undefined;
  readonly events: Events;
}

const CONVERGE_PERIOD_MS = 1000;
/** How long to wait after an allocation has failed to come up before asking the same engine for another. */
const BACKOFF_MS = 10_000;

/**
 * Keeps as many allocations on one cluster as its workers and resource requests call for.
 *
 * No event launches an allocation directly. Each second, and whenever the node pool changes, one pass compares what is
 * needed with what exists. Pending allocations count as existing, so a repeated pass launches nothing twice.
 */
export class Allocations {
  lastAction: ClusterInfo["lastAction"] = null;
  readonly #allocations = new Set<Allocation>();
  readonly #timer = setInterval(() => this.#converge(), CONVERGE_PERIOD_MS).unref();
  #isPassScheduled = false;
  #isClosed = false;
  /** The latest failure to get an allocation, until one comes up. */
  #failure: { readonly error: unknown; readonly atMs: number; readonly engine: Engine } | undefined;

  constructor(private readonly cluster: ScalingContext) {
    cluster.nodePool.changes.subscribe(() => {
      if (!this.#isPassScheduled) setImmediate(() => this.#converge());
      this.#isPassScheduled = true;
    });
  }

  get max(): number {
    return this.cluster.engine.config.workers?.max ?? allocationOptions.defaults.max;
  }

  /** Whether no further node is coming: the most allocations that are allowed exist, and all of them are running. */
  get isFull(): boolean {
    return this.#allocations.size >= this.max && this.#pending().length === 0;
  }

  /** Why a waiting worker has no node yet, as part of a sentence. Empty if no reason is known. */
  get waitReason(): string {
    const [pending] = this.#pending();
    if (pending) return `an allocation is ${pending.message}`;
    if (this.#failure) return messageOf(this.#failure.error).replace(/\.$/, "");
    if (this.#allocations.size < this.max) return "";
    return `all ${count(this.max, "allocation")} that "workers.max" allows are taken`;
  }

  status(): AllocationInfo[] {
    return [...this.#allocations].map((allocation) => allocation.status());
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    clearInterval(this.#timer);
    await Promise.all([...this.#allocations].map((allocation) => this.#release(allocation)));
  }

  #pending(): Allocation[] {
    return [...this.#allocations].filter(({ node }) => !node);
  }

  #converge(): void {
    this.#isPassScheduled = false;
    const input = this.#planInput();
    if (this.#isClosed) return;
    const { launch, spare } = planAllocations(input);
    this.#releaseIdle(spare);

    const [firstShape] = launch;
    if (!firstShape || this.#isBackingOff()) return;
    const why = this.#reasonToLaunch(input, launch.length);
    this.#recordAction(
      `Asked for ${count(launch.length, "allocation")} of ${describeResources(firstShape)}, since ${why}.`,
    );
    for (const shape of launch) void this.#launch(shape);
  }

  #planInput(): PlanInput {
    const { nodePool, engine, shapes } = this.cluster;
    // A need that no node could hold must not take up one of the allocations that are allowed. The exception is a
    // worker that starts for the first time: the failure of its allocation is what tells its caller why.
    const mayFit = (needs: Resources): boolean => engine.mayFit(shapeFor(needs, shapes) ?? needs);
    const waiting = nodePool.waiting.filter(({ isRestart: isPatient, needs }) => !isPatient || mayFit(needs));
    return {
      allocations: [...this.#allocations].map(({ id, shape, node }) => ({
        id,
        shape,
        free: node?.resources.free ?? shape,
        isEmpty: !node?.resources.claims.size,
      })),
      stageNeeds: [...nodePool.stageNeeds.values()].flat().filter(mayFit),
      waiting: waiting.map(({ needs }) => needs),
      demand: nodePool.demand.filter(mayFit),
      shapes,
      max: this.max,
    };
  }

  #releaseIdle(spareIds: readonly string[]): void {
    const idleS = this.cluster.engine.config.workers?.idleTimeoutS ?? allocationOptions.defaults.idleTimeoutS;
    const nowMs = performance.now();
    for (const allocation of this.#allocations) {
      if (!spareIds.includes(allocation.id)) allocation.neededAtMs = nowMs;
      if (nowMs - allocation.neededAtMs < idleS * 1000) continue;
      const size = describeResources(allocation.shape);
      this.#recordAction(`Gave back an allocation of ${size}, since nothing had used it for ${idleS} s.`);
      void this.#release(allocation);
    }
  }

  /** The backoff does not apply while the pool has no node and a worker waits for its first start. */
  #isBackingOff(): boolean {
    const { nodePool, engine } = this.cluster;
    const hasJustFailed = this.#failure?.engine === engine && performance.now() - this.#failure.atMs < BACKOFF_MS;
    const isUrgent = nodePool.nodes.size === 0 && nodePool.waiting.some(({ isRestart: isPatient }) => !isPatient);
    return hasJustFailed && !isUrgent;
  }

  /** A resource request is the reason if fewer allocations would be launched without any. */
  #reasonToLaunch(input: PlanInput, launchCount: number): string {
    const { nodePool } = this.cluster;
    const withoutRequests = planAllocations({ ...input, demand: [] });
    if (withoutRequests.launch.length < launchCount) return nodePool.lastRequestReason;
    const worker = nodePool.waiting[0]?.subject.replace(/^./, (first) => first.toLowerCase());
    return `${worker ?? "a pipeline's stage"} had no place`;
  }

  /** Launches an allocation, and releases it if it fails to come up or is lost later. */
  async #launch(shape: Resources): Promise<void> {
    const allocation = new Allocation(shape, this.cluster.engine, this.cluster);
    this.#allocations.add(allocation);
    try {
      await allocation.run(() => {
        this.#failure = undefined;
      });
      if (allocation.isReleased) return;
      this.#recordAction(`Lost the allocation on ${allocation.message}. Its work is started again elsewhere.`);
      await this.#release(allocation);
    } catch (error) {
      if (!allocation.isReleased) this.#launchFailed(allocation, error);
    }
  }

  #launchFailed(allocation: Allocation, error: unknown): void {
    // A shape that is too large needs no backoff: the engine has learnt its nodes' sizes, so later plans leave it out.
    if (!hasCode(error, "NEVER_FITS")) this.#failure = { error, atMs: performance.now(), engine: allocation.engine };
    this.#recordAction(`Could not get an allocation: ${messageOf(error)}`);
    void this.#release(allocation);
    const pendingShapes = this.#pending().map(({ shape }) => shape);
    this.cluster.nodePool.rejectWaitingFor(allocation.shape, pendingShapes, error);
  }

  #release(allocation: Allocation): Promise<void> {
    this.#allocations.delete(allocation);
    return allocation.release();
  }

  #recordAction(text: string): void {
    this.lastAction = { atMs: Date.now(), text };
    this.cluster.events.add("scaling", `Cluster "${this.cluster.engine.name}": ${text}`);
    this.cluster.nodePool.changes.notify();
  }
}
