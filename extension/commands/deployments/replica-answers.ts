import { formatNumber } from "../../../runtime/base/words";
import type { DeploymentDefinition } from "../../../runtime/contracts/deployments/definition";
import { autoscalingOptions } from "../../../runtime/contracts/deployments/options";
import { MAX_REPLICAS } from "../../../runtime/contracts/limits";
import type { AutoscalingOptions, DeploymentOptions } from "../../../runtime/contracts/options/types";

// What the answers to "How many replicas to run" mean.

export const COUNT_ADVICE = `Give a whole number from 1 to ${formatNumber(MAX_REPLICAS)}`;

/** Nothing for text that is not a possible number of replicas. */
export function parseCount(text: string): number | undefined {
  const amount = Number(text);
  return /^\s*\d+\s*$/.test(text) && amount >= 1 && amount <= MAX_REPLICAS ? amount : undefined;
}

/** Like `parseCount`, but it also takes "auto". */
export function parseReplicas(text: string): DeploymentOptions["numReplicas"] {
  return text.trim().toLowerCase() === "auto" ? "auto" : parseCount(text);
}

/** As in "from 1 to 5". */
export function describeBounds(autoscaling: AutoscalingOptions): string {
  const { minReplicas, maxReplicas } = autoscalingOptions.withDefaults(autoscaling);
  return `from ${minReplicas} to ${maxReplicas}`;
}

/**
 * The options that an answer changes. An answer that is empty, or says what is so already, changes none. But the old
 * scaling may come from the old class's `static options`, so another class has to be given it.
 */
export function scalingEdits(
  answer: DeploymentOptions["numReplicas"],
  { scaling }: Pick<DeploymentDefinition, "scaling">,
  isAnotherClass: boolean,
): DeploymentOptions {
  const isFixed = typeof scaling === "number";
  const isUnchanged = answer === undefined || answer === (isFixed ? scaling : "auto");
  if (!isUnchanged) return { numReplicas: answer };
  if (!isAnotherClass) return {};
  return isFixed ? { numReplicas: scaling } : { autoscaling: scaling };
}
