import { randomBytes } from "node:crypto";
import { closeSync, fsyncSync, openSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { open, rename, rm } from "node:fs/promises";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf } from "../base/thrown";

/** Replaces a file so that readers, and a power cut, find the old content or the new and never a part. */
export async function writeFileAtomic(path: string, content: string | Uint8Array, { sync = true } = {}): Promise<void> {
  const temporary = temporaryName(path);
  try {
    const file = await open(temporary, "wx", 0o600);
    try {
      await file.writeFile(content);
      if (sync) await file.datasync();
    } finally {
      await file.close();
    }
    await renameWithRetries(temporary, path);
  } catch (error) {
    await rm(temporary, { force: true });
    throw error;
  }
  if (sync) syncFolder(dirname(path));
}

/** For a process that is about to end, or whose code does not yield. */
export function writeFileAtomicSync(path: string, content: string | Uint8Array, { sync = true } = {}): void {
  const temporary = temporaryName(path);
  try {
    writeFileSync(temporary, content, { mode: 0o600, flush: sync });
    renameWithRetriesSync(temporary, path);
  } catch (error) {
    rmSync(temporary, { force: true });
    throw error;
  }
  if (sync) syncFolder(dirname(path));
}

function temporaryName(path: string): string {
  return `${path}.${randomBytes(4).toString("hex")}.tmp`;
}

/** Windows refuses to replace a file while a virus scanner or an indexer has it open. That passes within moments. */
const RETRY_DELAYS_MS = [10, 20, 40, 80, 160, 320, 640];

function mayBeLocked(error: unknown): boolean {
  return ["EPERM", "EACCES", "EBUSY"].includes(codeOf(error) ?? "");
}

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
    // The file is in place by now, so its writer must not take it for unchanged. Some file systems cannot sync a folder.
    if (codeOf(error) !== "EINVAL") console.error(`A power cut could undo the latest change in ${folder}:`, error);
  }
}
