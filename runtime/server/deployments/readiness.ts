import type { Application } from "./application";
import type { Deployment } from "./deployment";
import { fallbackOf } from "./revision";

/** Why one of the applications cannot answer a request now, if any cannot. */
export function whyAnyCannotServe(applications: readonly Application[]): string | undefined {
  // A renamed application serves the route until its successor runs.
  const isStoodInFor = ({ plan }: Application): boolean =>
    applications.some((other) => other.successor === plan.name && canServe(other.ingress));
  const unable = applications.find((each) => !each.isDeleting && !canServe(each.ingress) && !isStoodInFor(each));
  return unable && `Application "${unable.plan.name}" has no replica that can serve.`;
}

/** Whether a version that the file declares has replaced another, and may still turn out to crash just after its start. */
export function isOnTrial(deployment: Deployment): boolean {
  const { record, outcome, replicas } = deployment;
  const isScaledToZero = outcome === "running" && replicas.length === 0;
  const isDeclared = record.target.isDeclared === true && !deployment.isRemoved;
  return isDeclared && fallbackOf(record) !== undefined && outcome !== "failed" && !isScaledToZero;
}

function canServe(deployment: Deployment | undefined): boolean {
  if (!deployment) return false;
  if (deployment.replicas.some(({ isServing, impairment }) => isServing && impairment?.kind !== "UNRESPONSIVE")) {
    return true;
  }
  // A request wakes a deployment from zero, so a balancer has to go on sending it requests.
  const isAsleep =
    deployment.settings.autoscaling?.minReplicas === 0 && !deployment.replicas.some((each) => each.isServing);
  return isAsleep && deployment.outcome !== "failed";
}
