import { readFileSync } from "node:fs";
import type { ClusterType } from "../../../contracts/cluster/status";
import type { JobOptions } from "../../../contracts/options/types";
import type { JobPaths } from "../../../storage/job-folder";
import { type JobEnding, readJson } from "../job-files";
import type { LogTunnelSettings } from "./log-tunnel";

// The files by which the runtime and a job's keeper on a cluster tell each other things.

/** What the keeper needs to know. */
export interface Briefing {
  readonly type: ClusterType;
  readonly options: JobOptions;
  readonly preemptSignal: NodeJS.Signals;
  /** The log tunnel's settings, where there is no shared folder. Job folders store them under this name. */
  readonly courier?: LogTunnelSettings | undefined;
}

/** Where the job stands. While it is `waiting`, `attempt` is the one to come. */
export type AttemptNews = {
  readonly attempt: number;
  readonly timeouts: number;
  readonly host: string;
  readonly startedAtMs: number;
} & (
  | { readonly phase: "waiting" | "running" }
  | { readonly phase: "ended"; readonly ending: JobEnding; readonly endedAtMs: number }
);

export function readBriefing({ briefing }: JobPaths): Briefing {
  return JSON.parse(readFileSync(briefing, "utf8")) as Briefing;
}

export function readNews({ news }: JobPaths): AttemptNews | undefined {
  return readJson(news) as AttemptNews | undefined;
}
