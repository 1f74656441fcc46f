import { spawn } from "node:child_process";
import { mkdtempSync } from "node:fs";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ignore } from "../../base/deferred";

// Each line of input is the complete list of process groups. When the input ends, the script kills the last list.
const SCRIPT = `while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done 2>/dev/null
rm -rf -- "$1"`;

/** A socket's path may have 104 bytes on macOS and 108 on Linux. This limit leaves enough for Troupe's part of it. */
const MAX_TEMPORARY_FOLDER_BYTES = 70;

/** Makes a private folder whose path is short enough for sockets, for a reaper to remove. */
export function socketFolder(): string {
  const isShort = Buffer.byteLength(tmpdir()) <= MAX_TEMPORARY_FOLDER_BYTES || process.platform === "win32";
  return mkdtempSync(join(isShort ? tmpdir() : "/tmp", "troupe-"));
}

/**
 * Kills the workers' process groups and removes the sockets' folder when this process ends, even by SIGKILL.
 *
 * A worker that is busy or stopped cannot notice its parent's death by itself. So a small shell reads a pipe from this
 * process, and acts when the system closes that pipe.
 */
export class Reaper {
  readonly #groups = new Set<number>();
  #input: Socket | undefined;

  constructor(private readonly folder: string) {
    // Windows ends a process's children together with it.
    if (process.platform !== "win32") this.#start();
  }

  watch(group: number): void {
    this.#groups.add(group);
    this.#sendGroups();
  }

  forget(group: number): void {
    this.#groups.delete(group);
    this.#sendGroups();
  }

  #start(): void {
    const shell = spawn("/bin/sh", ["-c", SCRIPT, "troupe-reaper", this.folder], {
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
      env: { PATH: `/usr/bin:/bin:${process.env.PATH ?? ""}` },
    });
    shell.on("error", (error) => console.error("Could not start the process that cleans up after a crash:", error));
    // A shell that somebody has killed is replaced.
    shell.on("exit", (_code, signal) => {
      if (signal) this.#start();
    });
    shell.unref();
    this.#input = shell.stdin as Socket;
    this.#input.on("error", ignore);
    this.#input.unref();
    this.#sendGroups();
  }

  #sendGroups(): void {
    this.#input?.write(`${[...this.#groups].join(" ")}\n`);
  }
}
