import { randomBytes } from "node:crypto";
import { appendFileSync, statSync, truncateSync } from "node:fs";
import { isDiskFull } from "../base/system-errors";

/**
 * A file that holds some of the disk, for the writes that must succeed when the disk is full. Making room itself takes
 * room: a batcher has to record that rows are finished, and the runtime that something was deleted.
 */
export class DiskReserve {
  constructor(private readonly path: string) {}

  /** Grows the reserve to `bytes`. Returns false if the disk has no room for all of it. */
  fill(bytes: number): boolean {
    try {
      this.grow(bytes);
      return true;
    } catch (error) {
      if (isDiskFull(error)) return false;
      throw error;
    }
  }

  /** Like `fill`, but throws the system's error if the disk has no room. */
  grow(bytes: number): void {
    const missing = bytes - this.size;
    // A file system that compresses would keep no room for zeros.
    if (missing > 0) appendFileSync(this.path, randomBytes(missing), { mode: 0o600 });
  }

  /** Throws the system's error unless the reserve can grow to `bytes`. Either way it keeps no more than `keptBytes`. */
  probe(bytes: number, keptBytes: number): void {
    try {
      this.grow(bytes);
    } finally {
      if (this.size > keptBytes) this.release(this.size - keptBytes);
    }
  }

  /** Gives up to `bytes` back to the disk, for a write that follows at once. Returns false if the reserve was empty. */
  release(bytes = Infinity): boolean {
    const { size } = this;
    if (size > 0) truncateSync(this.path, Math.max(0, size - bytes));
    return size > 0;
  }

  get size(): number {
    return statSync(this.path, { throwIfNoEntry: false })?.size ?? 0;
  }
}
