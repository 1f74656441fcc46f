import type { FailedRequestInfo } from "./status";

/** How many of something fell into each bucket, by the bucket's number. */
export type Counts = Record<number, number>;

/** What a replica has found out about its HTTP as it started. */
export interface HttpTraits {
  /**
   * What takes the requests. `socket.io` is a server that has that attached, and `nodeStyleFunction` and `fastifyPlugin` are
   * `fetch` handlers that look as if they were written for something else.
   */
  readonly handler: "fetch" | "nodeStyleFunction" | "fastifyPlugin" | "server" | "socket.io" | "none";
  /** The fixed ports that the file's other HTTP servers have opened. */
  readonly ownPorts: readonly number[];
  /** Whether the file has a `listen()` for its exported app, and has not come to it. */
  readonly hasSkippedListen?: boolean | undefined;
}

/** What a replica has done since its last report. */
export interface ReplicaActivity {
  /** Known once the constructor, `onStart` and the first `reconfigure` are over. Only a health check is then left of the start. */
  readonly httpTraits: HttpTraits | undefined;
  /** Requests in progress now. */
  readonly ongoing: number;
  /** WebSockets and long streams that are open now, and that have given up their place among the requests. */
  readonly connections: number;
  readonly requests: number;
  readonly errors: number;
  /** How many requests fell into each `latencyBucket`. */
  readonly latencies: Counts;
  /** How many batches there were of each size. */
  readonly batchSizes: Counts;
  /** The first few of the requests that failed. */
  readonly failures: readonly ReplicaFailure[];
  /** The largest limits among the replica's `batched` functions, if it has any. */
  readonly batching?: { readonly maxBatchSize: number; readonly capacity: number } | undefined;
}

export interface ReplicaFailure extends Pick<FailedRequestInfo, "title" | "message" | "summary" | "location"> {
  /** The id under which the log has the error, if an HTTP handler threw one. */
  readonly id?: string | undefined;
  readonly method: string;
  /** The request's arguments, encoded, in base 64. Absent if they cannot be kept. */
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
  for (const [bucket, amount] of buckets) {
    left -= amount;
    if (left > 0) continue;
    const microseconds = 2 ** (Number(bucket) / BUCKETS_PER_DOUBLING);
    return Number((microseconds / 1000).toPrecision(2));
  }
  return null;
}

export function addCounts(into: Counts, more: Counts): Counts {
  for (const [bucket, amount] of Object.entries(more)) into[Number(bucket)] = (into[Number(bucket)] ?? 0) + amount;
  return into;
}

/** What a replica gives its `batched` functions, to hear of their limits and their batches. */
export interface BatchWatcher {
  configured(limits: { readonly maxBatchSize: number; readonly maxConcurrentBatches: number }): void;
  ran(size: number): void;
}
