import type { Client } from "../client";
import { Executor } from "../jobs/executor";
import type { Job } from "../jobs/job";
import { type JobPlacement, RuntimeBackend } from "../jobs/runtime-backend";

export type { JobPlacement };

export { queuedJob, sourcesOf } from "../jobs/queued-job";

/**
 * Submits a job that runs in the workspace's root, with the given environment. A job of the public API takes both from
 * the process that submits it, which would be wrong for the editor's extension host.
 */
export function submitJob(
  client: Client,
  { target, args, env }: { target: string; args: unknown[]; env: Record<string, string> },
  placement: JobPlacement,
): Promise<Job> {
  const backend = new RuntimeBackend(client, () => ({ cwd: client.workspace.root, env }), placement);
  return new Executor(backend, {}).submit(target, ...args);
}
