import type { ActorInfo } from "./actors/status";
import type { BatcherInfo } from "./batchers/status";
import type { ClusterInfo } from "./cluster/status";
import type { Impairment, LastCrash } from "./condition";
import type { PipelineInfo } from "./data/status";
import type { ApplicationInfo } from "./deployments/status";
import type { JobInfo } from "./jobs/status";
import type { ScheduleInfo } from "./schedules/status";
import type { SharedValuesInfo } from "./values/status";

/** Everything that the runtime knows, as `troupe status --json` prints it and as the editor draws it. */
export interface Status {
  readonly runtime: RuntimeInfo;
  readonly health: Health;
  readonly applications: readonly ApplicationInfo[];
  readonly actors: readonly ActorInfo[];
  readonly batchers: readonly BatcherInfo[];
  readonly pipelines: readonly PipelineInfo[];
  readonly jobs: readonly JobInfo[];
  readonly schedules: readonly ScheduleInfo[];
  /** This machine comes first, as `"local"`. */
  readonly clusters: readonly ClusterInfo[];
  /** What `troupe.put` has stored, by owner. */
  readonly sharedValues: readonly SharedValuesInfo[];
}

/** Whether the runtime and all applications, actors, batchers and schedules can do their work now. */
export interface Health {
  /** With `NEEDS_ATTENTION` they all can, but something is amiss, such as outdated code or a batch that was set aside. */
  readonly state: "HEALTHY" | "NEEDS_ATTENTION" | "UPDATING" | "UNHEALTHY";
  /** A sentence on each thing that is not as it should be. */
  readonly messages: readonly string[];
}

/** `lastCrash` is about the runtime that ran here before this one, and is empty if that one stopped in good order. */
export interface RuntimeInfo extends LastCrash {
  readonly pid: number;
  readonly version: string;
  /** The Node that runs the workers. */
  readonly node: { readonly path: string; readonly version: string };
  /** What the user should know about this start, such as a state file restored from its copy. */
  readonly warnings: readonly string[];
  /** Under `troupe serve --config`: the full path of the file that the runtime reads in place of `troupe.json`. */
  readonly configFile?: string | undefined;
  /** @internal Why the runtime could not take its clusters from that file, as for a variable that it lacks. */
  readonly configProblem?: string | undefined;
  /** Set while the runtime cannot store anything, cannot start or reach workers, or cannot open its front door. */
  readonly impairment: Impairment | null;
  /** Set while the runtime is stopping: a sentence on what it waits for. */
  readonly stopping?: string | undefined;
}
