import { readFileSync } from "node:fs";
import type { ClusterType } from "../../../contracts/cluster/status";
import type { JobOptions } from "../../../contracts/options/types";
import type { JobPaths } from "../../../storage/job-folder";
import type { AttemptHistory } from "../attempt-history";
import { tryReadJson } from "../job-files";
import type { JobEnding } from "../requeue-policy";
import type { LogTunnelSettings } from "./log-tunnel";

// The runtime and a job's supervisor on a cluster have no connection, and talk through these files in the job's folder.
// A job may outlast an upgrade of Troupe, so both formats must stay readable.

/** What the runtime tells the supervisor. */
export interface SupervisorSettings {
  readonly type: ClusterType;
  readonly options: JobOptions;
  readonly preemptSignal: NodeJS.Signals;
  /** The job's history when this task was submitted. It holds until a supervisor has written news. */
  readonly history: AttemptHistory;
  /** The variables of the job's `envFile`, which a node may be unable to read. */
  readonly fromEnvFile: Readonly<Record<string, string>>;
  /** The log tunnel's settings, where there is no shared folder. Job folders store them under this name. */
  readonly courier?: LogTunnelSettings | undefined;
}

/** What the supervisor tells the runtime. In the phase `waiting`, the history is that of the attempt to come. */
export type AttemptStatus = AttemptHistory & {
  readonly host: string;
  /** When the first attempt began, if any has. */
  readonly startedAtMs: number | null;
} &
  /** `isEvicted` says that the node is ending the task, and may kill the supervisor before it can tell more. */
  (
    | { readonly phase: "waiting" | "running"; readonly isEvicted?: boolean }
    | { readonly phase: "ended"; readonly ending: JobEnding; readonly endedAtMs: number }
  );

export function readSupervisorSettings({ briefing }: JobPaths): SupervisorSettings {
  return JSON.parse(readFileSync(briefing, "utf8")) as SupervisorSettings;
}

/** Gives `undefined` until a supervisor has started. */
export function readAttemptStatus({ news }: JobPaths): AttemptStatus | undefined {
  return tryReadJson(news) as AttemptStatus | undefined;
}
