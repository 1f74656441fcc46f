import type { ApplicationInfo, DeploymentSummary } from "../../contracts/deployments/status";

export interface MetricsPage {
  readonly contentType: string;
  readonly text: string;
}

interface MetricDefinition {
  /** Without the prefix `troupe_`. A name that ends in `_total` is a counter, and any other is a gauge. */
  readonly name: string;
  readonly help: string;
  /** A label besides `application` and `deployment`. */
  readonly label?: string;
  /** Gives one value or, for a metric with a `label`, a value for each value of that label. `null` is left out. */
  readonly read: (deployment: DeploymentSummary) => number | Record<string, number | null>;
}

const METRICS: readonly MetricDefinition[] = [
  { name: "requests_total", help: "Requests that have ended.", read: ({ metrics }) => metrics.requests },
  {
    name: "request_errors_total",
    help: "Requests that threw, were refused, or got a 5xx status.",
    read: ({ metrics }) => metrics.errors,
  },
  { name: "requests_ongoing", help: "Requests in progress in replicas.", read: ({ metrics }) => metrics.ongoing },
  { name: "requests_queued", help: "Requests that wait for a replica.", read: ({ metrics }) => metrics.queued },
  {
    name: "connections_open",
    help: "WebSockets and long streams that are open in replicas.",
    read: ({ metrics }) => metrics.connections ?? 0,
  },
  {
    name: "request_latency_seconds",
    help: "Time in a replica, over the latest minute or two of traffic.",
    label: "quantile",
    read: ({ metrics: { latencyMs } }) => ({
      "0.5": toSeconds(latencyMs.p50),
      "0.95": toSeconds(latencyMs.p95),
      "0.99": toSeconds(latencyMs.p99),
    }),
  },
  {
    name: "batches_total",
    help: "Batches that have run, by their size.",
    label: "size",
    read: ({ metrics }) => metrics.batchSizes,
  },
  {
    name: "replicas_running",
    help: "Replicas that are running.",
    read: ({ replicas }) => replicas.filter(({ state }) => state === "RUNNING").length,
  },
  { name: "replicas_target", help: "Replicas that are wanted.", read: ({ targetReplicas }) => targetReplicas },
];

/** Every deployment's current metrics, in the format that Prometheus scrapes. */
export async function metricsPage(applications: readonly ApplicationInfo[]): Promise<MetricsPage> {
  const { Counter, Gauge, Registry } = await import("prom-client");
  // The registry is new for each scrape, so every series starts at 0 and `inc` sets its value.
  const registry = new Registry();
  const deployments = applications.flatMap((application) =>
    application.deployments.map((deployment) => ({ application: application.name, deployment })),
  );
  for (const { name, help, label = "", read } of METRICS) {
    const Metric = name.endsWith("_total") ? Counter : Gauge;
    const labelNames = ["application", "deployment", ...(label ? [label] : [])];
    const metric = new Metric({ name: `troupe_${name}`, help, labelNames, registers: [registry] });
    for (const { application, deployment } of deployments) {
      const labels = { application, deployment: deployment.name };
      const reading = read(deployment);
      if (typeof reading === "number") {
        metric.inc(labels, reading);
        continue;
      }
      for (const [labelValue, value] of Object.entries(reading)) {
        if (value !== null) metric.inc({ ...labels, [label]: labelValue }, value);
      }
    }
  }
  return { contentType: registry.contentType, text: await registry.metrics() };
}

function toSeconds(ms: number | null): number | null {
  return ms === null ? null : ms / 1000;
}
