import {
  type BatchWatcher,
  type Counts,
  latencyBucket,
  type ReplicaActivity,
  type ReplicaFailure,
} from "../../contracts/deployments/metrics";

const MAX_FAILURES = 3;

/** Counts what a replica does between two reports. */
export class Activity implements BatchWatcher {
  #requests = 0;
  #errors = 0;
  readonly #failures: ReplicaFailure[] = [];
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

  /** `describeFailure` is given for a request that failed, and asked only for the first few. */
  finished(elapsedMs: number, hasFailed: boolean, describeFailure?: () => ReplicaFailure): void {
    const bucket = latencyBucket(elapsedMs);
    this.#requests++;
    if (hasFailed && this.#errors++ < MAX_FAILURES && describeFailure) this.#failures.push(describeFailure());
    this.#latencies[bucket] = (this.#latencies[bucket] ?? 0) + 1;
  }

  /** Gives the counts and starts them anew. */
  take(ongoing: number): ReplicaActivity {
    const taken = {
      ongoing,
      requests: this.#requests,
      errors: this.#errors,
      failures: this.#failures.splice(0),
      latencies: this.#latencies,
      batchSizes: this.#batchSizes,
    };
    [this.#requests, this.#errors, this.#latencies, this.#batchSizes] = [0, 0, {}, {}];
    return { ...taken, batching: this.batching };
  }
}
