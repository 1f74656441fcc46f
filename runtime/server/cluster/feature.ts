import { join, sep } from "node:path";
import type { clusterMethods } from "../../contracts/cluster/methods";
import type { Feature, HandlersOf } from "../feature";
import { removeOld, WEEK_MS } from "../janitor";
import type { Services } from "../services";
import type { Clusters } from "./clusters";
import { examine } from "./doctor";
import { PipelineShares } from "./pipeline-shares";
import { programsFolderName } from "./programs";

/** The resources of this machine and of the clusters. `hasJobsOn` says whether a cluster has unfinished jobs. */
export function clusterFeature(
  { clusters, workspace }: Services,
  hasJobsOn: (cluster: string) => boolean,
): Feature<typeof clusterMethods> {
  return {
    handlers: clusterHandlers(clusters),
    status: () => ({ clusters: clusters.status() }),
    async tidy() {
      for (const { engine, allocations } of clusters.all()) {
        const { name, folder } = engine;
        const isBusy = allocations.status().length > 0 || hasJobsOn(name);
        // A shared folder outside the state folder may serve other workspaces too.
        if (isBusy || !folder?.startsWith(workspace.stateFolder + sep)) continue;
        await removeOld(join(folder, "logs"), () => true, WEEK_MS);
        await removeOld(folder, (each) => each.startsWith("programs-") && each !== programsFolderName(), WEEK_MS);
      }
    },
  };
}

function clusterHandlers(clusters: Clusters): HandlersOf<typeof clusterMethods> {
  const shares = new PipelineShares(clusters);
  return {
    "cluster.request": ({ cluster, reason, ...request }) => {
      const nodePool = clusters.nodePoolOf(cluster);
      // A new request replaces the requester's last one, even if that was for another cluster.
      for (const other of clusters.nodePools()) {
        if (other !== nodePool) other.coordinator.cancelRequest(request.requesterId);
      }
      if (request.resources.length > 0) nodePool.lastRequestReason = reason || `"${request.requesterId}" asked for it`;
      nodePool.coordinator.requestResources(request);
    },
    "cluster.cancel": ({ id }) => {
      for (const { coordinator } of clusters.nodePools()) coordinator.cancelRequest(id);
    },
    "cluster.get": ({ id }) => clusters.nodePools().flatMap(({ coordinator }) => coordinator.getAllocatedResources(id)),
    "cluster.requestTasks": ({ cluster, id, bundles: taskNeeds, reason }) => {
      const nodePool = clusters.nodePoolOf(cluster);
      if (reason) nodePool.lastRequestReason = reason;
      nodePool.taskRequests.set(id, taskNeeds);
      nodePool.changes.notify();
    },
    "cluster.admit": ({ cluster, stages }) => clusters.admitStages(cluster, stages),
    "cluster.watch": (request, session) => shares.watch(request, session),
    "cluster.leave": ({ id }) => shares.leave(id),
    "cluster.list": async () => {
      await clusters.refresh();
      return clusters.status();
    },
    "cluster.setTokens": ({ tokens }) => clusters.learnTokens(tokens),
    "cluster.examine": async (_, { signal }) => {
      const checksByCluster = await Promise.all(clusters.all().map((cluster) => examine(cluster, signal)));
      return checksByCluster.flat();
    },
  };
}
