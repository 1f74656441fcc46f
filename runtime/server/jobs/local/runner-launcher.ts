import { closeSync, existsSync, openSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Clock, Timer } from "../../../base/clock";
import { programPath } from "../../../contracts/programs";
import { Child } from "../../workers/child";
import type { Reaper } from "../../workers/reaper";
import {
  connectRunner,
  type RunnerEnvironment,
  type RunnerLaunch,
  type RunnerProcess,
  spawnRunner,
} from "../runner-process";

interface SpareRunner extends RunnerEnvironment {
  readonly child: Child;
  readonly expiry: Timer;
}

const KEEP_SPARE_MS = 60_000;

/**
 * Starts the runners of this machine's jobs, and keeps at most one spare runner.
 *
 * Starting Node takes most of a short job's time. But a runner needs its job's environment from the start, so unlike a
 * worker it cannot always be started ahead of need. A spare is started only after a job, and waits a while for the next
 * job with the same environment.
 */
export class RunnerLauncher {
  /** The spare's output goes to these files, which are renamed to become the logs of the job that takes the spare. */
  readonly #spareLogs: { readonly stdout: string; readonly stderr: string };
  #spare: SpareRunner | undefined;

  constructor(
    private readonly stateFolder: string,
    private readonly reaper: Reaper,
    private readonly clock: Clock,
  ) {
    this.#spareLogs = { stdout: join(stateFolder, "spare.out"), stderr: join(stateFolder, "spare.err") };
  }

  /** Throws if no runner can be started. */
  start(launch: RunnerLaunch): RunnerProcess {
    const needsTwoNewLogs = !launch.stderrToStdout && !existsSync(launch.paths.stdout);
    const spare = needsTwoNewLogs ? this.#takeSpare(launch) : undefined;
    return spare ? connectRunner(spare, launch.supervisor) : spawnRunner(launch, this.reaper);
  }

  prepareSpare({ cwd, env }: RunnerEnvironment): void {
    // Windows cannot delete a folder that a process is in. Node's options can run the user's code before a job asks
    // for that.
    if (this.#spare || process.platform === "win32" || env.NODE_OPTIONS) return;
    const output: number[] = [];
    try {
      this.#removeSpareLogs();
      output.push(openSync(this.#spareLogs.stdout, "a", 0o600));
      output.push(openSync(this.#spareLogs.stderr, "a", 0o600));
      // The runner ignores the last argument. It is there so that `ps` shows which workspace the process belongs to.
      const args = [programPath("job"), "--spare", this.stateFolder];
      const child = new Child({ args, cwd, env, output: output as [number, number], hasInput: true }, this.reaper);
      this.#spare = { cwd, env, child, expiry: this.clock.after(KEEP_SPARE_MS, () => this.discardSpare()) };
      void child.exited.then(() => {
        if (this.#spare?.child === child) this.discardSpare();
      });
    } catch {
      // The next job starts a process of its own, and reports whatever is wrong.
    } finally {
      for (const descriptor of output) closeSync(descriptor);
    }
  }

  discardSpare(): void {
    if (!this.#spare) return;
    this.#spare.expiry.cancel();
    this.#spare.child.kill();
    this.#spare = undefined;
    this.#removeSpareLogs();
  }

  /** Hands the spare its job. A spare that does not suit the job is discarded. */
  #takeSpare({ args, cwd, env, paths }: RunnerLaunch): Child | undefined {
    const spare = this.#spare;
    if (spare?.cwd !== cwd || !isDeepStrictEqual(spare.env, env)) {
      this.discardSpare();
      return undefined;
    }
    try {
      renameSync(this.#spareLogs.stdout, paths.stdout);
      renameSync(this.#spareLogs.stderr, paths.stderr);
    } catch {
      this.discardSpare();
      return undefined;
    }
    spare.expiry.cancel();
    this.#spare = undefined;
    spare.child.endInput(JSON.stringify({ args, cwd }));
    return spare.child;
  }

  #removeSpareLogs(): void {
    for (const path of Object.values(this.#spareLogs)) rmSync(path, { force: true });
  }
}
