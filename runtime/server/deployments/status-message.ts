import { count } from "../../base/words";
import type { DeploymentStatus, DeploymentSummary } from "../../contracts/deployments/status";
import type { Explanation } from "../../contracts/errors/errors";
import { explain, joinExplanations } from "../../contracts/errors/explanation";
import { describeReplicas } from "../../views/deployments";
import type { Replica } from "./replica";
import type { Rollout } from "./rollout";

export interface StatusFacts {
  readonly status: DeploymentStatus;
  readonly sinceMs: number;
  readonly isRemoved: boolean;
  readonly replicas: readonly Replica[];
  readonly wantedReplicas: number;
  readonly runningTargets: number;
  readonly rollout: Rollout;
  readonly crashLoop: Explanation | undefined;
  /** What a deadline has last cut short since the latest deploy. */
  readonly cutShort: string | undefined;
}

export type StatusExplanation = Pick<DeploymentSummary, "message" | "summary" | "waitReason">;

/** Says why a deployment is not healthy, and since when. For a healthy deployment, it gives the replicas' warnings. */
export function statusMessage(facts: StatusFacts): StatusExplanation {
  const { status, replicas, rollout, crashLoop, cutShort } = facts;
  const warnings = [...distinctWarnings(replicas), cutShort];
  if (status === "HEALTHY") return joinExplanations(warnings, " ");

  // The Swedish locale writes the local time as 2030-01-31 23:59:59.
  const since = `Since ${new Date(facts.sinceMs).toLocaleString("sv-SE")}.`;
  const stopping = replicas.filter(({ state }) => state === "STOPPING").length;
  if (facts.isRemoved) return { message: `It is being deleted, with ${count(stopping, "replica")} left. ${since}` };

  const serving = replicas.filter(({ isServing }) => isServing).length;
  if (rollout.failure && rollout.hasGivenUp) {
    const tries = count(rollout.failedStarts, "try", "tries");
    const fallback = serving > 0 ? " The previous version goes on serving." : "";
    return explain(rollout.failure, `\nGave up after ${tries}; deploy again to retry.${fallback} ${since}`);
  }

  const { wantedReplicas: wanted, runningTargets: updated } = facts;
  const progress = describeReplicas({ status, wanted, serving, updated, stopping });
  const sentences = joinExplanations([progress, ...warnings, rollout.failure, crashLoop], " ");
  const waiting = replicas.find(({ state, actor }) => state === "STARTING" && actor.waitReason);
  return { ...explain(sentences, `\n${since}`), waitReason: waiting?.actor.waitReason?.reason };
}

/** A replica's impairment takes the place of its warning, which would only say the same more mildly. */
function distinctWarnings(replicas: readonly Replica[]): Explanation[] {
  const warnings = replicas.flatMap(({ impairment, warning }) => {
    if (!impairment) return warning ?? [];
    return { message: impairment.message.charAt(0).toUpperCase() + impairment.message.slice(1) };
  });
  const byMessage = new Map(warnings.map((warning) => [warning.message, warning]));
  return [...byMessage.values()];
}
