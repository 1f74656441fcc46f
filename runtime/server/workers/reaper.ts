import { spawn } from "node:child_process";
import type { Socket } from "node:net";
import { ignore } from "../../base/deferred";
import { FALLBACK_PARENT } from "../../rpc/socket-folder";

// Each line of input is the complete list of process groups. When the input ends, the script kills the last list. It then
// does what `removeSocketFolder` does.
const SCRIPT = `while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done 2>/dev/null
for folder in "$1" "$1".* ${FALLBACK_PARENT}/"\${1##*/}".*; do [ -O "$folder" ] && rm -rf -- "$folder"; done`;

const RETRY_MS = 1000;

/**
 * Kills the workers' process groups and removes the sockets' folder when this process ends, even by SIGKILL.
 *
 * A worker that is busy or stopped cannot notice its parent's death by itself. So a small shell reads a pipe from this
 * process, and acts when the system closes that pipe.
 */
export class Reaper {
  readonly #groups = new Set<number>();
  #input: Socket | undefined;
  #hasFailed = false;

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
    this.#input = undefined;
    try {
      const shell = spawn("/bin/sh", ["-c", SCRIPT, "troupe-reaper", this.folder], {
        detached: true,
        stdio: ["pipe", "ignore", "ignore"],
        env: { PATH: `/usr/bin:/bin:${process.env.PATH ?? ""}` },
      });
      shell.on("error", (error) => this.#retry(error));
      if (shell.pid === undefined) return;
      // A shell that somebody has killed is replaced.
      shell.on("exit", (_code, signal) => {
        if (signal) this.#start();
      });
      shell.unref();
      this.#input = shell.stdin as Socket;
      this.#input.on("error", ignore);
      this.#input.unref();
      this.#sendGroups();
    } catch (error) {
      this.#retry(error);
    }
  }

  /** The system may be short of descriptors, processes or memory for a while. */
  #retry(error: unknown): void {
    if (!this.#hasFailed) console.error("Could not start the process that cleans up after a crash:", error);
    this.#hasFailed = true;
    setTimeout(() => this.#start(), RETRY_MS).unref();
  }

  #sendGroups(): void {
    this.#input?.write(`${[...this.#groups].join(" ")}\n`);
  }
}
