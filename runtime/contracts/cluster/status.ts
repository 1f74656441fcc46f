import type { Priority } from "../options/types";
import type { Resources } from "./resources";

/**
 * Amounts that must fit on one node, such as `{CPU: 2, GPU: 1, memory: bytes}`. The public types have this name from Ray.
 * Inside Troupe a bundle is always code, and this type is called `Resources`.
 */
export type Bundle = Readonly<Record<string, number>>;

/** The name that stands for this machine wherever a cluster's name is expected. */
export const LOCAL = "local";

export type ClusterType = "local" | "ray" | "slurm";

/** @internal */
export const DEFAULT_PRIORITY = "MEDIUM";
/** @internal The rank of each priority. A higher rank is served first. */
export const PRIORITIES: Readonly<Record<Priority, number>> = { LOW: -10, MEDIUM: 0, HIGH: 10 };

/** All that one requester needs. It replaces that requester's earlier request. */
export interface ResourceRequest {
  requesterId: string;
  /** Each item of the list must fit on one node. Amounts are rounded up. */
  resources: readonly Bundle[];
  /** Seconds after which the request lapses, unless it is made again. */
  expireAfterS: number;
  /** Also takes an equal share of what is left when all requests have been served. Default: false. */
  requestRemaining?: boolean | undefined;
  /** Default: `"MEDIUM"`. */
  priority?: Priority | undefined;
}

/** The times and the threshold that `troupe.json` may set for a cluster's autoscalers. */
export interface AutoscalerSettings {
  readonly gapS?: number | undefined;
  readonly windowS?: number | undefined;
  readonly threshold?: number | undefined;
}

/** What the process that drives a pipeline knows of the node pool in which the pipeline's workers run. */
export interface NodePoolView {
  /** The size of each running allocation. Empty for this machine's pool. */
  readonly nodes: readonly Resources[];
  /** The sizes of allocation that may be launched. */
  readonly shapes: readonly Resources[];
  readonly total: Resources;
  /** What the coordinator has given the pipeline's own request. */
  readonly allocated: readonly Resources[];
  /** What the pipeline has on top of `allocated`, because it outranks other pipelines. */
  readonly privileged: Resources;
  readonly settings: AutoscalerSettings;
}

/** The id under which the coordinator knows a pipeline's own request. */
export function requesterOf(pipelineId: string): string {
  return `data-${pipelineId}`;
}

/** The status of a cluster, or of this machine. */
export interface ClusterInfo {
  readonly name: string;
  readonly type: ClusterType;
  readonly state: "UNKNOWN" | "REACHABLE" | "UNREACHABLE";
  /** What is wrong with the cluster. Empty if nothing is. */
  readonly message: string;
  readonly dashboardUrl: string | null;
  /** The engine's machines, as of the last time that Troupe listed them. */
  readonly nodes: readonly NodeInfo[];
  /** The parts of those machines that Troupe holds, or has asked for, to run workers in. */
  readonly allocations: readonly AllocationInfo[];
  readonly requests: readonly RequestInfo[];
  /** The workers that are waiting for resources. */
  readonly waiting: readonly { readonly subject: string; readonly needs: Bundle }[];
  /** The latest change to the allocations, and its reason. */
  readonly lastAction: { readonly atMs: number; readonly text: string } | null;
}

export interface NodeInfo {
  readonly id: string;
  readonly name: string;
  readonly isAlive: boolean;
  readonly total: Bundle;
  readonly used: Bundle;
  /** On Slurm, the partitions that the node belongs to. */
  readonly partitions?: readonly string[];
}

export interface AllocationInfo {
  readonly id: string;
  /** The id of the engine's job, once there is one. */
  readonly engineId: string | null;
  readonly state: "PENDING" | "RUNNING";
  /** What a pending allocation waits for, or the host name of a running one. */
  readonly message: string;
  readonly shape: Bundle;
  readonly used: Bundle;
  readonly workers: number;
}

export interface RequestInfo {
  readonly requesterId: string;
  readonly priority: Priority;
  readonly wanted: Bundle;
  readonly allocated: Bundle;
}

/** One line of `troupe doctor`. */
export interface Check {
  readonly subject: string;
  readonly name: string;
  readonly outcome: "ok" | "warning" | "failed" | "unknown";
  readonly detail: string;
}
