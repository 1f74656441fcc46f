import { count } from "../base/words";
import type { DeploymentMetrics } from "../contracts/deployments/status";
import { applicable } from "./notes";

/** A deployment's traffic in a few words each; nothing before its first request. */
export function trafficNotes(metrics: DeploymentMetrics): string[] {
  const { requests, errors, ongoing, queued, latencyMs, batchSizes } = metrics;
  const sizes = Object.entries(batchSizes);
  const batches = sizes.reduce((sum, [, amount]) => sum + amount, 0);
  const items = sizes.reduce((sum, [size, amount]) => sum + Number(size) * amount, 0);
  return applicable([
    requests > 0 && count(requests, "request"),
    errors > 0 && count(errors, "error"),
    latencyMs.p50 !== null && `p50 ${latencyMs.p50} ms, p99 ${String(latencyMs.p99)} ms`,
    ongoing > 0 && `${ongoing} running`,
    queued > 0 && `${queued} queued`,
    batches > 0 && `batches of ${(items / batches).toFixed(1)}`,
  ]);
}
