import { constants } from "node:fs";
import { copyFile, open, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { renameWithRetries, syncFolder } from "../../storage/atomic-file";
import { confirmLease } from "../../storage/lock/lease";

/** The folders, within the state folder, that hold `state.json` and the journals. */
const FOLDERS = [".", "actors", "batchers"];

/**
 * Makes harmless the one write that a lease cannot stop: that of a process which was frozen just after it had checked its
 * lease. Each journal is replaced by a copy, so that such a process writes to a file that no longer has a name, and the
 * temporary files that it may be about to rename are removed.
 */
export async function cutOffWriters(stateFolder: string): Promise<void> {
  for (const folder of FOLDERS.map((name) => join(stateFolder, name))) {
    const names = await readdir(folder).catch(() => []);
    for (const name of names.filter((name) => name.endsWith(".tmp"))) await rm(join(folder, name), { force: true });
    const journals = names.filter((name) => name.endsWith(".journal"));
    for (const name of journals) await replaceByCopy(join(folder, name));
    if (journals.length > 0) syncFolder(folder);
  }
}

async function replaceByCopy(path: string): Promise<void> {
  const copy = `${path}.copy.tmp`;
  try {
    await copyFile(path, copy, constants.COPYFILE_FICLONE);
    const file = await open(copy, "r+");
    await file.datasync().finally(() => file.close());
    confirmLease();
    await renameWithRetries(copy, path);
  } catch (error) {
    // A disk that has no room for the copy must not keep the workspace from starting.
    console.error(`Could not replace ${path} by a copy, so only its lease keeps the last runtime from it:`, error);
    await rm(copy, { force: true });
  }
}
