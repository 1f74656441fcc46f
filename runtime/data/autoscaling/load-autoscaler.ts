import { Queue } from "../../base/queue";
import { autoscalerOptions, DEFAULT_GAP_S } from "../../contracts/cluster/config";
import { amountOf, mapAmounts, type Resources, sumOf } from "../../contracts/cluster/resources";
import { requesterOf } from "../../contracts/cluster/status";
import { capped, type ClusterAutoscaler, type ResourceManager } from "./autoscaling";

const EXPIRY_S = 180;
/**
 * The resources whose use is watched, each with its name in a sentence. The memory is what the workers reserve, and not
 * what the blocks take: blocks wait in the driver, where more nodes are no help.
 */
const WATCHED = { CPU: "CPUs", GPU: "GPUs", memory: "memory" };

/** Autoscaler V2. While the pipeline uses most of its budget, it asks for one more node of each shape. */
export class LoadAutoscaler implements ClusterAutoscaler {
  /** The share of its budget that the run used of each resource, at each pass within the window. */
  readonly #samples = new Queue<{ readonly atS: number; readonly shares: Resources }>();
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
    const { view, limits } = this.manager;
    const { defaults } = autoscalerOptions;
    const nowS = this.manager.nowS();
    this.#takeSample(nowS, view.settings.windowS ?? defaults.windowS);
    if (nowS - this.#askedAtS < (view.settings.gapS ?? DEFAULT_GAP_S.V2)) return;

    const busiest = this.#busiestResource();
    // An empty request still has to be renewed, since it is what gets the run its share of the nodes that exist.
    if (busiest.share < (view.settings.threshold ?? defaults.threshold)) return this.#ask([], "");
    const active = view.nodes.map(nodeShapeOf);
    const oneOfEach = distinct([...active, ...view.shapes.map(nodeShapeOf)]);
    const used = `${Math.round(100 * busiest.share)}% of its ${busiest.label}`;
    this.#ask(capped(active, oneOfEach, limits), `${this.executionId} used ${used} (autoscaler V2)`);
  }

  onExecutorShutdown(): void {
    this.manager.cancelRequest(this.#requesterId);
  }

  getTotalResources(): Resources {
    return sumOf(this.manager.view.allocated);
  }

  #takeSample(nowS: number, windowS: number): void {
    const { usage, budget } = this.manager;
    const shares = mapAmounts(budget, (amount, name) => (amount > 0 ? amountOf(usage, name) / amount : 0));
    this.#samples.push({ atS: nowS, shares });
    while ((this.#samples.peek()?.atS ?? nowS) < nowS - windowS) this.#samples.shift();
  }

  /** The resource with the highest mean share over the window. */
  #busiestResource(): { label: string; share: number } {
    const totals = sumOf([...this.#samples].map(({ shares }) => shares));
    const means = Object.entries(WATCHED).map(([name, label]) => ({
      label,
      share: amountOf(totals, name) / this.#samples.length,
    }));
    return means.reduce((busiest, each) => (each.share > busiest.share ? each : busiest));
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

/** A node's watched resources, in whole amounts and in a fixed order, so that like nodes give the same JSON. */
function nodeShapeOf(node: Resources): Resources {
  return Object.fromEntries(Object.keys(WATCHED).map((name) => [name, Math.floor(amountOf(node, name))]));
}

function distinct(shapes: readonly Resources[]): Resources[] {
  const byJson = new Map(shapes.map((shape) => [JSON.stringify(shape), shape]));
  return [...byJson.values()];
}
