import type { PipelineInfo } from "../data/status";
import type { DeploymentStatus } from "../deployments/status";
import type { JobState } from "../jobs/status";

// What the runtime tells the dashboard by way of the extension, and what the dashboard asks back.

/** How far back the charts reach. */
export const HISTORY_MS = 5 * 60_000;
export const SAMPLE_MS = 1000;
export const MAX_EVENTS = 200;

/** Figures at one moment. One that is `null` had no value then, such as a latency with no request. */
export interface Sample {
  readonly atMs: number;
  readonly values: Readonly<Record<string, number | null>>;
}

/** Something that the runtime did by itself, and why. */
export interface RuntimeEvent {
  readonly atMs: number;
  readonly kind: "restart" | "scaling" | "update" | "failure";
  readonly text: string;
  /** The id of the row in the tree that it concerns. */
  readonly row?: string | undefined;
}

export interface WorkerUsage {
  readonly name: string;
  readonly row?: string | undefined;
  readonly pid: number;
  /** Of one core. */
  readonly cpuPercent: number;
  readonly memoryBytes: number;
}

/** What has happened since a given time. */
export interface Activity {
  readonly nowMs: number;
  /** By the id of the row in the tree; `"workers"` has the totals of all processes. */
  readonly samples: readonly (readonly [row: string, samples: readonly Sample[]])[];
  readonly events: readonly RuntimeEvent[];
  /** The busiest, as they are now. */
  readonly workers: readonly WorkerUsage[];
  readonly workerCount: number;
}

export interface DeploymentCard {
  readonly row: string;
  readonly name: string;
  readonly status: DeploymentStatus;
  readonly message: string;
  readonly notes: readonly string[];
  readonly batchSizes: Readonly<Record<number, number>>;
}

export interface JobBar {
  readonly id: string;
  readonly title: string;
  readonly state: JobState;
  readonly startedAtMs: number;
  readonly endedAtMs: number | null;
}

export interface Frame extends Activity {
  readonly deployments: readonly DeploymentCard[];
  readonly pipelines: readonly PipelineInfo[];
  readonly jobs: readonly JobBar[];
  readonly sweeps: readonly { readonly id: string; readonly title: string }[];
}

export type Cell = string | number | null;

export interface SweepRow {
  readonly id: string;
  readonly index: number;
  readonly state: JobState;
  readonly durationMs: number | null;
  readonly message: string;
  readonly args: readonly (readonly [column: string, value: Cell])[];
  readonly result: readonly (readonly [column: string, value: Cell])[];
}

export interface Sweep {
  readonly id: string;
  readonly rows: readonly SweepRow[];
}

export type ToDashboard =
  /** With `isFirst`, it replaces the history that the dashboard has; otherwise it adds to it. */
  | { readonly kind: "frame"; readonly frame: Frame; readonly isFirst: boolean }
  /** Its rows are those that are new or have changed. */
  | { readonly kind: "sweep"; readonly sweep: Sweep | null }
  | { readonly kind: "offline"; readonly reason: string };

export type DashboardAction = "source" | "logs" | "debug" | "report";

export type FromDashboard =
  | { readonly kind: "ready" }
  | { readonly kind: "start" }
  | { readonly kind: "pickSweep"; readonly id: string }
  | { readonly kind: "act"; readonly action: DashboardAction; readonly row: string };
