import { readdir, rm, stat, truncate } from "node:fs/promises";
import { join, sep } from "node:path";
import { refreshSdk } from "../code/init-project";
import { hasEnded } from "../contracts/jobs/status";
import { DEBUG_ID_PREFIX } from "../contracts/names";
import { programsFolderName } from "./cluster/programs";
import type { Features } from "./features";
import type { Services } from "./services";

/** What is younger than this may belong to something that is just being made. */
const MIN_AGE_MS = 60 * 60 * 1000;
const WEEK_MS = 7 * 24 * MIN_AGE_MS;
const MAX_RUNTIME_LOG_BYTES = 5 * 1024 * 1024;

/** Removes from the state folder what nothing refers to any more, so that it does not grow without end. */
export async function tidyUp(
  { workspace, store, supervisor, logs, clusters }: Services,
  { applications, jobs, pipelines, pool }: Features,
): Promise<void> {
  const revisions = store
    .all("applications")
    .flatMap(({ deployments }) => deployments.flatMap(({ target, lastGood }) => [target, lastGood ?? target]));
  const bundles = new Set([
    ...supervisor.bundlesInUse(),
    ...pool.bundlesInUse(),
    ...applications.deployments.flatMap(({ failedRequests }) => failedRequests.bundles),
    ...pipelines.status().flatMap(({ failures }) => failures.map(({ bundle }) => bundle)),
    ...revisions.map(({ replicaConfig }) => replicaConfig.code.bundle),
  ]);

  logs.prune();
  await jobs.prune();
  // No record speaks of the debug executor's logs.
  await removeOld(workspace.path("jobs"), (name) => name.startsWith(DEBUG_ID_PREFIX), WEEK_MS);
  for (const {
    engine: { name, folder },
    allocations,
  } of clusters.all()) {
    const isBusy =
      allocations.status().length > 0 ||
      jobs.index.all().some((job) => job.cluster?.name === name && !hasEnded(job.state));
    // A folder of the user's choice may serve other workspaces too.
    if (isBusy || !folder?.startsWith(workspace.stateFolder + sep)) continue;
    await removeOld(join(folder, "logs"), () => true, WEEK_MS);
    await removeOld(folder, (each) => each.startsWith("programs-") && each !== programsFolderName(), WEEK_MS);
  }
  await removeOld(workspace.path("bundles"), (name) => !bundles.has(name) && !pool.hasRunningCaller(name));
  await removeOld(workspace.path("pipelines"), (name) => !pipelines.status().some(({ id }) => id === name));
  await removeOld(workspace.stateFolder, (name) => name.endsWith(".tmp"));
  // This comes last, as it needs room where the rest makes some.
  refreshSdk(workspace);
  await removeOld(workspace.path("lock"), (name) => name.startsWith("new-"));
  const runtimeLog = await stat(workspace.runtimeLog).catch(() => undefined);
  if (runtimeLog && runtimeLog.size > MAX_RUNTIME_LOG_BYTES) await truncate(workspace.runtimeLog);
}

async function removeOld(folder: string, isUnused: (name: string) => boolean, ageMs = MIN_AGE_MS): Promise<void> {
  for (const name of (await readdir(folder).catch(() => [])).filter(isUnused)) {
    const path = join(folder, name);
    const stats = await stat(path).catch(() => undefined);
    if (stats && Date.now() - stats.mtimeMs > ageMs) await rm(path, { recursive: true, force: true });
  }
}
