import { closeSync, openSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { programPath } from "../../../contracts/programs";
import type { JobPaths } from "../../../storage/job-folder";
import { Child } from "../../workers/child";
import type { Reaper } from "../../workers/reaper";

/** Node reads these as it starts, so a process suits only the jobs that have the same ones. */
export interface Surroundings {
  readonly cwd: string;
  readonly env: NodeJS.ProcessEnv;
}

const KEEP_MS = 60_000;

/** Starting Node is most of a short job's time. So after a job, one runner waits a while for another like it. */
export class SpareRunner {
  readonly #logs: readonly [stdout: string, stderr: string];
  #spare: (Surroundings & { readonly child: Child; readonly expiry: NodeJS.Timeout }) | undefined;

  constructor(
    private readonly folder: string,
    private readonly reaper: Reaper,
  ) {
    this.#logs = [join(folder, "spare.out"), join(folder, "spare.err")];
  }

  prepare({ cwd, env }: Surroundings): void {
    // Windows cannot delete a folder that a process is in. Node's options can run the user's code before any job asks for it.
    if (this.#spare || process.platform === "win32" || env.NODE_OPTIONS) return;
    const output: number[] = [];
    try {
      this.#removeLogs();
      for (const path of this.#logs) output.push(openSync(path, "a", 0o600));
      // The folder only tells whoever lists processes whose this one is.
      const args = [programPath("job"), "--spare", this.folder];
      const child = new Child({ args, cwd, env, output: output as [number, number], hasInput: true }, this.reaper);
      this.#spare = { cwd, env, child, expiry: setTimeout(() => this.discard(), KEEP_MS).unref() };
      void child.exited.then(() => this.#spare?.child === child && this.discard());
    } catch {
      // The next job starts a process of its own, and reports whatever is wrong.
    } finally {
      output.forEach(closeSync);
    }
  }

  /** Hands the spare its arguments and makes its logs the job's, if it suits. The job must have no logs yet. */
  take(args: readonly string[], { cwd, env }: Surroundings, { stdout, stderr }: JobPaths): Child | undefined {
    const spare = this.#spare;
    if (spare?.cwd !== cwd || !isDeepStrictEqual(spare.env, env)) return void this.discard();
    try {
      renameSync(this.#logs[0], stdout);
      renameSync(this.#logs[1], stderr);
    } catch {
      return void this.discard();
    }
    clearTimeout(spare.expiry);
    this.#spare = undefined;
    spare.child.endInput(JSON.stringify({ args, cwd }));
    return spare.child;
  }

  discard(): void {
    if (!this.#spare) return;
    clearTimeout(this.#spare.expiry);
    this.#spare.child.kill();
    this.#spare = undefined;
    this.#removeLogs();
  }

  #removeLogs(): void {
    for (const path of this.#logs) rmSync(path, { force: true });
  }
}
