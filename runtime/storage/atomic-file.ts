import { randomBytes } from "node:crypto";
import { closeSync, fsyncSync, openSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { open, rename, rm } from "node:fs/promises";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf } from "../base/thrown";
import { checkLease, confirmLease } from "./lock/lease";

/**
 * Replaces a file so that a reader finds the old content or the new, and never a part. The same holds after a power cut,
 * unless `sync` is off. Only the user can read the new file. A process whose runtime has lost the state folder ends
 * here; see `Lease`.
 */
export async function writeFileAtomic(path: string, content: string | Uint8Array, { sync = true } = {}): Promise<void> {
  confirmLease();
  const temporary = temporaryName(path);
  try {
    const file = await open(temporary, "wx", 0o600);
    try {
      await file.writeFile(content);
      if (sync) await file.datasync();
    } finally {
      await file.close();
    }
    confirmLease();
    await renameWithRetries(temporary, path);
  } catch (error) {
    await rm(temporary, { force: true });
    throw error;
  }
  if (sync) syncFolder(dirname(path));
  checkLease();
}

/** Like `writeFileAtomic`, for a process that is about to end, or whose code does not yield. */
export function writeFileAtomicSync(path: string, content: string | Uint8Array, { sync = true } = {}): void {
  confirmLease();
  const temporary = temporaryName(path);
  try {
    writeFileSync(temporary, content, { mode: 0o600, flush: sync });
    confirmLease();
    renameWithRetriesSync(temporary, path);
  } catch (error) {
    rmSync(temporary, { force: true });
    throw error;
  }
  if (sync) syncFolder(dirname(path));
  checkLease();
}

function temporaryName(path: string): string {
  return `${path}.${randomBytes(4).toString("hex")}.tmp`;
}

/** Windows refuses to replace a file while a virus scanner or an indexer has it open, which is never for long. */
const RETRY_DELAYS_MS = [10, 20, 40, 80, 160, 320, 640];

function mayBeLocked(error: unknown): boolean {
  return ["EPERM", "EACCES", "EBUSY"].includes(codeOf(error) ?? "");
}

/** Renames a file, and tries again for about a second while it may be locked. Tests replace `attempt` to stage a lock. */
export async function renameWithRetries(from: string, to: string, attempt = rename): Promise<void> {
  for (const delayMs of RETRY_DELAYS_MS) {
    try {
      return await attempt(from, to);
    } catch (error) {
      if (!mayBeLocked(error)) throw error;
      await sleep(delayMs);
    }
  }
  await attempt(from, to);
}

export function renameWithRetriesSync(from: string, to: string): void {
  for (const delayMs of RETRY_DELAYS_MS) {
    try {
      return renameSync(from, to);
    } catch (error) {
      if (!mayBeLocked(error)) throw error;
      // Waiting for a value that nobody changes is the only way to sleep without yielding.
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, delayMs);
    }
  }
  renameSync(from, to);
}

/** A new or renamed file is safe only once its folder is synced. Windows cannot open a folder, and needs no such step. */
export function syncFolder(folder: string): void {
  if (process.platform === "win32") return;
  try {
    const descriptor = openSync(folder, "r");
    try {
      fsyncSync(descriptor);
    } finally {
      closeSync(descriptor);
    }
  } catch (error) {
    // The file is in place by now, and throwing would tell its writer that nothing had changed. EINVAL comes from a file
    // system that cannot sync a folder.
    if (codeOf(error) !== "EINVAL") console.error(`A power cut could undo the latest change in ${folder}:`, error);
  }
}
