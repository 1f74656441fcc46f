import type { Sample } from "../../contracts/dashboard/messages";
import { addCounts, type Counts, percentileMs, type ReplicaActivity } from "../../contracts/deployments/metrics";
import type { DeploymentMetrics } from "../../contracts/deployments/status";

/** Percentiles cover the latest one to two of these in which there were requests. */
const WINDOW_MS = 60_000;

/** What is known of one deployment's requests since the runtime started. */
export class Traffic {
  #requests = 0;
  #errors = 0;
  readonly #batchSizes: Counts = {};
  #latencies: [older: Counts, newer: Counts] = [{}, {}];
  #sampled = { atMs: performance.now(), requests: 0, errors: 0, latencies: {} as Counts };
  #windowStartMs = performance.now();
  /** How many requests wait at each caller. */
  readonly #queues = new Map<object, () => number>();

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
    const ageMs = performance.now() - this.#windowStartMs;
    if (requests > 0 && ageMs > WINDOW_MS) {
      this.#latencies = [ageMs > 2 * WINDOW_MS ? {} : this.#latencies[1], {}];
      this.#windowStartMs = performance.now();
    }
    addCounts(this.#latencies[1], latencies);
    addCounts(this.#sampled.latencies, latencies);
  }

  /** A request failed that no replica will report. */
  recordFailure(): void {
    this.#requests++;
    this.#errors++;
  }

  /** The rates and latencies since the last sample. */
  sample(): Sample["values"] {
    const before = this.#sampled;
    const atMs = performance.now();
    this.#sampled = { atMs, requests: this.#requests, errors: this.#errors, latencies: {} };
    const perS = (amount: number): number => (1000 * amount) / Math.max(1, atMs - before.atMs);
    const rates = {
      requestsPerS: perS(this.#requests - before.requests),
      errorsPerS: perS(this.#errors - before.errors),
    };
    return { ...rates, ...percentilesOf(before.latencies), queued: this.queued };
  }

  metrics(ongoing: number): DeploymentMetrics {
    const latencyMs = percentilesOf(addCounts({ ...this.#latencies[0] }, this.#latencies[1]));
    return {
      requests: this.#requests,
      errors: this.#errors,
      ongoing,
      queued: this.queued,
      latencyMs,
      batchSizes: { ...this.#batchSizes },
    };
  }
}

function percentilesOf(latencies: Counts): DeploymentMetrics["latencyMs"] {
  return { p50: percentileMs(latencies, 0.5), p95: percentileMs(latencies, 0.95), p99: percentileMs(latencies, 0.99) };
}
