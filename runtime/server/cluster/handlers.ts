import type { Method } from "../../contracts/control";
import type { Handlers } from "../control/session";
import type { Clusters } from "./clusters";
import { examine } from "./doctor";
import { PipelineShares } from "./pipeline-shares";

/** What the control requests about clusters and the coordinator do. */
export function clusterHandlers(clusters: Clusters): Pick<Handlers, Extract<Method, `cluster.${string}`>> {
  const shares = new PipelineShares(clusters);
  return {
    "cluster.request": ({ cluster, reason, ...request }) => {
      const nodePool = clusters.nodePoolOf(cluster);
      // A requester has one request, wherever its last one was.
      for (const other of clusters.nodePools()) {
        if (other !== nodePool) other.coordinator.cancelRequest(request.requesterId);
      }
      if (request.resources.length > 0) nodePool.reason = reason || `"${request.requesterId}" asked for it`;
      nodePool.coordinator.requestResources(request);
    },
    "cluster.cancel": ({ id }) => clusters.nodePools().forEach(({ coordinator }) => coordinator.cancelRequest(id)),
    "cluster.get": ({ id }) => clusters.nodePools().flatMap(({ coordinator }) => coordinator.getAllocatedResources(id)),
    "cluster.requestTasks": ({ cluster, id, bundles, reason }) => {
      const nodePool = clusters.nodePoolOf(cluster);
      nodePool.reason = reason || nodePool.reason;
      nodePool.tasks.set(id, bundles);
      nodePool.changes.notify();
    },
    "cluster.admit": ({ cluster, stages }) => clusters.admitStages(cluster, stages),
    "cluster.watch": (request, session) => shares.watch(request, session),
    "cluster.leave": ({ id }) => shares.leave(id),
    "cluster.list": () => clusters.refresh().then(() => clusters.status()),
    "cluster.setTokens": ({ tokens }) => clusters.learnTokens(tokens),
    "cluster.examine": async (_, { signal }) =>
      (await Promise.all(clusters.all().map((cluster) => examine(cluster, signal)))).flat(),
  };
}
