import { join } from "node:path";

/** The logs of pipeline runs have a folder of their own, since they are kept for as long as their runs are. */
export const PIPELINE_LOGS = "pipelines";

export function pipelineLog(runId: string): string {
  return join(PIPELINE_LOGS, runId);
}
