import { count } from "../base/words";
import type { DeploymentMetrics, DeploymentStatus, DeploymentSummary } from "../contracts/deployments/status";
import { applicable } from "./notes";

/** How far a deployment's replicas are from what is wanted. */
export interface ReplicaCounts {
  readonly status: DeploymentStatus;
  readonly wanted: number;
  /** The replicas that take requests, of whatever version. */
  readonly serving: number;
  /** Those of the serving replicas that run as the latest deploy asked. */
  readonly updated: number;
  readonly stopping: number;
}

/** A deployment's replicas in a few words, such as "3 replicas", "3 serving, 1 of 3 updated" or "0 of 2 serving". */
export function replicaNotes(deployment: DeploymentSummary): string {
  const counts = countReplicas(deployment);
  const { wanted, serving } = counts;
  const change = changeUnderWay(counts);
  const steady = serving === wanted ? count(wanted, "replica") : `${serving} of ${wanted} serving`;
  const notes = change ? `${serving} serving, ${change}` : steady;
  return deployment.isAutoscaled ? `${notes}, autoscaled` : notes;
}

/** The sentence that opens the message of a deployment that is not healthy. An update must not read as an outage. */
export function describeReplicas(counts: ReplicaCounts): string {
  const { wanted, serving, stopping } = counts;
  const change = changeUnderWay(counts);
  const progress = change
    ? `${count(serving, "replica")} serving, ${change}`
    : `${serving} of ${count(wanted, "replica")} running`;
  return stopping > 0 ? `${progress}, ${stopping} stopping.` : `${progress}.`;
}

/** A deployment's traffic in a few words each; nothing before its first request. */
export function trafficNotes(metrics: DeploymentMetrics): string[] {
  const { requests, errors, ongoing, connections = 0, queued, latencyMs, batchSizes } = metrics;
  const sizes = Object.entries(batchSizes);
  const batches = sizes.reduce((sum, [, amount]) => sum + amount, 0);
  const items = sizes.reduce((sum, [size, amount]) => sum + Number(size) * amount, 0);
  return applicable([
    requests > 0 && count(requests, "request"),
    errors > 0 && count(errors, "error"),
    connections > 0 && count(connections, "open connection"),
    latencyMs.p50 !== null && `p50 ${latencyMs.p50} ms, p99 ${String(latencyMs.p99)} ms`,
    ongoing > 0 && `${ongoing} running`,
    queued > 0 && `${queued} queued`,
    batches > 0 && `batches of ${(items / batches).toFixed(1)}`,
  ]);
}

function countReplicas(deployment: DeploymentSummary): ReplicaCounts {
  const { status, version, replicas, targetReplicas, updatedReplicas } = deployment;
  const serving = replicas.filter(({ state }) => state === "RUNNING" || state === "UPDATING");
  const onLatestCode = serving.filter((replica) => replica.state === "RUNNING" && replica.version === version);
  return {
    status,
    wanted: targetReplicas,
    serving: serving.length,
    updated: updatedReplicas ?? onLatestCode.length,
    stopping: replicas.filter(({ state }) => state === "STOPPING").length,
  };
}

/** Nothing for a first start or a crash, where replicas really are missing. */
function changeUnderWay({ status, wanted, serving, updated }: ReplicaCounts): string | undefined {
  if (updated < serving) return `${updated} of ${wanted} updated`;
  if (status === "UPSCALING") return `scaling up to ${wanted}`;
  if (status === "DOWNSCALING") return `scaling down to ${wanted}`;
  return undefined;
}
