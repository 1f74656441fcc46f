/** What a rollback changes. */
export interface Rollback {
  /** The application's name. */
  readonly name: string;
  readonly route: { readonly from: string; readonly to: string };
  /** The name of the deployment that takes the HTTP requests. */
  readonly ingress: { readonly from: string; readonly to: string };
  /** Every deployment that the application has before or after the rollback. */
  readonly deployments: readonly RolledBackDeployment[];
  /** Sentences on what the rollback cannot bring back, and on what would undo it. */
  readonly notes: readonly string[];
}

export interface RolledBackDeployment {
  readonly name: string;
  /** The version before the rollback, or `null` if the rollback brings the deployment back. */
  readonly from: string | null;
  /** The version after the rollback, or `null` if the rollback removes the deployment. */
  readonly to: string | null;
  /** The names of the options that return to earlier values, and `args` if the arguments do. */
  readonly options: readonly string[];
}
