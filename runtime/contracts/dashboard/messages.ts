import type { PipelineInfo } from "../data/status";
import type { DeploymentStatus } from "../deployments/status";
import type { JobState } from "../jobs/status";

// What the runtime tells the dashboard by way of the extension, and what the dashboard asks back.

/** How far back the charts reach. */
export const HISTORY_MS = 5 * 60_000;
export const SAMPLE_MS = 1000;
export const MAX_EVENTS = 200;

/** Figures at one moment. A figure that is `null` had no value then, such as a latency with no request. */
export interface Sample {
  readonly atMs: number;
  readonly values: Readonly<Record<string, number | null>>;
}

/** Something that the runtime did by itself, and why. */
export interface RuntimeEvent {
  readonly atMs: number;
  readonly kind: "restart" | "scaling" | "update" | "failure";
  readonly text: string;
  /** The id of the tree's row for the thing that the event concerns. */
  readonly row?: string | undefined;
}

export interface WorkerUsage {
  readonly name: string;
  readonly row?: string | undefined;
  readonly pid: number;
  /** 100 is one whole core. */
  readonly cpuPercent: number;
  readonly memoryBytes: number;
}

/** What has happened since a given time. */
export interface Activity {
  readonly nowMs: number;
  /** By the id of the row in the tree; `"workers"` has the totals of all processes. */
  readonly samples: readonly (readonly [row: string, samples: readonly Sample[]])[];
  readonly events: readonly RuntimeEvent[];
  /** The busiest processes at this moment, of `workerCount` in all. */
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

/** A job that has started, as the timeline draws it. */
export interface JobBar {
  readonly id: string;
  readonly title: string;
  readonly state: JobState;
  readonly startedAtMs: number;
  readonly endedAtMs: number | null;
}

/** One update of the page. The samples and events are only the new ones; the lists below are complete. */
export interface Frame extends Activity {
  readonly deployments: readonly DeploymentCard[];
  readonly pipelines: readonly PipelineInfo[];
  readonly jobs: readonly JobBar[];
  readonly sweeps: readonly { readonly id: string; readonly title: string }[];
}

export type Cell = string | number | null;

/** One job of an array, in the table that compares the array's arguments and results. */
export interface SweepRow {
  readonly id: string;
  readonly index: number;
  readonly state: JobState;
  readonly durationMs: number | null;
  /** Why the job failed, in one line. */
  readonly message: string;
  readonly args: readonly (readonly [column: string, value: Cell])[];
  readonly result: readonly (readonly [column: string, value: Cell])[];
}

export interface Sweep {
  readonly id: string;
  readonly rows: readonly SweepRow[];
}

export type ToDashboard =
  /** With `isFirst`, the frame replaces the history that the page has. Otherwise it extends that history. */
  | { readonly kind: "frame"; readonly frame: Frame; readonly isFirst: boolean }
  /** Holds only the rows that are new or have changed. `null` removes the table. */
  | { readonly kind: "sweep"; readonly sweep: Sweep | null }
  | { readonly kind: "offline"; readonly reason: string };

export type DashboardAction = "source" | "logs" | "debug" | "report";

export type FromDashboard =
  | { readonly kind: "ready" }
  | { readonly kind: "start" }
  | { readonly kind: "pickSweep"; readonly id: string }
  | { readonly kind: "act"; readonly action: DashboardAction; readonly row: string };
