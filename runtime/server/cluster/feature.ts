import { join, sep } from "node:path";
import type { clusterMethods } from "../../contracts/cluster/methods";
import type { Feature, HandlersOf } from "../feature";
import { removeOld, WEEK_MS } from "../janitor";
import type { Services } from "../services";
import type { Clusters } from "./clusters";
import { examine } from "./doctor";
import { PipelineShares } from "./pipeline-shares";
import { programsFolderName } from "./programs";

/** This machine and the clusters as places to run in. `hasJobsOn` says whether a cluster has unfinished jobs. */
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
        // A folder of the user's choice may serve other workspaces too.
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
