import { AUTOSCALER_VARIABLE } from "../../contracts/cluster/autoscaler-version";
import { troupeError } from "../../contracts/errors/errors";
import type { ClusterAutoscaler, ResourceManager, Topology } from "./autoscaling";
import { LoadAutoscaler } from "./load-autoscaler";
import { StallAutoscaler } from "./stall-autoscaler";

export function createClusterAutoscaler(
  topology: Topology,
  resourceManager: ResourceManager,
  { executionId }: { executionId: string },
): ClusterAutoscaler {
  const version = process.env[AUTOSCALER_VARIABLE] ?? "V1";
  if (version === "V1") return new StallAutoscaler(topology, resourceManager, executionId);
  if (version === "V2") return new LoadAutoscaler(resourceManager, executionId);
  throw troupeError(
    "INVALID_ARGUMENT",
    `${AUTOSCALER_VARIABLE} is "${version}". Set it to V1 or V2, or leave it unset.`,
  );
}
