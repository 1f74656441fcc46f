import { amountOf, type Resources, sumOf } from "../../contracts/cluster/resources";

const KEEP_S = 60;
const HEADROOM = 1.2;

/** The latest request of each pipeline under autoscaler V1. */
export class TaskRequests {
  readonly #latest = new Map<string, { readonly bundles: readonly Resources[]; readonly atS: number }>();

  constructor(private readonly nowS = (): number => performance.now() / 1000) {}

  set(executionId: string, bundles: readonly Resources[]): void {
    if (bundles.length === 0) this.#latest.delete(executionId);
    else this.#latest.set(executionId, { bundles, atS: this.nowS() });
  }

  /** What each of them has asked for in all. */
  totals(): [executionId: string, wanted: Resources][] {
    return [...this.#latest].map(([id, { bundles }]) => [id, sumOf(bundles)]);
  }

  /**
   * All of them as one list. A pipeline that has stalled with CPUs to spare lacks something else, such as memory, so the
   * list is then padded until it asks for more CPUs than there are.
   */
  demand(clusterCpus: number): Resources[] {
    for (const [id, { atS }] of this.#latest) if (this.nowS() - atS > KEEP_S) this.#latest.delete(id);
    const bundles = [...this.#latest.values()].flatMap((request) => request.bundles);
    const cpus = amountOf(sumOf(bundles), "CPU");
    const padding = cpus > 0 && cpus <= clusterCpus ? Math.ceil(HEADROOM * clusterCpus) - cpus : 0;
    return [...bundles, ...Array.from({ length: padding }, () => ({ CPU: 1 }))];
  }
}
