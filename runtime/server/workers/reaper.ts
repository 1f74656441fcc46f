import { spawn } from "node:child_process";
import { mkdtempSync } from "node:fs";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ignore } from "../../base/deferred";

// Each input line is the complete list of groups, so the last one read is the one to act on.
const SCRIPT = `while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done 2>/dev/null
rm -rf -- "$1"`;

/** Socket paths hold 104 bytes on macOS and 108 on Linux. This leaves room for our own part. */
const MAX_TEMPORARY_FOLDER_BYTES = 70;

/** Makes a private folder whose path is short enough for sockets, for a reaper to remove. */
export function socketFolder(): string {
  const isShort = Buffer.byteLength(tmpdir()) <= MAX_TEMPORARY_FOLDER_BYTES || process.platform === "win32";
  return mkdtempSync(join(isShort ? tmpdir() : "/tmp", "troupe-"));
}

/**
 * Ends the workers' process groups when this process ends, however it does. A worker that is busy or stopped cannot
 * notice that by itself, so a small shell waits for the end of a pipe from us. It also removes the sockets' folder.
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
    this.#publish();
  }

  forget(group: number): void {
    this.#groups.delete(group);
    this.#publish();
  }

  #start(): void {
    const shell = spawn("/bin/sh", ["-c", SCRIPT, "troupe-reaper", this.folder], {
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
      env: { PATH: `/usr/bin:/bin:${process.env.PATH ?? ""}` },
    });
    shell.on("error", (error) => console.error("Could not start the process that cleans up after a crash:", error));
    shell.on("exit", (_code, signal) => signal && this.#start());
    shell.unref();
    this.#input = (shell.stdin as Socket).on("error", ignore).unref();
    this.#publish();
  }

  #publish(): void {
    this.#input?.write(`${[...this.#groups].join(" ")}\n`);
  }
}
