import type { AutoscalingOptions, DeploymentOptions } from "../../contracts/options/types";
import { type CodeRef, formatTarget } from "../../contracts/target";
import { sameJson } from "../../contracts/values/json";
import type { DeploymentInfo } from "../store/records";

const AUTO: AutoscalingOptions = { minReplicas: 1, maxReplicas: 100 };

/** The parts of a deployment's record that follow from its code and options. */
export function revisionOf(
  code: CodeRef,
  args: string,
  options: DeploymentOptions,
): Pick<DeploymentInfo, "deploymentConfig" | "replicaConfig" | "version"> {
  const { numReplicas = 1, env, envFile, cluster, cpus, gpus, memoryGb } = options;
  return {
    deploymentConfig: {
      numReplicas: numReplicas === "auto" ? 1 : numReplicas,
      autoscaling: numReplicas === "auto" ? { ...AUTO, ...options.autoscaling } : options.autoscaling,
      maxConcurrentQueries: options.maxConcurrentQueries,
      maxQueuedRequests: options.maxQueuedRequests ?? 10_000,
      userConfig: options.userConfig,
      healthCheckPeriodS: options.healthCheckPeriodS ?? 10,
      healthCheckTimeoutS: options.healthCheckTimeoutS ?? 30,
      gracefulShutdownTimeoutS: options.gracefulShutdownTimeoutS ?? 20,
      maxConstructorRetryCount: options.maxConstructorRetryCount ?? 20,
    },
    replicaConfig: { code, args, actorOptions: { env, envFile, cluster, cpus, gpus, memoryGb } },
    version: options.version,
  };
}

export function versionOf({ version, replicaConfig }: DeploymentInfo): string {
  return version ?? replicaConfig.code.bundle;
}

/** Whether a replica of one could become one of the other without a restart. */
export function haveSameCode(a: DeploymentInfo, b: DeploymentInfo): boolean {
  const essence = (info: DeploymentInfo): unknown => {
    const { code, ...rest } = info.replicaConfig;
    return [versionOf(info), formatTarget(code), rest];
  };
  return a === b || sameJson(essence(a), essence(b));
}

/** Whether a replica of one is also a replica of the other. */
export function haveSameReplicas(a: DeploymentInfo, b: DeploymentInfo): boolean {
  return a === b || (haveSameCode(a, b) && sameJson(a.deploymentConfig.userConfig, b.deploymentConfig.userConfig));
}

export function differenceBetween(before: DeploymentInfo, after: DeploymentInfo): "none" | "count" | "config" {
  const old = before.deploymentConfig;
  const now = after.deploymentConfig;
  if (!haveSameCode(before, after) || !sameJson({ ...old, numReplicas: 0 }, { ...now, numReplicas: 0 })) {
    return "config";
  }
  return old.numReplicas === now.numReplicas ? "none" : "count";
}
