import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, statfsSync } from "node:fs";

const ROOMY = "size=4g";

/** A disk in memory whose size can be changed. The process must have mounts of its own. */
export class SmallDisk {
  constructor(private readonly folder: string) {
    mkdirSync(folder, { recursive: true });
    execFileSync("mount", ["-t", "tmpfs", "-o", ROOMY, "tmpfs", folder]);
  }

  /** Leaves only this many blocks free. Returns false if more than that was written meanwhile. */
  shrink(freeBlocks: number) {
    const { blocks, bfree } = statfsSync(this.folder);
    return this.#remount(`nr_blocks=${blocks - bfree + freeBlocks}`);
  }

  grow() {
    return this.#remount(ROOMY);
  }

  [Symbol.dispose]() {
    execFileSync("umount", ["--lazy", this.folder]);
  }

  #remount(size: string) {
    return spawnSync("mount", ["--options-mode", "ignore", "-o", `remount,${size}`, this.folder]).status === 0;
  }
}
