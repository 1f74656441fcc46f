import type { Priority } from "../options/types";
import type { Resources } from "./resources";

/** The name of this machine wherever a cluster's may stand. */
export const LOCAL = "local";

export type ClusterType = "local" | "ray" | "slurm";

/** @internal */
export const PRIORITIES: Readonly<Record<Priority, number>> = { LOW: -10, MEDIUM: 0, HIGH: 10 };

/** All that one requester needs. It replaces that requester's earlier request. */
export interface ResourceRequest {
  requesterId: string;
  /** Each bundle must fit on one node. Amounts are rounded up. */
  resources: readonly Resources[];
  /** Seconds after which it lapses, unless it is made again. */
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

/** What a pipeline's driver knows of the place where its workers run. */
export interface NodePoolView {
  /** The live nodes that are not the head. */
  readonly nodes: readonly Resources[];
  /** The kinds of node that may be launched. */
  readonly shapes: readonly Resources[];
  readonly total: Resources;
  /** What the coordinator has given the pipeline's own request. */
  readonly allocated: readonly Resources[];
  /** What it has on top of that, for outranking other pipelines. */
  readonly privileged: Resources;
  readonly settings: AutoscalerSettings;
}

export function requesterOf(executionId: string): string {
  return `data-${executionId}`;
}

export interface ClusterInfo {
  readonly name: string;
  readonly type: ClusterType;
  readonly state: "UNKNOWN" | "REACHABLE" | "UNREACHABLE";
  /** What is wrong with it; otherwise empty. */
  readonly message: string;
  readonly dashboardUrl: string | null;
  /** The engine's machines, as of the last time that somebody looked. */
  readonly nodes: readonly NodeInfo[];
  /** What Troupe holds of them, or has asked for, to run workers in. */
  readonly allocations: readonly AllocationInfo[];
  readonly requests: readonly RequestInfo[];
  /** The workers that have no place yet. */
  readonly waiting: readonly { readonly subject: string; readonly needs: Resources }[];
  /** What was last done about its size, and why. */
  readonly lastAction: { readonly atMs: number; readonly text: string } | null;
}

export interface NodeInfo {
  readonly id: string;
  readonly name: string;
  readonly isAlive: boolean;
  readonly total: Resources;
  readonly used: Resources;
  /** On Slurm, those that it belongs to. */
  readonly partitions?: readonly string[];
}

export interface AllocationInfo {
  readonly id: string;
  /** The id of the engine's job, once there is one. */
  readonly engineId: string | null;
  readonly state: "PENDING" | "RUNNING";
  /** What a pending one waits for; the host of a running one. */
  readonly message: string;
  readonly shape: Resources;
  readonly used: Resources;
  readonly workers: number;
}

export interface RequestInfo {
  readonly requesterId: string;
  readonly priority: Priority;
  readonly wanted: Resources;
  readonly allocated: Resources;
}

/** One line of `troupe doctor`. */
export interface Check {
  readonly subject: string;
  readonly name: string;
  readonly outcome: "ok" | "failed" | "unknown";
  readonly detail: string;
}
