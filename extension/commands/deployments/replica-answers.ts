import type { DeploymentDefinition } from "../../../runtime/contracts/deployments/definition";
import { autoscalingOptions } from "../../../runtime/contracts/deployments/options";
import { MAX_REPLICAS } from "../../../runtime/contracts/limits";
import type { AutoscalingOptions, DeploymentOptions } from "../../../runtime/contracts/options/types";
import { parseWholeNumber, wholeNumberAdvice } from "../prompts/whole-number";

// What the answers to "How many replicas to run" mean.

export const REPLICAS_ADVICE = `${wholeNumberAdvice(MAX_REPLICAS)}, or "auto".`;

/** Nothing for text that is neither "auto" nor a possible number of replicas. */
export function parseReplicas(text: string): DeploymentOptions["numReplicas"] {
  return text.trim().toLowerCase() === "auto" ? "auto" : parseWholeNumber(text, MAX_REPLICAS);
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
