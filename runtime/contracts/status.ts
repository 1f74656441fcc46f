import type { ClusterInfo } from "./cluster/status";
import type { PipelineInfo } from "./data/status";
import type { SourceLocation } from "./errors/errors";
import type { BatcherOptions } from "./options/types";

/** Everything that the runtime knows, as `troupe status --json` prints it and as the editor draws it. */
export interface Status {
  readonly runtime: RuntimeInfo;
  readonly applications: readonly ApplicationInfo[];
  readonly actors: readonly ActorInfo[];
  readonly batchers: readonly BatcherInfo[];
  readonly pipelines: readonly PipelineInfo[];
  readonly jobs: readonly JobInfo[];
  /** This machine comes first, as `"local"`. */
  readonly clusters: readonly ClusterInfo[];
}

export interface RuntimeInfo {
  readonly pid: number;
  readonly version: string;
  /** The Node that runs the workers. */
  readonly node: { readonly path: string; readonly version: string };
  /** What the user should know about this start, such as a state file restored from its copy. */
  readonly warnings: readonly string[];
}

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
  /** When it was last deployed, in seconds since the epoch. */
  readonly deploymentTimestamp: number;
  /** The one that takes its HTTP requests comes first. */
  readonly deployments: readonly DeploymentSummary[];
}

export interface DeploymentSummary {
  readonly name: string;
  readonly target: string;
  readonly version: string;
  /** When it was first deployed. */
  readonly startTimeMs: number;
  readonly status: DeploymentStatus;
  readonly statusTrigger: StatusTrigger;
  /** When it got this status. */
  readonly sinceMs: number;
  /** Why it is not healthy, and since when; for a healthy one, any warnings. */
  readonly message: string;
  /** Where the failure in `message` was thrown. */
  readonly location?: SourceLocation | undefined;
  readonly targetReplicas: number;
  readonly isAutoscaled: boolean;
  readonly replicas: readonly ReplicaInfo[];
  readonly metrics: DeploymentMetrics;
  /** The latest few since the runtime started, the newest first. */
  readonly failedRequests: readonly FailedRequestInfo[];
}

export interface FailedRequestInfo {
  readonly id: string;
  readonly atMs: number;
  /** As in `POST /embed`, or `embed()` for a call through a handle. */
  readonly title: string;
  readonly message: string;
  readonly location?: SourceLocation | undefined;
  /** @internal False if it was too large to keep. */
  readonly canDebug: boolean;
}

/** Counted since the runtime started, over HTTP and through handles, as of a moment ago. */
export interface DeploymentMetrics {
  readonly requests: number;
  readonly errors: number;
  readonly ongoing: number;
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
  /** For one on a cluster, which has no `pid`: `<cluster>/<host>`. */
  readonly node: string | null;
}

export type ActorState = "PENDING" | "ALIVE" | "RESTARTING" | "DEAD";

export interface ActorInfo {
  readonly id: string;
  readonly name: string | null;
  readonly namespace: string;
  readonly target: string;
  readonly state: ActorState;
  readonly pid: number | null;
  /** For one on a cluster, which has no `pid`: `<cluster>/<host>`. */
  readonly node: string | null;
  readonly methods: readonly string[];
  readonly durable: boolean;
  readonly shared: boolean;
  /** Restarts after a crash, since the runtime started. */
  readonly restarts: number;
  /** Why it last crashed; empty if it never has. */
  readonly lastCrash: string;
  /** Calls that are running or waiting, as of a moment ago. */
  readonly mailbox: number;
  /** Set for a family: how many members are in memory, and how many it has in all. */
  readonly members: { readonly awake: number; readonly total: number } | null;
  /** Something that works but needs attention, such as a very large state; otherwise empty. */
  readonly warning: string;
  /** Why it is dead or restarting, or what it is waiting for; otherwise empty. */
  readonly message: string;
  readonly location?: SourceLocation | undefined;
  /** @internal False for an actor whose first start has not succeeded. */
  readonly hasRun: boolean;
}

export interface BatcherInfo extends BatcherFigures, BatcherOptions {
  readonly name: string;
  readonly maxRows: number;
  readonly state: ActorState;
  readonly message: string;
}

export interface BatcherFigures {
  /** Rows added and not yet finished. */
  readonly rows: number;
  /** Whether `done()` has been called. */
  readonly done: boolean;
  /** Batches that consumers are working on. */
  readonly unfinishedBatches: number;
  /** Calls that wait because it is full. */
  readonly waitingProducers: number;
  /** Rows a second, over the last five. */
  readonly addedPerS: number;
  readonly finishedPerS: number;
}

export type JobState = "QUEUED" | "RUNNING" | "DONE" | "FAILED" | "CANCELLED" | "TIMEOUT";

export interface JobProgress {
  /** From 0 to 1. */
  readonly fraction: number;
  readonly message: string;
}

export interface JobInfo {
  readonly id: string;
  /** For a member of an array: the array's id, and its own place in it. */
  readonly array: { readonly id: string; readonly index: number } | null;
  readonly target: string;
  /** For a member of an array, a few words on its arguments; otherwise empty. */
  readonly label: string;
  /** A few words on what it returned, once it has. */
  readonly result: string;
  /** What a running job has last reported. */
  readonly progress: JobProgress | null;
  /** For a job on a cluster: which, and the id that the engine has given it. */
  readonly cluster: { readonly name: string; readonly engineId: string | null } | null;
  /** @internal Whether it was run for a debugger's sake. */
  readonly isDebugRun: boolean;
  /** From 1. */
  readonly attempt: number;
  readonly state: JobState;
  /** Why it failed, or what it is waiting for; otherwise empty. */
  readonly message: string;
  readonly location?: SourceLocation | undefined;
  readonly pid: number | null;
  readonly submittedAtMs: number;
  readonly startedAtMs: number | null;
  readonly endedAtMs: number | null;
}

export function hasEnded(state: JobState): boolean {
  return state !== "QUEUED" && state !== "RUNNING";
}

export function hasFailed(state: JobState): boolean {
  return state === "FAILED" || state === "TIMEOUT";
}
