import type { ApplicationDefinition, DeploymentDefinition } from "../../contracts/deployments/definition";
import { deploymentOptions } from "../../contracts/deployments/options";
import type { DeploymentOptions } from "../../contracts/options/types";
import { formatTarget } from "../../contracts/target";
import { sameJson } from "../../contracts/values/json";
import { encodeArguments } from "../../contracts/values/encode-arguments";
import { revisionWithPlaceholders } from "../store/placeholder-values";
import type { Revision } from "../store/records";
import type { ApplicationPlan } from "./application";

// What a deployment was given: reading it, editing it, and what a deploy that replaces all of it loses.

export function definitionOf({ name, route, ingress, deployments }: ApplicationPlan): ApplicationDefinition {
  const all = [...deployments].map(([deployment, revision]) => deploymentDefinitionOf(deployment, revision));
  all.sort((a, b) => Number(b.name === ingress) - Number(a.name === ingress));
  return { name, route, deployments: all as [DeploymentDefinition] };
}

/** The options with `edits` laid over them, and without those that are `cleared`. */
export function editedOptions(
  given: DeploymentOptions,
  edits: DeploymentOptions,
  cleared: readonly string[],
): DeploymentOptions {
  const kept: DeploymentOptions = Object.fromEntries(Object.entries(given).filter(([key]) => !cleared.includes(key)));
  return { ...withoutOtherScaling(kept, edits), ...edits };
}

/** A fixed number and autoscaling exclude each other, so the way that `chosen` names takes the other out of `options`. */
export function withoutOtherScaling(options: DeploymentOptions, chosen: DeploymentOptions): DeploymentOptions {
  const rest = { ...options };
  if (typeof chosen.numReplicas === "number") delete rest.autoscaling;
  else if (chosen.autoscaling && rest.numReplicas !== "auto") delete rest.numReplicas;
  return rest;
}

/**
 * The names of what `before` was given and `after` is not, where that makes a difference. `options` are those of `after`
 * together with its class's.
 */
export function droppedOptions(before: Revision, after: Revision, options: DeploymentOptions): string[] {
  const inForce: Record<string, unknown> = { ...deploymentOptions.withDefaults(options) };
  const dropped = Object.entries(before.given)
    .filter(([key, value]) => value !== undefined && !(key in after.given) && !sameJson(value, inForce[key]))
    .map(([key]) => key)
    .filter((key) => !ENDPOINT_KEYS.includes(key));
  return hasArguments(before) && !hasArguments(after) ? ["args", ...dropped] : dropped;
}

/** These options take effect in the application's plan, and not in the revision that was given them. */
const ENDPOINT_KEYS = ["name", "application", "route"];

function hasArguments({ replicaConfig }: Revision): boolean {
  return replicaConfig.args !== encodeArguments([]);
}

function deploymentDefinitionOf(name: string, revision: Revision): DeploymentDefinition {
  const { replicaConfig, deploymentConfig, given } = revisionWithPlaceholders(revision);
  const scaling = deploymentConfig.autoscaling ?? deploymentConfig.numReplicas;
  return { name, target: formatTarget(replicaConfig.code), args: replicaConfig.args, given, scaling };
}
