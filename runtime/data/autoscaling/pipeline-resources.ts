import { availableParallelism, totalmem } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { ignore } from "../../base/deferred";
import { messageOf } from "../../base/thrown";
import { amountOf, mapAmounts, type Resources, resourcesOf, sumOf } from "../../contracts/cluster/resources";
import { LOCAL, type NodePoolView, type ResourceRequest } from "../../contracts/cluster/status";
import type { Method, Params } from "../../contracts/control";
import { hasCode } from "../../contracts/errors/errors";
import type { RunOptions } from "../../contracts/options/types";
import { type Control, IF_CONNECTED } from "../../sdk/control/control";
import type { Scheduler } from "../execute/scheduler";
import type { ClusterAutoscaler, ResourceManager } from "./autoscaling";
import { createClusterAutoscaler } from "./create-autoscaler";

/** A block may run for minutes with no scheduling pass, and the autoscaler must go on asking meanwhile. */
const LOOK_MS = 250;
const RETRY_MS = 1000;
const IN_BACKGROUND = { background: true, ...IF_CONNECTED };

/** Joins one run's scheduler to its autoscaler, and both to the runtime's coordinator. Whoever starts it must stop it. */
export class PipelineResources implements ResourceManager {
  readonly cluster: string;
  readonly limits: Resources;
  view: NodePoolView;
  #autoscaler: ClusterAutoscaler | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly control: Control,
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
    // On this machine only the CPUs are shared out. Its GPUs and memory go to whichever worker claims them first.
    const share = Math.min(amountOf(offered, "CPU"), amountOf(sumOf(allocated), "CPU")) + amountOf(privileged, "CPU");
    const budget = this.cluster === LOCAL ? { ...total, CPU: share } : offered;
    return mapAmounts(budget, (amount, name) => Math.min(amount, this.limits[name] ?? Infinity));
  }

  /** The scheduler has all its lanes by now. */
  start(): void {
    const { scheduler } = this;
    const autoscaler = (this.#autoscaler = createClusterAutoscaler(scheduler, this, { executionId: this.id }));
    scheduler.onPass = () => autoscaler.tryTriggerScaling();
    scheduler.setBudget(this.budget);
    this.#timer = setInterval(scheduler.onPass, LOOK_MS).unref();
    void this.#follow();
  }

  stop(): void {
    if (!this.#autoscaler) return;
    clearInterval(this.#timer);
    this.scheduler.onPass = ignore;
    this.#autoscaler.onExecutorShutdown();
    this.#autoscaler = undefined;
    this.#tell("cluster.leave", { id: this.id });
  }

  nowS(): number {
    return performance.now() / 1000;
  }

  requestResources(request: ResourceRequest, reason: string): void {
    this.#tell("cluster.request", { ...request, cluster: this.cluster, reason });
  }

  cancelRequest(id: string): void {
    this.#tell("cluster.cancel", { id });
  }

  requestTasks(id: string, bundles: readonly Resources[], reason: string): void {
    this.#tell("cluster.requestTasks", { id, bundles, cluster: this.cluster, reason });
  }

  async #follow(): Promise<void> {
    const { cluster, id, scheduler } = this;
    const pipeline = {
      id,
      priority: this.options.priority ?? "MEDIUM",
      cpus: Math.min(scheduler.mostCpus, 1e6),
      stages: scheduler.operators().map(({ taskNeeds }) => taskNeeds),
    };
    for (let after = ""; this.#autoscaler;) {
      try {
        this.view = await this.control.request("cluster.watch", { cluster, pipeline, after }, IN_BACKGROUND);
        after = JSON.stringify(this.view);
        scheduler.setBudget(this.budget);
      } catch {
        // The runtime is away, and the last budget holds until it is back.
        await sleep(RETRY_MS, undefined, { ref: false });
      }
    }
  }

  #tell<M extends Method>(method: M, params: Params<M>): void {
    this.control.request(method, params, IN_BACKGROUND).catch((error: unknown) => {
      if (!hasCode(error, "CLOSED", "RUNTIME_STOPPED", "RUNTIME_UNAVAILABLE")) {
        console.warn(`troupe: The autoscaler's request failed: ${messageOf(error)}`);
      }
    });
  }
}
