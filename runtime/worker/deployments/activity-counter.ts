import {
  type BatchWatcher,
  type Counts,
  latencyBucket,
  type ReplicaActivity,
  type ReplicaFailure,
} from "../../contracts/deployments/metrics";

/** How many failed requests one report describes. The others are only counted. */
const MAX_DESCRIBED_FAILURES = 3;
/** Without a limit, a handler that makes a batched function for each request would use ever more memory. */
const MAX_BATCHED_FUNCTIONS = 100;

type BatchLimits = Parameters<BatchWatcher["configured"]>[0];

/** Counts what a replica does between two reports to the runtime. */
export class ActivityCounter implements BatchWatcher {
  #requests = 0;
  #errors = 0;
  #failures: ReplicaFailure[] = [];
  #latencies: Counts = {};
  #batchSizes: Counts = {};
  /** The settings of each batched function. These are the live objects, so they show later changes. */
  readonly #batchLimits = new Set<BatchLimits>();

  /** `onBatching` lets the host schedule a report, since batches can also run outside any request. */
  constructor(private readonly onBatching: () => void) {}

  configured(limits: BatchLimits): void {
    if (this.#batchLimits.size < MAX_BATCHED_FUNCTIONS) this.#batchLimits.add(limits);
    this.onBatching();
  }

  ran(size: number): void {
    this.#batchSizes[size] = (this.#batchSizes[size] ?? 0) + 1;
    this.onBatching();
  }

  /** Counts a request that has ended. Describing a failure is costly, so that is done only for the first few. */
  finished(elapsedMs: number, hasFailed: boolean, describeFailure?: () => ReplicaFailure): void {
    this.#requests++;
    if (hasFailed) {
      this.#errors++;
      if (describeFailure && this.#errors <= MAX_DESCRIBED_FAILURES) this.#failures.push(describeFailure());
    }
    const bucket = latencyBucket(elapsedMs);
    this.#latencies[bucket] = (this.#latencies[bucket] ?? 0) + 1;
  }

  /** Gives the counts, and resets them for the next report. */
  take(ongoing: number, connections: number): Omit<ReplicaActivity, "httpTraits"> {
    const activity = {
      ongoing,
      connections,
      requests: this.#requests,
      errors: this.#errors,
      failures: this.#failures,
      latencies: this.#latencies,
      batchSizes: this.#batchSizes,
      batching: this.#largestLimits(),
    };
    this.#requests = 0;
    this.#errors = 0;
    this.#failures = [];
    this.#latencies = {};
    this.#batchSizes = {};
    return activity;
  }

  #largestLimits(): ReplicaActivity["batching"] {
    const limits = [...this.#batchLimits];
    if (limits.length === 0) return undefined;
    const sizes = limits.map(({ maxBatchSize }) => maxBatchSize);
    const capacities = limits.map(({ maxBatchSize, maxConcurrentBatches }) => maxBatchSize * maxConcurrentBatches);
    return { maxBatchSize: Math.max(...sizes), capacity: Math.max(...capacities) };
  }
}
