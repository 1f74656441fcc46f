import { AUTO_SCALING, deploymentOptions } from "../../contracts/deployments/options";
import { environmentOptions, placementOptions } from "../../contracts/options/common";
import { optionSet } from "../../contracts/options/option-set";
import type { DeploymentOptions } from "../../contracts/options/types";

// Each option of a deployment is of one of three kinds. It names the deployment or its version; or it shapes a replica's
// process, so that changing it takes new replicas; or it is a live setting. Every option that is not listed here is a
// live setting, and is stored and compared without further ado.

const NAMING_KEYS = ["name", "application", "route", "version"] as const;

export const processOptions = optionSet({ extends: [environmentOptions, placementOptions], options: {} });

type ProcessKey = keyof typeof processOptions.options;
const PROCESS_KEYS = Object.keys(processOptions.options) as ProcessKey[];

const liveOptions = deploymentOptions.omit(...NAMING_KEYS, ...PROCESS_KEYS);

type LiveOptions = Pick<DeploymentOptions, keyof typeof liveOptions.options>;

/** The options that apply without a restart of the replicas, with their defaults. They are stored as `deploymentConfig`. */
export interface DeploymentSettings extends Omit<
  LiveOptions & typeof liveOptions.defaults,
  "numReplicas" | "maxConcurrentQueries" | "maxConnections"
> {
  /** This counts only if there is no `autoscaling`. */
  numReplicas: number;
  /** This has no fixed default, because a replica that batches may need more. */
  maxConcurrentQueries?: number | undefined;
  /** This has no fixed default, because that depends on whether `maxConcurrentQueries` is set. */
  maxConnections?: number | undefined;
}

/**
 * The settings that follow from a deployment's options. Stored settings are read through this too, so that they gain the
 * default of any option that is newer than they are.
 */
export function settingsOf(options: LiveOptions): DeploymentSettings {
  const { numReplicas, ...others } = liveOptions.withDefaults(liveOptions.select(options));
  const { maxConcurrentQueries, maxConnections } = options;
  const settings = { ...others, maxConcurrentQueries, maxConnections };
  if (numReplicas !== "auto") return { numReplicas, ...settings };
  return { numReplicas: 1, ...settings, autoscaling: { ...AUTO_SCALING, ...options.autoscaling } };
}
