import type { ActorState } from "../actors/status";
import type { ImpairmentKind } from "../condition";
import type { JobState } from "../jobs/status";

// There may be thousands of actors and jobs, so the extension sorts them, and the page gets only the lines that it shows.

export type TableName = "actors" | "jobs";

export interface SortOrder {
  /** The key of the column. */
  readonly key: string;
  /** 1 for ascending, and -1 for descending. */
  readonly sign: number;
}

/** How the user has arranged a table. */
export interface TableView {
  readonly order: SortOrder;
  /** How many lines to show. */
  readonly limit: number;
}

/** States sort by how much they need attention, so trouble comes first. */
export const FIRST_VIEW: TableView = { order: { key: "state", sign: 1 }, limit: 25 };
export const MAX_TABLE_LINES = 800;

export interface Table<Line> {
  readonly lines: readonly Line[];
  readonly total: number;
  /** How many of those that are left out are in trouble. */
  readonly troubleLeftOut: number;
}

export interface TableLine {
  /** The id of the thing's row in the tree. */
  readonly row: string;
  readonly name: string;
  readonly target: string;
  /** Why the thing is in trouble; otherwise empty. */
  readonly problem: string;
  readonly notes: string;
}

export interface ActorLine extends TableLine {
  readonly state: ActorState | ImpairmentKind;
  /** Whether the actor does its work, but something is amiss, such as outdated code. */
  readonly needsAttention: boolean;
  readonly restarts: number;
}

export interface JobLine extends TableLine {
  readonly state: JobState;
  readonly startedAtMs: number | null;
  /** For a running job, the time so far. */
  readonly durationMs: number | null;
}
