import type {
  ApplicationInfo,
  ApplicationStatus,
  DeploymentStatus,
  DeploymentSummary,
  StatusTrigger,
} from "../../contracts/deployments/status";
import { explain, joinExplanations } from "../../contracts/errors/explanation";

/** What can happen to a deployment, as far as its status is concerned. */
export type DeploymentEvent =
  /** The wanted number of the target's replicas run, and no other replica is left. */
  | "settled"
  | "reconfigured"
  /** The options call for another number of replicas. */
  | "scaledUp"
  | "scaledDown"
  /** The load calls for another number of replicas. */
  | "autoscaledUp"
  | "autoscaledDown"
  | "replicaUnhealthy"
  /** Too many starts of the target have failed, and none of its replicas runs; or a start is stuck. */
  | "startsExhausted"
  | "deleted"
  /** Troupe's own code has thrown. */
  | "controllerFault";

export interface StatusState {
  readonly status: DeploymentStatus;
  readonly statusTrigger: StatusTrigger;
}

/** The trigger with which a deployment becomes healthy, by the status that it had before. */
const SETTLED_TRIGGERS: Partial<Record<DeploymentStatus, StatusTrigger>> = {
  UPDATING: "CONFIG_UPDATE_COMPLETED",
  UPSCALING: "UPSCALE_COMPLETED",
  DOWNSCALING: "DOWNSCALE_COMPLETED",
};

/** The status that follows an event. The result is `from` itself where the event changes nothing. */
export function nextStatus(from: StatusState, event: DeploymentEvent): StatusState {
  const to = (status: DeploymentStatus, statusTrigger: StatusTrigger): StatusState => ({ status, statusTrigger });
  const { status } = from;
  const isScaling = status === "UPSCALING" || status === "DOWNSCALING";
  const scaling = event === "scaledUp" || event === "autoscaledUp" ? "UPSCALING" : "DOWNSCALING";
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
      // Scaling that the options called for keeps its trigger until it is complete.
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

type ApplicationState = Pick<ApplicationInfo, "status" | "message" | "summary">;

/** The first rule that applies to any deployment gives the application its status. */
const APPLICATION_RULES: { status: ApplicationStatus; verb: string; appliesTo: (state: StatusState) => boolean }[] = [
  { status: "DEPLOY_FAILED", verb: "failed", appliesTo: ({ status }) => status === "DEPLOY_FAILED" },
  { status: "UNHEALTHY", verb: "is unhealthy", appliesTo: ({ status }) => status === "UNHEALTHY" },
  {
    status: "DEPLOYING",
    verb: "is updating",
    appliesTo: ({ status, statusTrigger }) => status !== "HEALTHY" && statusTrigger !== "AUTOSCALING",
  },
];

/** An application's status, from those of its deployments. The message names the deployments that are at fault. */
export function applicationStatus(deployments: readonly DeploymentSummary[]): ApplicationState {
  for (const { status, verb, appliesTo } of APPLICATION_RULES) {
    const atFault = deployments.filter(appliesTo);
    const lines = atFault.map((deployment) => explain(`Deployment "${deployment.name}" ${verb}. `, deployment));
    if (lines.length > 0) return { status, ...joinExplanations(lines, "\n") };
  }
  return { status: "RUNNING", message: "" };
}

/** The status of an application that is being deleted. Its ingress is the first of `deployments`, until that has gone. */
export function deletingStatus([first]: readonly DeploymentSummary[]): ApplicationState {
  return { status: "DELETING", message: first?.message || "It is finishing its requests.", summary: first?.summary };
}
