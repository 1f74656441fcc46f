import { writeSync } from "node:fs";
import { chmod } from "node:fs/promises";
import { systemClock } from "../base/clock";
import { ignore } from "../base/deferred";
import { isDiskFull } from "../base/system-errors";
import { messageOf } from "../base/thrown";
import { diskFull, hasCode, troupeError, TroupeError } from "../contracts/errors/errors";
import { toWireError } from "../contracts/errors/wire-error";
import type { StartOutcome } from "../contracts/runtime";
import { thisHost } from "../storage/lock/host-identity";
import { describeHolder, TAKING_OVER_LINE } from "../storage/lock/in-use";
import { Workspace } from "../storage/workspace";
import { lockForProcess } from "./lock/lock-for-process";
import { log } from "./runtime-log";
import { StartReserve } from "./start-reserve";
import { LocalWorkers } from "./workers/local-workers";

const PROGRESS_MS = 5000;

/**
 * Makes this process the workspace's runtime, unless another process on this host already is. If one on another host is,
 * this throws `WORKSPACE_IN_USE`. A takeover may be slow, and calls `onProgress` meanwhile. `troupe start --foreground`
 * calls this directly.
 */
export async function serve(
  root: string,
  stateFolder: string,
  onProgress: () => void = ignore,
): Promise<"ready" | "taken"> {
  const workspace = new Workspace(root, stateFolder);
  delete process.env.ELECTRON_RUN_AS_NODE;
  // The log is a file, and a line that a full disk refuses must not end the runtime.
  process.stderr.on("error", ignore);
  workspace.prepare();
  // Copying the folder or restoring it from a backup may have made it readable to others. Some file systems have no modes.
  await chmod(workspace.stateFolder, 0o700).catch(ignore);
  new StartReserve(workspace).releaseIfNeeded();
  process.chdir(workspace.stateFolder);
  const progress = systemClock.every(PROGRESS_MS, onProgress);
  const lock = await lockForProcess(workspace.stateFolder).finally(() => progress.cancel());
  process.chdir(workspace.root);
  if (!lock) return "taken";
  if (lock.takenFrom) {
    const holder = describeHolder(lock.takenFrom, thisHost());
    log(`Took over from the runtime on ${holder}, which had fallen silent.`);
  }

  // The first worker starts while the rest of the runtime loads.
  const workers = new LocalWorkers(workspace);
  // One failed task is no reason to take every actor down.
  process.on("unhandledRejection", (error) => console.error("A task of the runtime failed:", error));
  const { Runtime } = await import("./runtime");
  await Runtime.start(workspace, workers).catch(async (error: unknown) => {
    // In the foreground, nothing else ends this process.
    await workers.close();
    lock.release();
    throw error;
  });
  return "ready";
}

function writeToLauncher(line: string): void {
  try {
    writeSync(1, line);
  } catch {
    // The process that launched this runtime has gone. The runtime goes on, for the next client.
  }
}

function reportToLauncher(outcome: StartOutcome): void {
  writeToLauncher(`${JSON.stringify(outcome)}\n`);
  if (outcome.kind !== "ready") process.exit(outcome.kind === "taken" ? 0 : 1);
}

function fail(cause: unknown): void {
  // The log belongs to the runtime that holds the folder, where nothing has gone wrong.
  if (!hasCode(cause, "WORKSPACE_IN_USE")) console.error(isDiskFull(cause) ? messageOf(cause) : cause);
  const fallback = troupeError("RUNTIME_UNAVAILABLE", `The Troupe runtime could not start: ${messageOf(cause)}`, {
    cause,
  });
  reportToLauncher({
    kind: "failed",
    error: toWireError(cause instanceof TroupeError ? cause : (diskFull(cause) ?? fallback)),
  });
}

// The CLI imports this file too, and then starts nothing by doing so.
const [, program, root = "", stateFolder = ""] = process.argv;
if (program === __filename) {
  serve(root, stateFolder, () => writeToLauncher(TAKING_OVER_LINE)).then((kind) => reportToLauncher({ kind }), fail);
}
