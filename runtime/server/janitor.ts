import { readdir, rm, stat, truncate } from "node:fs/promises";
import { join } from "node:path";
import type { Features } from "./features";
import type { Services } from "./services";

/** What is younger than this may belong to something that is just being made. */
const MIN_AGE_MS = 60 * 60 * 1000;
const MAX_RUNTIME_LOG_BYTES = 5 * 1024 * 1024;

/** Removes from the state folder what nothing refers to any more, so that it does not grow without end. */
export async function tidyUp(
  { workspace, store, supervisor, logs }: Services,
  { jobs, pipelines, pool }: Features,
): Promise<void> {
  const revisions = store
    .all("applications")
    .flatMap(({ deployments }) => deployments.flatMap(({ target, lastGood }) => [target, lastGood ?? target]));
  const bundles = new Set([
    ...supervisor.bundlesInUse(),
    ...pool.bundlesInUse(),
    ...revisions.map(({ replicaConfig }) => replicaConfig.code.bundle),
  ]);

  logs.prune();
  await jobs.prune();
  await removeOld(workspace.path("bundles"), (name) => !bundles.has(name));
  await removeOld(workspace.path("pipelines"), (name) => !pipelines.status().some(({ id }) => id === name));
  await removeOld(workspace.stateFolder, (name) => name.endsWith(".tmp"));
  await removeOld(workspace.path("lock"), (name) => name.startsWith("new-"));
  const runtimeLog = await stat(workspace.runtimeLog).catch(() => undefined);
  if (runtimeLog && runtimeLog.size > MAX_RUNTIME_LOG_BYTES) await truncate(workspace.runtimeLog);
}

async function removeOld(folder: string, isUnused: (name: string) => boolean): Promise<void> {
  for (const name of (await readdir(folder).catch(() => [])).filter(isUnused)) {
    const path = join(folder, name);
    const stats = await stat(path).catch(() => undefined);
    if (stats && Date.now() - stats.mtimeMs > MIN_AGE_MS) await rm(path, { recursive: true, force: true });
  }
}
