import { type Counts, latencyBucket, type ReplicaActivity } from "../../protocol/metrics";
import type { BatchWatcher } from "../../sdk/process-context";

/** Counts what a replica does between two reports. */
export class Activity implements BatchWatcher {
  #requests = 0;
  #errors = 0;
  #latencies: Counts = {};
  #batchSizes: Counts = {};
  readonly #batchLimits = new Set<Parameters<BatchWatcher["configured"]>[0]>();

  /** `changed` hears of batching, which can also happen outside requests. */
  constructor(private readonly changed: () => void) {}

  get batching(): ReplicaActivity["batching"] {
    const limits = [...this.#batchLimits];
    if (limits.length === 0) return undefined;
    return {
      maxBatchSize: Math.max(...limits.map(({ maxBatchSize }) => maxBatchSize)),
      capacity: Math.max(
        ...limits.map(({ maxBatchSize, maxConcurrentBatches }) => maxBatchSize * maxConcurrentBatches),
      ),
    };
  }

  configured(limits: Parameters<BatchWatcher["configured"]>[0]): void {
    // A handler that makes a batched function for each request must not grow this without end.
    if (this.#batchLimits.size < 100) this.#batchLimits.add(limits);
    this.changed();
  }

  ran(size: number): void {
    this.#batchSizes[size] = (this.#batchSizes[size] ?? 0) + 1;
    this.changed();
  }

  finished(elapsedMs: number, hasFailed: boolean): void {
    const bucket = latencyBucket(elapsedMs);
    this.#requests++;
    if (hasFailed) this.#errors++;
    this.#latencies[bucket] = (this.#latencies[bucket] ?? 0) + 1;
  }

  /** Gives the counts and starts them anew. */
  take(ongoing: number): ReplicaActivity {
    const taken = {
      ongoing,
      requests: this.#requests,
      errors: this.#errors,
      latencies: this.#latencies,
      batchSizes: this.#batchSizes,
    };
    [this.#requests, this.#errors, this.#latencies, this.#batchSizes] = [0, 0, {}, {}];
    return { ...taken, batching: this.batching };
  }
}
