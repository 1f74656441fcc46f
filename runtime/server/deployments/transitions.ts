import type {
  ApplicationStatus,
  DeploymentStatus,
  DeploymentSummary,
  StatusTrigger,
} from "../../contracts/deployments/status";

export type DeploymentEvent =
  | "settled"
  | "reconfigured"
  | "scaledUp"
  | "scaledDown"
  | "autoscaledUp"
  | "autoscaledDown"
  | "replicaUnhealthy"
  | "startsExhausted"
  | "deleted"
  | "controllerFault";

export interface StatusState {
  readonly status: DeploymentStatus;
  readonly statusTrigger: StatusTrigger;
}

const SETTLED_TRIGGERS: Partial<Record<DeploymentStatus, StatusTrigger>> = {
  UPDATING: "CONFIG_UPDATE_COMPLETED",
  UPSCALING: "UPSCALE_COMPLETED",
  DOWNSCALING: "DOWNSCALE_COMPLETED",
};

/** The status that follows an event. It is `from` itself where the event changes nothing. */
export function nextStatus(from: StatusState, event: DeploymentEvent): StatusState {
  const to = (status: DeploymentStatus, statusTrigger: StatusTrigger): StatusState => ({ status, statusTrigger });
  const { status } = from;
  const isScaling = status === "UPSCALING" || status === "DOWNSCALING";
  const scaling = event.endsWith("Up") ? "UPSCALING" : "DOWNSCALING";
  const failure = status === "UPDATING" || status === "DEPLOY_FAILED" ? "DEPLOY_FAILED" : "UNHEALTHY";
  switch (event) {
    case "settled":
      return status === "HEALTHY" ? from : to("HEALTHY", SETTLED_TRIGGERS[status] ?? "UNSPECIFIED");
    case "reconfigured":
      return to("UPDATING", "CONFIG_UPDATE_STARTED");
    case "scaledUp":
    case "scaledDown":
      return status === "HEALTHY" || isScaling ? to(scaling, "CONFIG_UPDATE_STARTED") : from;
    case "autoscaledUp":
    case "autoscaledDown": {
      const applies = isScaling ? from.statusTrigger === "AUTOSCALING" : status === "UPDATING" || status === "HEALTHY";
      return applies ? to(scaling, "AUTOSCALING") : from;
    }
    case "replicaUnhealthy":
      return to(failure, "HEALTH_CHECK_FAILED");
    case "startsExhausted":
      return status === "HEALTHY" ? from : to(failure, "REPLICA_STARTUP_FAILED");
    case "deleted":
      return to("UPDATING", "DELETING");
    case "controllerFault":
      return to("UNHEALTHY", "INTERNAL_ERROR");
  }
}

/** An application's status, from those of its deployments. The message names the ones at fault. */
export function applicationStatus(deployments: readonly DeploymentSummary[]): {
  status: ApplicationStatus;
  message: string;
} {
  const rules: [ApplicationStatus, string, (deployment: StatusState) => boolean][] = [
    ["DEPLOY_FAILED", "failed", ({ status }) => status === "DEPLOY_FAILED"],
    ["UNHEALTHY", "is unhealthy", ({ status }) => status === "UNHEALTHY"],
    [
      "DEPLOYING",
      "is updating",
      ({ status, statusTrigger }) => status !== "HEALTHY" && statusTrigger !== "AUTOSCALING",
    ],
  ];
  for (const [status, verb, applies] of rules) {
    const atFault = deployments.filter(applies);
    if (atFault.length > 0) {
      return {
        status,
        message: atFault.map(({ name, message }) => `Deployment "${name}" ${verb}. ${message}`).join("\n"),
      };
    }
  }
  return { status: "RUNNING", message: "" };
}
