import type { AutoscalingOptions, DeploymentOptions } from "../options/types";

/** What an application was last deployed with. Arguments and options may hold secrets, so this is no part of the status. */
export interface ApplicationDefinition {
  readonly name: string;
  readonly route: string;
  /** The deployment that takes the HTTP requests comes first. */
  readonly deployments: readonly [DeploymentDefinition, ...DeploymentDefinition[]];
}

export interface DeploymentDefinition {
  readonly name: string;
  /** As in `path/file.ts:Export`, relative to the workspace. */
  readonly target: string;
  /** The constructor's arguments, encoded as one value, in base64. */
  readonly args: string;
  /** The options without the class's `static options`. */
  readonly given: DeploymentOptions;
  /** A fixed number of replicas or the rules of autoscaling, whether they were given or come from the class. */
  readonly scaling: number | AutoscalingOptions;
}
