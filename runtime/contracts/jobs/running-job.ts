import type { Metrics } from "./metrics";
import type { JobProgress } from "./status";

/** Where a job keeps its files. */
export interface JobFiles {
  readonly folder: string;
  readonly stdout: string;
  readonly stderr: string;
  readonly result: string;
}

/** What a job's next attempt runs. A target or arguments that are left out stay as they are. */
export interface Checkpoint {
  /** Another function or class that the job's code exports. */
  readonly target?: unknown;
  readonly args?: readonly unknown[];
  /** For a class: the `state` of the next attempt's instance. */
  readonly state?: unknown;
}

/** @internal What an executor tells the job that it is running. */
export interface RunningJob {
  readonly id: string;
  readonly cluster: "local" | "debug" | "ray" | "slurm";
  readonly isOnCluster?: boolean;
  readonly array: { readonly id: string; readonly index: number } | undefined;
  readonly attempt: number;
  readonly paths: JobFiles;
  progress(progress: JobProgress): void;
  step(name: string, work: () => unknown): Promise<unknown>;
  logMetrics(values: Metrics): void;
  saveCheckpoint(checkpoint: Checkpoint | undefined): void;
}
