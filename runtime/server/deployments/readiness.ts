import type { Application } from "./application";
import type { Deployment } from "./deployment";

/** Why one of the applications cannot answer a request now, if any cannot. */
export function whyAnyCannotServe(applications: readonly Application[]): string | undefined {
  // A renamed application serves the route until its successor runs.
  const isServedByFormerName = ({ plan }: Application): boolean =>
    applications.some((other) => other.successor === plan.name && canServe(other.ingress));
  const unable = applications.find(
    (each) => !each.isDeleting && !canServe(each.ingress) && !isServedByFormerName(each),
  );
  return unable && `Application "${unable.plan.name}" has no replica that can serve.`;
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
