import { Queue } from "../../base/queue";
import { amountOf, type Resources, sumOf } from "../../contracts/cluster/resources";
import { requesterOf } from "../../contracts/cluster/status";
import { capped, type ClusterAutoscaler, type ResourceManager } from "./autoscaling";

const DEFAULTS = { threshold: 0.75, windowS: 10, gapS: 10 };
const EXPIRY_S = 180;
/** Blocks wait in the driver, where more nodes are no help, so the memory here is what the workers reserve. */
const WATCHED = ["CPU", "GPU", "memory"];

/** V2: while the pipeline uses most of what it has, it asks for one more node of each shape. */
export class LoadAutoscaler implements ClusterAutoscaler {
  readonly #samples = new Queue<{ readonly atS: number; readonly shares: readonly number[] }>();
  readonly #requesterId: string;
  #askedAtS = 0;

  constructor(
    private readonly manager: ResourceManager,
    private readonly executionId: string,
  ) {
    this.#requesterId = requesterOf(executionId);
    this.#ask([], "");
  }

  tryTriggerScaling(): void {
    const { usage, budget, view, limits } = this.manager;
    const { threshold = DEFAULTS.threshold, windowS = DEFAULTS.windowS, gapS = DEFAULTS.gapS } = view.settings;
    const nowS = this.manager.nowS();
    const shares = WATCHED.map((name) =>
      amountOf(budget, name) > 0 ? amountOf(usage, name) / amountOf(budget, name) : 0,
    );
    this.#samples.push({ atS: nowS, shares });
    while ((this.#samples.peek()?.atS ?? nowS) < nowS - windowS) this.#samples.shift();
    if (nowS - this.#askedAtS < gapS) return;

    const samples = [...this.#samples];
    const means = WATCHED.map(
      (_, index) => samples.reduce((sum, each) => sum + (each.shares[index] ?? 0), 0) / samples.length,
    );
    const highest = Math.max(...means);
    if (highest < threshold) return this.#ask([], "");
    const active = view.nodes.map(shapeOf);
    const shapes = new Map([...active, ...view.shapes.map(shapeOf)].map((shape) => [JSON.stringify(shape), shape]));
    const used = `${Math.round(100 * highest)}% of its ${WATCHED[means.indexOf(highest)]?.replace(/U$/, "Us") ?? ""}`;
    this.#ask(capped(active, [...shapes.values()], limits), `${this.executionId} used ${used} (autoscaler V2)`);
  }

  onExecutorShutdown(): void {
    this.manager.cancelRequest(this.#requesterId);
  }

  getTotalResources(): Resources {
    return sumOf(this.manager.view.allocated);
  }

  #ask(resources: Resources[], reason: string): void {
    this.#askedAtS = this.manager.nowS();
    // A request must outlast the wait for the next one.
    const expireAfterS = Math.max(EXPIRY_S, 2 * (this.manager.view.settings.gapS ?? 0));
    this.manager.requestResources(
      { requesterId: this.#requesterId, resources, expireAfterS, requestRemaining: true },
      reason,
    );
  }
}

function shapeOf(node: Resources): Resources {
  return Object.fromEntries(["CPU", "GPU", "memory"].map((name) => [name, Math.floor(amountOf(node, name))]));
}
