import type { Case } from "../jobs/table";

// What the dashboard's page is told of one sweep. The page names the columns, sorts and filters, as the CLI does.

/** Messages travel as JSON, so NaN, an infinity, a big integer, a date or a list is text here. Long text is shortened. */
export type ShownValue = string | number | boolean | null;

export interface SweepRow extends Case<ShownValue> {
  readonly index: number;
  readonly attempt: number;
  readonly durationMs: number | null;
  /** What a job that has not failed has to say, such as what it waits for. */
  readonly note: string;
  /** Whether the job has more values than the page was sent. */
  readonly isAbridged: boolean;
}

export interface Sweep {
  /** The id of an array or of a single job. */
  readonly id: string;
  /** The id of the sweep's row in the tree. */
  readonly row: string;
  /** How many jobs there are. The rows of a large sweep arrive over a few updates. */
  readonly total: number;
  readonly rows: readonly SweepRow[];
}

/** As many as can be told apart by colour and dashes. */
export const MAX_CURVES = 10;

export interface CurveChoice {
  readonly sweepId: string;
  readonly metric: string;
  readonly jobs: readonly string[];
}

/** One metric of one job, in the order of its steps. */
export interface Curve {
  readonly id: string;
  readonly steps: readonly number[];
  /** `null` stands for NaN or an infinity. */
  readonly values: readonly (number | null)[];
  /** How many points the job has logged. A long curve is sent with fewer. */
  readonly pointCount: number;
}

export interface Curves {
  readonly metric: string;
  readonly curves: readonly Curve[];
}
