import type { Explanation } from "../../contracts/errors/errors";
import { explain, explainedError } from "../../contracts/errors/explanation";
import { toWireError } from "../../contracts/errors/wire-error";
import type { RoutingTable, RunningReplicaInfo } from "../../contracts/routing";
import type { Replica } from "./replica";

/** `whyGivenUp` is given if no replica is about to start. If none is left either, requests fail and do not wait. */
export function routingTableOf(
  deploymentName: string,
  replicas: readonly Replica[],
  maxQueuedRequests: number,
  whyGivenUp: Explanation | undefined,
): RoutingTable {
  const reachable = replicas.flatMap((replica) => routeTo(deploymentName, replica) ?? []);
  const unavailable = reachable.length === 0 && whyGivenUp ? noReplica(deploymentName, whyGivenUp) : undefined;
  const limits = reachable.map(({ replicaTag, maxConcurrentQueries }) => [replicaTag, maxConcurrentQueries]);
  return {
    revision: JSON.stringify([limits, maxQueuedRequests, unavailable?.message]),
    replicas: reachable,
    maxQueuedRequests,
    unavailable,
  };
}

function routeTo(deploymentName: string, { actor, name, limit }: Replica): RunningReplicaInfo | undefined {
  if (!actor.location) return undefined;
  return {
    deploymentName,
    replicaTag: name.replicaTag,
    actorHandle: actor.location,
    maxConcurrentQueries: limit,
    isCrossLanguage: false,
  };
}

function noReplica(deploymentName: string, why: Explanation): RoutingTable["unavailable"] {
  const explanation = explain(`Deployment "${deploymentName}" has no replica. `, why);
  return toWireError(explainedError("DEPLOYMENT_UNAVAILABLE", explanation));
}
