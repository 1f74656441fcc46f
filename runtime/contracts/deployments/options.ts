import * as z from "zod";
import { deploymentNameProblem, routeProblem } from "../names";
import { atLeast, environment, limit, placement, positive, seconds, textWithout } from "../options/common";
import type { AutoscalingOptions, DeploymentOptions } from "../options/types";

export const autoscalingOptions = z.strictObject({
  minReplicas: atLeast(0).optional().describe("Default: 1. With 0 it stops when idle, and starts on the next request."),
  maxReplicas: atLeast(1).optional().describe("Default: 1."),
  initialReplicas: atLeast(0).optional().describe("Default: minReplicas."),
  targetOngoingRequests: positive
    .optional()
    .describe("Requests to aim for in each replica. Default: 2, or maxBatchSize."),
  upscalingFactor: positive.optional(),
  downscalingFactor: positive.optional(),
  upscaleDelayS: seconds.optional().describe("Default: 30."),
  downscaleDelayS: seconds.optional().describe("Default: 600."),
  downscaleToZeroDelayS: seconds.optional().describe("Default: downscaleDelayS."),
  metricsIntervalS: positive.optional().describe("Default: 10."),
  lookBackPeriodS: positive.optional().describe("Default: 30."),
}) satisfies z.ZodType<AutoscalingOptions>;

/** The rules that tie `numReplicas` and `autoscaling` together. */
export const oneWayToScale = z.superRefine(({ numReplicas, autoscaling }: DeploymentOptions, context) => {
  if (!autoscaling) return;
  const {
    minReplicas = 1,
    maxReplicas = numReplicas === "auto" ? 100 : 1,
    initialReplicas = minReplicas,
  } = autoscaling;
  const refuse = (message: string): void => context.addIssue({ code: "custom", path: ["autoscaling"], message });
  if (typeof numReplicas === "number") refuse('must not be set together with a number in "numReplicas"');
  else if (minReplicas > initialReplicas || initialReplicas > maxReplicas) {
    refuse(
      `must have minReplicas ≤ initialReplicas ≤ maxReplicas, but has ${minReplicas}, ${initialReplicas} and ${maxReplicas}`,
    );
  }
});

export const deploymentName = textWithout(deploymentNameProblem);
export const route = textWithout(routeProblem);
export const replicaCount = atLeast(1).max(1000);

/** What a deployment's entry in `troupe.json` has in common with the options of a call. */
export const deploymentFields = {
  ...environment,
  ...placement,
  numReplicas: z
    .union([replicaCount, z.literal("auto")], { error: 'must be a whole number from 1 to 1000, or "auto"' })
    .optional()
    .describe('Replicas to keep running; "auto" scales from 1 to 100. Default: 1.'),
  autoscaling: autoscalingOptions.optional().describe("Scales with the load, instead of numReplicas."),
  userConfig: (z.json() as z.ZodType).optional().describe("Given to reconfigure(), at start and when it changes."),
  version: z.string().min(1).optional().describe("The code version. Default: the bundle's hash."),
  maxConcurrentQueries: atLeast(1).optional().describe("Requests that one replica handles at once. Default: 100."),
  maxQueuedRequests: limit
    .optional()
    .describe("Requests that may wait in one caller; -1 for no limit. Default: 10000."),
  healthCheckPeriodS: positive.optional().describe("Default: 10."),
  healthCheckTimeoutS: positive.optional().describe("Default: 30."),
  gracefulShutdownTimeoutS: seconds.optional().describe("Time for a stopping replica to finish. Default: 20."),
  maxConstructorRetryCount: atLeast(1).optional().describe("Failed starts before giving up. Default: 20."),
};

export const deploymentOptions = z
  .strictObject({
    name: deploymentName.optional(),
    application: deploymentName.optional(),
    route: route.optional(),
    ...deploymentFields,
  })
  .check(oneWayToScale) satisfies z.ZodType<DeploymentOptions>;
