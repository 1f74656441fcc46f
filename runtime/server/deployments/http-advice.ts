import type { HandlerKind } from "../../contracts/deployments/metrics";
import type { DeploymentSettings } from "./settings";

/** Why a healthy deployment may not answer HTTP as its author expects. The words go on from the application's name. */
export function httpAdviceFor(kind: HandlerKind | undefined, settings: DeploymentSettings): string | undefined {
  if (kind === "none") return "has no fetch method, so it answers only handles, and no HTTP requests.";
  if (kind === "nodeStyleFunction") {
    return "is a function, and so gets a Request and must return a Response. If it is written for (req, res), export createServer(handler) instead.";
  }
  const mostReplicas = settings.autoscaling ? (settings.autoscaling.maxReplicas ?? 1) : settings.numReplicas;
  if (kind === "socket.io" && mostReplicas > 1 && !settings.sticky) {
    return "runs socket.io on several replicas. Set sticky, or clients that begin by polling will reach a replica that does not know them.";
  }
  return undefined;
}
