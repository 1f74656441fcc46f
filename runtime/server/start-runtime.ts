import { chmod } from "node:fs/promises";
import { systemClock } from "../base/clock";
import { ignore } from "../base/deferred";
import { thisHost } from "../storage/lock/host-identity";
import { describeHolder } from "../storage/lock/in-use";
import type { Workspace } from "../storage/workspace";
import { lockForProcess } from "./lock/lock-for-process";
import type { Runtime } from "./runtime";
import { log } from "./runtime-log";
import { outwaitHolder } from "./production/outwait-holder";
import type { Production } from "./production/production";
import { StartReserve } from "./start-reserve";
import { LocalWorkers } from "./workers/local-workers";

const PROGRESS_MS = 5000;

export interface StartOptions {
  /** Called now and then during a slow takeover. */
  readonly onProgress?: () => void;
  /** Called when the runtime has begun to catch the signals that stop it. */
  readonly onCatchingSignals?: () => void;
  readonly production?: Production;
}

/**
 * Makes this process the workspace's runtime, or gives nothing if another process on this host already is. If one on
 * another host is, this throws `WORKSPACE_IN_USE`.
 */
export async function startRuntime(workspace: Workspace, options: StartOptions = {}): Promise<Runtime | undefined> {
  const { onProgress = ignore, onCatchingSignals, production } = options;
  const { stateFolder } = workspace;
  delete process.env.ELECTRON_RUN_AS_NODE;
  // The log is a file, and a line that a full disk refuses must not end the runtime.
  process.stderr.on("error", ignore);
  workspace.prepare();
  // Copying the folder or restoring it from a backup may have made it readable to others. Some file systems have no modes.
  await chmod(stateFolder, 0o700).catch(ignore);
  new StartReserve(workspace).releaseIfNeeded();
  process.chdir(stateFolder);
  const progress = systemClock.every(PROGRESS_MS, onProgress);
  const locking = production
    ? outwaitHolder(stateFolder, () => lockForProcess(stateFolder))
    : lockForProcess(stateFolder);
  const lock = await locking.finally(() => progress.cancel());
  process.chdir(workspace.root);
  if (!lock) return undefined;
  if (lock.takenFrom) {
    const holder = describeHolder(lock.takenFrom, thisHost());
    log(`Took over from the runtime on ${holder}, which had fallen silent.`);
  }

  // The first worker starts while the rest of the runtime loads.
  const workers = new LocalWorkers(workspace, production !== undefined);
  // `LocalWorkers` has begun to catch the signals, and keeps one that comes now until the runtime can act on it.
  onCatchingSignals?.();
  // One failed task is no reason to take every actor down.
  process.on("unhandledRejection", (error) => console.error("A task of the runtime failed:", error));
  const { Runtime } = await import("./runtime");
  return Runtime.start(workspace, workers, production).catch(async (error: unknown) => {
    // In the foreground, nothing else ends this process.
    await workers.close();
    lock.release();
    throw error;
  });
}
