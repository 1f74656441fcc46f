import type { ApplicationInfo, DeploymentSummary } from "../../contracts/deployments/status";

export interface Page {
  readonly contentType: string;
  readonly text: string;
}

/** Every deployment's metrics as they are now, in the format that Prometheus scrapes. */
export async function metricsPage(applications: readonly ApplicationInfo[]): Promise<Page> {
  const { Counter, Gauge, Registry } = await import("prom-client");
  const registry = new Registry();
  const deployments = applications.flatMap(({ name, deployments: all }) =>
    all.map((deployment) => ({ application: name, deployment })),
  );

  /** `read` gives one value, or one for each value of the further label `by`. */
  function add(
    name: string,
    help: string,
    read: (deployment: DeploymentSummary) => number | Record<string, number | null>,
    by = "",
  ): void {
    const Metric = name.endsWith("_total") ? Counter : Gauge;
    const metric = new Metric({
      name: `troupe_${name}`,
      help,
      labelNames: ["application", "deployment", ...(by ? [by] : [])],
      registers: [registry],
    });
    for (const { application, deployment } of deployments) {
      const values = read(deployment);
      const labels = { application, deployment: deployment.name };
      if (typeof values === "number") metric.inc(labels, values);
      else {
        for (const [key, value] of Object.entries(values)) {
          if (value !== null) metric.inc({ ...labels, [by]: key }, value);
        }
      }
    }
  }

  const seconds = (ms: number | null): number | null => ms && ms / 1000;
  add("requests_total", "Requests that have ended.", ({ metrics }) => metrics.requests);
  add(
    "request_errors_total",
    "Requests that threw, were refused, or got a 5xx status.",
    ({ metrics }) => metrics.errors,
  );
  add("requests_ongoing", "Requests in progress in replicas.", ({ metrics }) => metrics.ongoing);
  add("requests_queued", "Requests that wait for a replica.", ({ metrics }) => metrics.queued);
  add(
    "request_latency_seconds",
    "Time in a replica, over the latest minute or two of traffic.",
    ({ metrics: { latencyMs } }) => ({
      "0.5": seconds(latencyMs.p50),
      "0.95": seconds(latencyMs.p95),
      "0.99": seconds(latencyMs.p99),
    }),
    "quantile",
  );
  add("batches_total", "Batches that have run, by their size.", ({ metrics }) => metrics.batchSizes, "size");
  add(
    "replicas_running",
    "Replicas that are running.",
    ({ replicas }) => replicas.filter(({ state }) => state === "RUNNING").length,
  );
  add("replicas_target", "Replicas that are wanted.", ({ targetReplicas }) => targetReplicas);
  return { contentType: registry.contentType, text: await registry.metrics() };
}
