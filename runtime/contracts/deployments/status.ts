import type { CrashInfo, Impairment } from "../condition";
import type { SourceLocation } from "../errors/errors";

export type ApplicationStatus = "NOT_STARTED" | "DEPLOYING" | "RUNNING" | "DEPLOY_FAILED" | "UNHEALTHY" | "DELETING";
export type DeploymentStatus = "UPDATING" | "HEALTHY" | "UNHEALTHY" | "DEPLOY_FAILED" | "UPSCALING" | "DOWNSCALING";
export type StatusTrigger =
  | "UNSPECIFIED"
  | "CONFIG_UPDATE_STARTED"
  | "CONFIG_UPDATE_COMPLETED"
  | "UPSCALE_COMPLETED"
  | "DOWNSCALE_COMPLETED"
  | "AUTOSCALING"
  | "REPLICA_STARTUP_FAILED"
  | "HEALTH_CHECK_FAILED"
  | "INTERNAL_ERROR"
  | "DELETING";
export type ReplicaState = "STARTING" | "RUNNING" | "UPDATING" | "STOPPING";

export interface ApplicationInfo {
  readonly name: string;
  readonly route: string;
  readonly url: string;
  readonly status: ApplicationStatus;
  readonly message: string;
  /** @internal See `Explanation`. */
  readonly summary?: string | undefined;
  /** When the application was last deployed, in seconds since the epoch. */
  readonly deploymentTimestamp: number;
  /** Whether there is an earlier version for a rollback to return to. An earlier runtime does not say. */
  readonly canRollBack?: boolean | undefined;
  /** True from a rollback until the next deploy. An earlier runtime does not say. */
  readonly isRolledBack?: boolean | undefined;
  /** The deployment that takes the HTTP requests comes first. */
  readonly deployments: readonly DeploymentSummary[];
}

/** A replica that is replaced for failing its health checks counts as having crashed. */
export interface DeploymentSummary extends CrashInfo {
  readonly name: string;
  readonly target: string;
  readonly version: string;
  /** When the deployment was first deployed. */
  readonly startTimeMs: number;
  readonly status: DeploymentStatus;
  readonly statusTrigger: StatusTrigger;
  /** When the deployment got this status. */
  readonly sinceMs: number;
  /** Why the deployment is not healthy, and since when. For a healthy deployment, any warnings. */
  readonly message: string;
  /** @internal See `Explanation`. */
  readonly summary?: string | undefined;
  /** @internal Set while a replica waits for resources: the sentence of `message` that says what it waits for. */
  readonly waitReason?: string | undefined;
  /** Where the failure in `message` was thrown. */
  readonly location?: SourceLocation | undefined;
  /** Set while the deployment cannot do its work as it should. Its status alone may not say so. */
  readonly impairment: Impairment | null;
  /** Whether the source, or what `files` names, has changed since the deployment's version was frozen. */
  readonly isOutdated: boolean;
  /** Set while a glob of `files` matches nothing, or what it matches cannot be read. */
  readonly filesWarning?: string | undefined;
  readonly targetReplicas: number;
  /** @internal How many replicas run with the latest deploy's code and options. An earlier runtime does not say. */
  readonly updatedReplicas?: number | undefined;
  readonly isAutoscaled: boolean;
  /** @internal What whoever deploys this as an ingress should hear about its HTTP. Each text goes on from the application's name. */
  readonly httpAdvice?: readonly string[] | undefined;
  readonly replicas: readonly ReplicaInfo[];
  readonly metrics: DeploymentMetrics;
  /** The latest few failed requests since the runtime started, the newest first. */
  readonly failedRequests: readonly FailedRequestInfo[];
}

export interface FailedRequestInfo {
  readonly id: string;
  readonly atMs: number;
  /** As in `POST /embed`, or `embed()` for a call through a handle. */
  readonly title: string;
  readonly message: string;
  /** @internal See `Explanation`. */
  readonly summary?: string | undefined;
  readonly location?: SourceLocation | undefined;
  /** @internal False if the request was too large to keep. */
  readonly canDebug: boolean;
}

/** Counted since the runtime started, over HTTP and through handles, as of a moment ago. */
export interface DeploymentMetrics {
  readonly requests: number;
  readonly errors: number;
  readonly ongoing: number;
  /** Open WebSockets and long streams, unless they count as `ongoing`. An earlier runtime does not say. */
  readonly connections?: number | undefined;
  /** Requests that wait at callers. */
  readonly queued: number;
  /** Time in a replica, over the latest minute or two of traffic. */
  readonly latencyMs: { readonly p50: number | null; readonly p95: number | null; readonly p99: number | null };
  /** How many batches have run, by their size. */
  readonly batchSizes: Readonly<Record<number, number>>;
}

export interface ReplicaInfo {
  readonly tag: string;
  readonly version: string;
  readonly state: ReplicaState;
  readonly pid: number | null;
  /** For a replica on a cluster, which has no `pid`: `<cluster>/<host>`. */
  readonly node: string | null;
}
