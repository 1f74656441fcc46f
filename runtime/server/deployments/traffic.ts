import type { Clock } from "../../base/clock";
import type { Sample } from "../../contracts/dashboard/activity";
import { addCounts, type Counts, percentileMs, type ReplicaActivity } from "../../contracts/deployments/metrics";
import type { DeploymentMetrics } from "../../contracts/deployments/status";

/**
 * Percentiles cover the current window and the one before. A new window begins only when a request arrives, so an idle
 * deployment goes on showing the latency of its last requests.
 */
const WINDOW_MS = 60_000;

/** What is known of one deployment's requests since the runtime started. */
export class Traffic {
  #requests = 0;
  #errors = 0;
  readonly #batchSizes: Counts = {};
  #windowStartMs: number;
  #windowLatencies: Counts = {};
  #previousWindowLatencies: Counts = {};
  #lastSample: { readonly atMs: number; readonly requests: number; readonly errors: number };
  #latenciesSinceSample: Counts = {};
  /** For each caller, a function that says how many requests wait there. */
  readonly #queues = new Map<object, () => number>();

  constructor(private readonly clock: Clock) {
    this.#windowStartMs = clock.monotonicMs();
    this.#lastSample = { atMs: this.#windowStartMs, requests: 0, errors: 0 };
  }

  /** How many requests wait at callers for a replica. */
  get queued(): number {
    return [...this.#queues.values()].reduce((sum, length) => sum + length(), 0);
  }

  /** Without a `length`, the caller has nothing waiting any more. */
  setQueue(caller: object, length?: () => number): void {
    if (length) this.#queues.set(caller, length);
    else this.#queues.delete(caller);
  }

  record({ requests, errors, latencies, batchSizes }: ReplicaActivity): void {
    this.#requests += requests;
    this.#errors += errors;
    addCounts(this.#batchSizes, batchSizes);
    if (requests > 0) this.#endWindowIfDue();
    addCounts(this.#windowLatencies, latencies);
    addCounts(this.#latenciesSinceSample, latencies);
  }

  /** Counts a failed request that no replica will report. */
  recordFailure(): void {
    this.#requests++;
    this.#errors++;
  }

  /** The counts, rates and latencies since the last sample. */
  sample(): Sample["values"] {
    const before = this.#lastSample;
    const atMs = this.clock.monotonicMs();
    const perS = (amount: number): number => (1000 * amount) / Math.max(1, atMs - before.atMs);
    const requests = this.#requests - before.requests;
    const values = {
      requests,
      errors: this.#errors - before.errors,
      peakRequestsPerS: perS(requests),
      ...percentilesOf(this.#latenciesSinceSample),
      queued: this.queued,
    };
    this.#lastSample = { atMs, requests: this.#requests, errors: this.#errors };
    this.#latenciesSinceSample = {};
    return values;
  }

  metrics(ongoing: number, connections: number): DeploymentMetrics {
    const latencies = addCounts({ ...this.#previousWindowLatencies }, this.#windowLatencies);
    return {
      requests: this.#requests,
      errors: this.#errors,
      ongoing,
      connections,
      queued: this.queued,
      latencyMs: percentilesOf(latencies),
      batchSizes: { ...this.#batchSizes },
    };
  }

  #endWindowIfDue(): void {
    const nowMs = this.clock.monotonicMs();
    const ageMs = nowMs - this.#windowStartMs;
    if (ageMs <= WINDOW_MS) return;
    this.#previousWindowLatencies = ageMs > 2 * WINDOW_MS ? {} : this.#windowLatencies;
    this.#windowLatencies = {};
    this.#windowStartMs = nowMs;
  }
}

function percentilesOf(latencies: Counts): DeploymentMetrics["latencyMs"] {
  return { p50: percentileMs(latencies, 0.5), p95: percentileMs(latencies, 0.95), p99: percentileMs(latencies, 0.99) };
}
