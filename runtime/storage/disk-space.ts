import { statfsSync } from "node:fs";

/** With less room than this, hardly anything can be stored. */
export const MIN_FREE_BYTES = 32 * 1024;

/**
 * The room on the disk that holds `path`. Some file systems do not tell, and none tells of a quota. So this may give
 * `Infinity` or too much, and only a refused write is proof of a full disk.
 */
export function freeBytes(path: string): number {
  try {
    const { blocks, bsize, bfree, bavail } = statfsSync(path);
    // Root may use the blocks that are kept from other users.
    return blocks > 0 ? bsize * (process.geteuid?.() === 0 ? bfree : bavail) : Infinity;
  } catch {
    return Infinity;
  }
}

export function hasNoRoom(path: string): boolean {
  return freeBytes(path) < MIN_FREE_BYTES;
}
