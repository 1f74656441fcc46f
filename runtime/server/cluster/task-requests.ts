import { amountOf, type Resources, sumOf } from "../../contracts/cluster/resources";

/** A request lapses unless its pipeline repeats it within this time. */
const EXPIRY_S = 60;
/** Padded demand asks for this multiple of the cluster's CPUs. */
const PADDING_FACTOR = 1.2;

/**
 * The latest request of each pipeline under autoscaler V1. Such a pipeline asks only when it has stalled, and lists
 * what each task needs that it would like to have running. These requests bypass the coordinator.
 */
export class TaskRequests {
  readonly #latest = new Map<string, { readonly taskNeeds: readonly Resources[]; readonly atS: number }>();

  constructor(private readonly nowS = (): number => performance.now() / 1000) {}

  /** Replaces the pipeline's request. An empty list withdraws it. */
  set(pipelineId: string, taskNeeds: readonly Resources[]): void {
    if (taskNeeds.length === 0) this.#latest.delete(pipelineId);
    else this.#latest.set(pipelineId, { taskNeeds, atS: this.nowS() });
  }

  totals(): [pipelineId: string, wanted: Resources][] {
    return [...this.#latest].map(([id, { taskNeeds }]) => [id, sumOf(taskNeeds)]);
  }

  /**
   * All requests as one list. A pipeline that has stalled with CPUs to spare lacks something else, such as memory. The
   * list is then padded until it asks for more CPUs than there are, so that the cluster grows all the same.
   */
  demand(clusterCpus: number): Resources[] {
    for (const [id, { atS }] of this.#latest) {
      if (this.nowS() - atS > EXPIRY_S) this.#latest.delete(id);
    }
    const taskNeeds = [...this.#latest.values()].flatMap((request) => request.taskNeeds);
    const cpus = amountOf(sumOf(taskNeeds), "CPU");
    const padding = cpus > 0 && cpus <= clusterCpus ? Math.ceil(PADDING_FACTOR * clusterCpus) - cpus : 0;
    return [...taskNeeds, ...Array.from({ length: padding }, () => ({ CPU: 1 }))];
  }
}
