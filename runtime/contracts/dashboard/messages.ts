import type { BatcherInfo } from "../batchers/status";
import type { PipelineInfo } from "../data/status";
import type { DeploymentSummary, FailedRequestInfo } from "../deployments/status";
import type { JobState } from "../jobs/status";
import type { Activity } from "./activity";
import type { CurveChoice, Curves, Sweep } from "./sweep";
import type { ActorLine, JobLine, Table, TableName, TableView } from "./tables";

// What the extension tells the dashboard's page, and what the page asks back.

export interface DeploymentCard {
  readonly row: string;
  readonly name: string;
  /** Only an application's first deployment takes its HTTP requests, and so has a route. */
  readonly route: string | null;
  readonly deployment: DeploymentSummary;
  readonly failedRequests: readonly FailedRequestLine[];
}

export interface FailedRequestLine extends FailedRequestInfo {
  readonly row: string;
}

/** A job that has started, as the timeline draws it. */
export interface JobBar {
  readonly id: string;
  readonly title: string;
  readonly state: JobState;
  readonly startedAtMs: number;
  readonly endedAtMs: number | null;
}

/** Jobs that share an axis of the timeline: those of one array, or all that belong to none. */
export interface JobStrip {
  readonly id: string;
  readonly title: string;
  /** The latest of the `startedCount` jobs that have started, in order of their start. */
  readonly bars: readonly JobBar[];
  readonly startedCount: number;
}

/** One update of the page. The samples and events are only the new ones; the lists below are complete. */
export interface Frame extends Activity {
  readonly rangeMs: number;
  readonly deployments: readonly DeploymentCard[];
  readonly batchers: readonly BatcherInfo[];
  readonly pipelines: readonly PipelineInfo[];
  /** How many pipelines have ended without a failure, and have no card. */
  readonly olderPipelineCount: number;
  readonly actors: Table<ActorLine>;
  readonly jobs: Table<JobLine>;
  readonly strips: readonly JobStrip[];
  readonly sweeps: readonly { readonly id: string; readonly title: string }[];
}

export type Cell = string | number | null;

export type ToDashboard =
  /** With `isFirst`, the frame replaces the history that the page has. Otherwise it extends that history. */
  | { readonly kind: "frame"; readonly frame: Frame; readonly isFirst: boolean }
  /** Unless `isFirst`, it holds only the rows that are new or have changed. `null` removes the table. */
  | { readonly kind: "sweep"; readonly sweep: Sweep | null; readonly isFirst: boolean }
  | { readonly kind: "curves"; readonly curves: Curves }
  | { readonly kind: "offline"; readonly reason: string; readonly remedy?: Remedy | undefined };

/** What the user can do about a page that has nothing to show. */
export type Remedy = "start" | "restart" | "logs";

/** "open" leads to a thing's failure if it has one, and otherwise to its source. */
export type DashboardAction =
  "open" | "source" | "logs" | "debug" | "report" | "peek" | "addRows" | "failedBatches" | "cancel" | "retry";

export type FromDashboard =
  | { readonly kind: "ready" }
  | { readonly kind: "remedy"; readonly remedy: Remedy }
  | { readonly kind: "pickSweep"; readonly id: string }
  | { readonly kind: "pickCurves"; readonly choice: CurveChoice }
  /** `jobs` has the ids of the rows that the filter leaves, in the table's order. */
  | { readonly kind: "exportSweep"; readonly id: string; readonly jobs: readonly string[] }
  | { readonly kind: "cancelCases"; readonly id: string; readonly jobs: readonly string[] }
  | { readonly kind: "pickRange"; readonly rangeMs: number }
  | { readonly kind: "arrange"; readonly table: TableName; readonly view: TableView }
  | { readonly kind: "act"; readonly action: DashboardAction; readonly row: string };
