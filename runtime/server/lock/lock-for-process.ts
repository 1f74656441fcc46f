import { systemClock } from "../../base/clock";
import { messageOf } from "../../base/thrown";
import { diskFull, troupeError, TroupeError } from "../../contracts/errors/errors";
import { thisHost } from "../../storage/lock/host-identity";
import { describeHolder } from "../../storage/lock/in-use";
import { setLeaseOfProcess } from "../../storage/lock/lease";
import { type Holder, LockFolder } from "../../storage/lock/lock-folder";
import { acquirePipe, localSystem } from "./local-system";
import { WorkspaceLock } from "./workspace-lock";

/**
 * Takes the lock of a state folder for the rest of this process's life, or gives `undefined` if a runtime on this host has
 * it. The state folder must be the working folder.
 */
export async function lockForProcess(stateFolder: string): Promise<WorkspaceLock | undefined> {
  if (process.platform === "win32" && !(await acquirePipe(stateFolder))) return undefined;
  const folder = new LockFolder(stateFolder);
  const context = { folder, system: localSystem, clock: systemClock };
  const lock = await WorkspaceLock.acquire(context, exitWithoutStopping).catch((cause: unknown) => {
    throw cause instanceof TroupeError ? cause : (diskFull(cause) ?? unusable(folder, cause));
  });
  if (!lock) return undefined;
  setLeaseOfProcess(lock.lease);
  process.on("exit", () => lock.release());
  await lock.handOver();
  return lock;
}

/** An orderly stop would write to files that are another runtime's by now. The workers end with this process. */
function exitWithoutStopping(successor: Holder | undefined): never {
  const host = thisHost();
  const who = successor ? `the runtime on ${describeHolder(successor, host)}` : "another runtime";
  const time = new Date().toISOString();
  console.error(`[${time}] Process ${process.pid} on "${host.name}" exits, because ${who} has taken the folder over.`);
  return process.exit(1);
}

function unusable(folder: LockFolder, cause: unknown): Error {
  const advice = "Check that you may write there, or move the project to another disk.";
  const message = `Troupe could not take the lock in ${folder.path}: ${messageOf(cause)}. ${advice}`;
  return troupeError("STORAGE_FAILED", message, { cause });
}
