import type { ApplicationStatus, DeploymentStatus, DeploymentSummary } from "../../protocol/status";

export type DeploymentEvent =
  "settled" | "reconfigured" | "scaledUp" | "scaledDown" | "replicaUnhealthy" | "startsExhausted";

/** The status that follows an event. */
export function nextStatus(from: DeploymentStatus, event: DeploymentEvent): DeploymentStatus {
  const isScaling = from === "UPSCALING" || from === "DOWNSCALING";
  switch (event) {
    case "settled":
      return "HEALTHY";
    case "reconfigured":
      return "UPDATING";
    case "scaledUp":
    case "scaledDown":
      if (from !== "HEALTHY" && !isScaling) return from;
      return event === "scaledUp" ? "UPSCALING" : "DOWNSCALING";
    case "replicaUnhealthy":
      return from === "UPDATING" || from === "DEPLOY_FAILED" ? "DEPLOY_FAILED" : "UNHEALTHY";
    case "startsExhausted":
      if (from === "UPDATING") return "DEPLOY_FAILED";
      return isScaling ? "UNHEALTHY" : from;
  }
}

/** An application's status, from those of its deployments. The message names the ones at fault. */
export function applicationStatus(deployments: readonly DeploymentSummary[]): {
  status: ApplicationStatus;
  message: string;
} {
  const rules: [ApplicationStatus, string, DeploymentStatus[]][] = [
    ["DEPLOY_FAILED", "failed", ["DEPLOY_FAILED"]],
    ["UNHEALTHY", "is unhealthy", ["UNHEALTHY"]],
    ["DEPLOYING", "is updating", ["UPDATING", "UPSCALING", "DOWNSCALING"]],
  ];
  for (const [status, verb, causes] of rules) {
    const atFault = deployments.filter((deployment) => causes.includes(deployment.status));
    if (atFault.length === 0) continue;
    return {
      status,
      message: atFault.map(({ name, message }) => `Deployment "${name}" ${verb}. ${message}`).join("\n"),
    };
  }
  return { status: "RUNNING", message: "" };
}
