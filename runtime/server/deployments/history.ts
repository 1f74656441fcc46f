import { deploymentOptions } from "../../contracts/deployments/options";
import { sameJson } from "../../contracts/values/json";
import { revisionWithValues } from "../store/placeholder-values";
import type { ApplicationVersion, DeploymentRecord, Revision } from "../store/records";
import { takingPlaceholders, unresolvedOf } from "../unresolved";
import { differenceBetween } from "./revision";

// An application's history lists the versions that have run in full and were then replaced, the oldest first.
//
// A rollback adds nothing to the history, so repeated rollbacks walk back. It takes its version out of the history only
// once that version runs again, so a rollback that has failed can be tried again.

export const MAX_HISTORY = 10;

/** Why an application gets a new plan. Only a deploy is a step that a rollback can undo. */
export type PlanCause = "deploy" | "scale" | "rollback";

export interface Timeline {
  readonly history: readonly ApplicationVersion[];
  readonly present: ApplicationVersion;
  /** Whether the present version has run in full. */
  readonly hasRun: boolean;
}

/** The versions that rollbacks can return to. The next rollback takes the last. */
export function earlierVersions({ history, present, hasRun }: Timeline): ApplicationVersion[] {
  const latest = history.at(-1);
  return hasRun && latest && isSameVersion(latest, present) ? history.slice(0, -1) : [...history];
}

/** The history to store together with the version `next`. */
export function historyBefore(next: ApplicationVersion, cause: PlanCause, timeline: Timeline): ApplicationVersion[] {
  const { present, hasRun } = timeline;
  const earlier = earlierVersions(timeline);
  const isStep = cause === "deploy" && hasRun && !isSameVersion(present, next);
  return isStep ? [...earlier, present].slice(-MAX_HISTORY) : earlier;
}

/** Whether the target has run in full, with however many replicas. */
export function isProven({ target, lastGood }: DeploymentRecord): boolean {
  return lastGood !== undefined && isSameRevision(unscaled(lastGood), unscaled(target));
}

export function isSameVersion(a: ApplicationVersion, b: ApplicationVersion): boolean {
  if (!sameJson(a.endpoint, b.endpoint) || a.deployments.length !== b.deployments.length) return false;
  return a.deployments.every(({ name, target }) => {
    const other = b.deployments.find((deployment) => deployment.name === name);
    return other !== undefined && isSameRevision(target, other.target);
  });
}

/**
 * The history with the placeholders that the deployments' good versions have, in place of the text that those have replaced.
 * So a secret that has moved into a variable leaves the records, and a rollback does not bring back one that was revoked.
 */
export function withLaterPlaceholders(
  history: readonly ApplicationVersion[],
  present: readonly DeploymentRecord[],
): ApplicationVersion[] {
  const versions = history.map(({ endpoint, deployments }) => ({
    endpoint,
    deployments: deployments.map(({ name, target }) => {
      const later = present.find((deployment) => deployment.name === name)?.lastGood;
      const earlier = { ...target, args: target.replicaConfig.args };
      const unresolved = later && takingPlaceholders(deploymentOptions, earlier, later);
      return { name, target: unresolved ? revisionWithValues({ ...target, unresolved }) : target };
    }),
  }));
  // Two versions may have differed only in that text.
  return versions.filter((version, index) => {
    const next = versions[index + 1];
    return !next || !isSameVersion(version, next);
  });
}

/** A rollback restores neither `.env` nor what `files` names, so a change of those alone makes no other version. */
function isSameRevision(a: Revision, b: Revision): boolean {
  const restorable = (revision: Revision): Revision => ({
    ...revision,
    replicaConfig: { ...revision.replicaConfig, envFileSavedMs: undefined },
    files: undefined,
  });
  return differenceBetween(restorable(a), restorable(b)) === "none";
}

function unscaled(revision: Revision): Revision {
  const oneReplica = { numReplicas: 1, autoscaling: undefined };
  const unresolved = unresolvedOf({ ...revision.unresolved, ...oneReplica });
  return { ...revision, deploymentConfig: { ...revision.deploymentConfig, ...oneReplica }, unresolved };
}
