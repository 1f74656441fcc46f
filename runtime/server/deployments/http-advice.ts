import type { HttpTraits } from "../../contracts/deployments/metrics";
import type { DeploymentSettings } from "./settings";

/** Why a healthy deployment may not answer HTTP as its author expects. Each text goes on from the application's name. */
export function httpAdviceFor(traits: HttpTraits | undefined, settings: DeploymentSettings): string[] {
  if (!traits) return [];
  const { handler, ownPorts, hasSkippedListen } = traits;
  const mostReplicas = settings.autoscaling ? (settings.autoscaling.maxReplicas ?? 1) : settings.numReplicas;
  const advice: string[] = [];
  if (handler === "none") advice.push("has no fetch method, so it answers only handles, and no HTTP requests.");
  if (handler === "nodeStyleFunction") {
    advice.push(
      "is a function, and so gets a Request and must return a Response. If it is written for (req, res), export createServer(handler) instead.",
    );
  }
  if (handler === "fastifyPlugin") {
    advice.push(
      "is a function, and so gets a Request. If it is a Fastify plugin, deploy a file that exports Fastify().register(plugin).",
    );
  }
  if (handler === "socket.io" && mostReplicas > 1 && !settings.sticky) {
    advice.push(
      "runs socket.io on several replicas. Set sticky, or clients that begin by polling will reach a replica that does not know them.",
    );
  }
  if (hasSkippedListen) {
    advice.push(
      "serves the exported app, although its file has not come to its listen(). If its start-up has failed, the log may say why.",
    );
  }
  if (ownPorts.length > 0) {
    advice.push(
      `has a server that listens by itself, on port ${ownPorts.join(" and ")}, where a second replica or an update cannot start. If that is the server to deploy, export it.`,
    );
  }
  return advice;
}
