import { readdir, rm, stat, truncate } from "node:fs/promises";
import { join } from "node:path";
import { refreshSdk } from "../code/init-project";
import { confirmLease } from "../storage/lock/lease";
import type { Feature } from "./feature";
import type { Services } from "./services";

/** A file that is younger than this may belong to something that is just being made. */
const MIN_AGE_MS = 60 * 60 * 1000;
export const WEEK_MS = 7 * 24 * 60 * 60 * 1000;
const MAX_RUNTIME_LOG_BYTES = 5 * 1024 * 1024;

/** Removes from the state folder what nothing refers to any more, so that the folder does not grow without end. */
export async function tidyUp({ workspace, logs, supervisor }: Services, features: readonly Feature[]): Promise<void> {
  confirmLease();
  logs.prune(new Set(supervisor.living().map(({ spec }) => spec.log)));
  for (const feature of features) await feature.tidy?.();

  const bundles = new Set(features.flatMap((feature) => feature.bundlesInUse?.() ?? []));
  await removeOld(workspace.path("bundles"), (name) => !bundles.has(name));
  await removeOld(workspace.stateFolder, (name) => name.endsWith(".tmp"));
  await removeOld(workspace.path("lock"), (name) => name.startsWith("new-"));
  const runtimeLog = await stat(workspace.runtimeLog).catch(() => undefined);
  if (runtimeLog && runtimeLog.size > MAX_RUNTIME_LOG_BYTES) await truncate(workspace.runtimeLog);

  // This comes last, because it needs the room on the disk that the steps above make.
  refreshSdk(workspace);
}

/** Removes the entries of a folder that are unused, and that were last changed more than `ageMs` ago. */
export async function removeOld(
  folder: string,
  isUnused: (name: string) => boolean,
  ageMs = MIN_AGE_MS,
): Promise<void> {
  const names = await readdir(folder).catch(() => []);
  for (const name of names.filter(isUnused)) {
    const path = join(folder, name);
    const stats = await stat(path).catch(() => undefined);
    if (!stats || Date.now() - stats.mtimeMs <= ageMs) continue;
    // What this runtime does not use may be in use by one that has taken over.
    confirmLease();
    await rm(path, { recursive: true, force: true });
  }
}
