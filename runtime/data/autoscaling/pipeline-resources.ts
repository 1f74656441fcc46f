import { availableParallelism, totalmem } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { ignore } from "../../base/deferred";
import { amountOf, mapAmounts, type Resources, resourcesOf, sumOf } from "../../contracts/cluster/resources";
import { LOCAL, type NodePoolView, type ResourceRequest } from "../../contracts/cluster/status";
import { runOptions } from "../../contracts/data/options";
import type { RunOptions } from "../../contracts/options/types";
import type { ResourceCoordinator } from "../driver";
import type { Scheduler } from "../execute/scheduler";
import type { ClusterAutoscaler, ResourceManager } from "./autoscaling";
import { createClusterAutoscaler } from "./create-autoscaler";

/** A block may run for minutes with no scheduling pass, and the autoscaler must go on asking meanwhile. */
const AUTOSCALE_EVERY_MS = 250;
const RETRY_MS = 1000;
/** A stage without a limit could use infinitely many CPUs, which JSON cannot say. */
const MAX_CPUS = 1e6;

/**
 * Joins one run's scheduler to its autoscaler, and both to the runtime's coordinator. The autoscaler asks the
 * coordinator for resources, and the scheduler's budget follows what the coordinator gives. Whoever starts this must
 * stop it.
 */
export class PipelineResources implements ResourceManager {
  readonly cluster: string;
  readonly limits: Resources;
  view: NodePoolView;
  #autoscaler: ClusterAutoscaler | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly coordinator: ResourceCoordinator,
    private readonly scheduler: Scheduler,
    private readonly id: string,
    private readonly options: RunOptions,
  ) {
    this.cluster = options.cluster ?? LOCAL;
    this.limits = resourcesOf(options.limits ?? {});
    // A local pipeline begins at once, on the whole machine, and hears of its share a moment later.
    const total: Resources = this.cluster === LOCAL ? { CPU: availableParallelism(), memory: totalmem() } : {};
    this.view = { nodes: [], shapes: [], total, allocated: [total], privileged: {}, settings: {} };
  }

  get usage(): Resources {
    return this.scheduler.usage;
  }

  get budget(): Resources {
    const { total, allocated, privileged } = this.view;
    const offered = this.#autoscaler?.getTotalResources() ?? total;
    const allocatedCpus = Math.min(amountOf(offered, "CPU"), amountOf(sumOf(allocated), "CPU"));
    // On this machine only the CPUs are shared out. Its GPUs and memory go to whichever worker claims them first.
    const budget = this.cluster === LOCAL ? { ...total, CPU: allocatedCpus + amountOf(privileged, "CPU") } : offered;
    return mapAmounts(budget, (amount, name) => Math.min(amount, this.limits[name] ?? Infinity));
  }

  /** Call this once the scheduler has all its lanes, since the coordinator is told of them only as they are now. */
  start(): void {
    const { scheduler } = this;
    const autoscaler = createClusterAutoscaler(scheduler, this, { executionId: this.id });
    this.#autoscaler = autoscaler;
    scheduler.onPass = () => autoscaler.tryTriggerScaling();
    scheduler.setBudget(this.budget);
    this.#timer = setInterval(scheduler.onPass, AUTOSCALE_EVERY_MS).unref();
    void this.#followCoordinator();
  }

  stop(): void {
    if (!this.#autoscaler) return;
    clearInterval(this.#timer);
    this.scheduler.onPass = ignore;
    this.#autoscaler.onExecutorShutdown();
    this.#autoscaler = undefined;
    this.coordinator.leave(this.id);
  }

  nowS(): number {
    return performance.now() / 1000;
  }

  requestResources(request: ResourceRequest, reason: string): void {
    this.coordinator.request(this.cluster, request, reason);
  }

  cancelRequest(requesterId: string): void {
    this.coordinator.cancelRequest(requesterId);
  }

  requestTasks(executionId: string, tasks: readonly Resources[], reason: string): void {
    this.coordinator.requestTasks(this.cluster, executionId, tasks, reason);
  }

  async #followCoordinator(): Promise<void> {
    const { cluster, id, scheduler } = this;
    const pipeline = {
      id,
      priority: this.options.priority ?? runOptions.defaults.priority,
      cpus: Math.min(scheduler.mostCpus, MAX_CPUS),
      stages: scheduler.operators().map(({ taskNeeds }) => taskNeeds),
    };
    let lastViewJson = "";
    while (this.#autoscaler) {
      try {
        this.view = await this.coordinator.watch(cluster, pipeline, lastViewJson);
        lastViewJson = JSON.stringify(this.view);
        scheduler.setBudget(this.budget);
      } catch {
        // The runtime is away, and the last budget holds until it is back.
        await sleep(RETRY_MS, undefined, { ref: false });
      }
    }
  }
}
