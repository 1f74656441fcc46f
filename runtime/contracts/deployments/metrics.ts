import type { FailedRequestInfo } from "./status";

/** How many of something fell into each bucket, by the bucket's number. */
export type Counts = Record<number, number>;

/** What a replica has done since its last report. */
export interface ReplicaActivity {
  /** Requests in progress now. */
  readonly ongoing: number;
  readonly requests: number;
  readonly errors: number;
  /** By `latencyBucket`. */
  readonly latencies: Counts;
  /** By the size of the batch. */
  readonly batchSizes: Counts;
  /** The first few of the requests that failed. */
  readonly failures: readonly ReplicaFailure[];
  /** The largest of its `batched` functions' limits, if it has any. */
  readonly batching?: { readonly maxBatchSize: number; readonly capacity: number } | undefined;
}

export interface ReplicaFailure extends Pick<FailedRequestInfo, "title" | "message" | "location"> {
  readonly method: string;
  /** Encoded, in base 64. Absent if they cannot be kept. */
  readonly args: string | undefined;
  /** Absent if the handler gave a response with a status of 500 or more, and did not throw. */
  readonly errorMessage: string | undefined;
}

/** Eight buckets to each doubling, so that a percentile is off by less than 5%. */
const BUCKETS_PER_DOUBLING = 8;

export function latencyBucket(ms: number): number {
  return Math.round(Math.log2(Math.max(1, ms * 1000)) * BUCKETS_PER_DOUBLING);
}

/** The latency in milliseconds below which this share of the requests lie; `null` if there were none. */
export function percentileMs(latencies: Counts, share: number): number | null {
  const buckets = Object.entries(latencies);
  let left = share * buckets.reduce((sum, [, amount]) => sum + amount, 0);
  const found = buckets.find(([, amount]) => (left -= amount) <= 0);
  return found ? Number((2 ** (Number(found[0]) / BUCKETS_PER_DOUBLING) / 1000).toPrecision(2)) : null;
}

export function addCounts(into: Counts, more: Counts): Counts {
  for (const [bucket, amount] of Object.entries(more)) into[Number(bucket)] = (into[Number(bucket)] ?? 0) + amount;
  return into;
}

export interface BatchWatcher {
  configured(limits: { readonly maxBatchSize: number; readonly maxConcurrentBatches: number }): void;
  ran(size: number): void;
}
