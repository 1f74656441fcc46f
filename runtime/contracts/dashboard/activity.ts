// What the runtime has recorded for the dashboard.

export const SAMPLE_MS = 1000;

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;

/** How far back the dashboard looks. */
export interface Range {
  readonly label: string;
  readonly spanMs: number;
  /** The time that one sample covers. Each range has about 300 samples. */
  readonly stepMs: number;
}

export const SHORTEST_RANGE: Range = { label: "5 minutes", spanMs: 5 * MINUTE_MS, stepMs: SAMPLE_MS };
export const LONGEST_RANGE: Range = { label: "24 hours", spanMs: 24 * HOUR_MS, stepMs: 5 * MINUTE_MS };
export const RANGES: readonly Range[] = [
  SHORTEST_RANGE,
  { label: "1 hour", spanMs: HOUR_MS, stepMs: 10_000 },
  { label: "6 hours", spanMs: 6 * HOUR_MS, stepMs: MINUTE_MS },
  LONGEST_RANGE,
];

export function rangeOf(spanMs: number | undefined): Range {
  return RANGES.find((range) => range.spanMs === spanMs) ?? SHORTEST_RANGE;
}

/** The series with the CPU and memory of all processes. Every other series has the id of a row in the editor's tree. */
export const WORKERS_SERIES = "workers";

/** How many of a pipeline's stages have their rates recorded and drawn. */
export const MAX_CHARTED_STAGES = 8;

/**
 * The figures of the step that begins at `atMs`. A count, such as `errors`, is the step's total, and comes with its mean
 * rate, as `errorsPerS`. Any other figure is the highest of the step. A figure that had no value, such as a latency with
 * no request, is absent or `null`. A sample with no figure at all begins a gap, in which nothing was measured.
 */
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

/** What has happened in a range since a given time. */
export interface Activity {
  readonly nowMs: number;
  readonly stepMs: number;
  /** A step goes on filling until it ends, so a sample may repeat the time of an earlier one, which it then replaces. */
  readonly samples: readonly (readonly [series: string, samples: readonly Sample[]])[];
  readonly events: readonly RuntimeEvent[];
  /** A sentence on each way in which the history is incomplete, or is not being saved. */
  readonly warnings: readonly string[];
  /** The busiest processes at this moment, of `workerCount` in all. */
  readonly workers: readonly WorkerUsage[];
  readonly workerCount: number;
}
