import { mkdirSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { randomId } from "../../base/ids";
import { runtimeStopped } from "../../contracts/errors/errors";
import { programPath } from "../../contracts/programs";
import { WORKER_TUNING, type WorkerSetup } from "../../contracts/worker";
import type { Workspace } from "../../storage/workspace";
import { Child } from "./child";
import { needsFreshProcess } from "./environment";
import { Reaper, socketFolder } from "./reaper";
import { WorkerProcess } from "./worker-process";

/** The next spare waits this long, so that its start does not slow down the work that took the last one. */
const SPARE_DELAY_MS = 25;

/**
 * Starts workers on this machine, and owns the folder of their sockets. Starting Node is most of the time that a worker
 * takes to come up, so one spare worker is always started ahead of need. It gets its environment when it is taken.
 */
export class LocalWorkers {
  readonly reaper: Reaper;
  readonly #socketFolder = socketFolder();
  readonly #workers = new Set<WorkerProcess>();
  #spare: WorkerProcess | undefined;
  #spareTimer: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(private readonly workspace: Workspace) {
    this.reaper = new Reaper(this.#socketFolder);
    this.#startSpare();
  }

  /** The caller must end the worker. Any that is left is killed by `close`. */
  launch(setup: WorkerSetup): WorkerProcess {
    if (this.#isClosed) throw runtimeStopped();
    if (needsFreshProcess(setup)) return this.#start(setup.env).setUp(setup);
    const worker = this.#takeSpare() ?? this.#start({});
    return worker.setUp(setup);
  }

  /** A path at which nothing listens yet, and that only this user can reach. */
  newSocket(): string {
    // The system may have removed the folder, as it does with temporary files that have been unused for days.
    mkdirSync(this.#socketFolder, { recursive: true, mode: 0o700 });
    return this.#socketPrefix + randomId(process.platform === "win32" ? 24 : 10);
  }

  /** Whether `path` has the form that `newSocket` gives, and so cannot lead to a socket of some other program. */
  isSocket(path: string): boolean {
    return path.startsWith(this.#socketPrefix) && /^\w+$/.test(path.slice(this.#socketPrefix.length));
  }

  /** Kills the workers that still run. */
  async close(): Promise<void> {
    this.#isClosed = true;
    clearTimeout(this.#spareTimer);
    await Promise.all([...this.#workers].map((worker) => worker.kill()));
    rmSync(this.#socketFolder, { recursive: true, force: true });
  }

  get #socketPrefix(): string {
    return process.platform === "win32"
      ? `\\\\.\\pipe\\${basename(this.#socketFolder)}-`
      : join(this.#socketFolder, "/");
  }

  #takeSpare(): WorkerProcess | undefined {
    const spare = this.#spare;
    this.#spare = undefined;
    clearTimeout(this.#spareTimer);
    this.#spareTimer = setTimeout(() => this.#startSpare(), SPARE_DELAY_MS);
    return spare?.hasExited ? undefined : spare;
  }

  #startSpare(): void {
    try {
      this.#spare = this.#start({});
    } catch (error) {
      // If the cause lasts, the next launch fails too, and reports it to its caller.
      console.error("Could not start a spare worker:", error);
    }
  }

  #start(env: WorkerSetup["env"]): WorkerProcess {
    const socket = this.newSocket();
    const { root, stateFolder } = this.workspace;
    const options = {
      args: [programPath("worker"), root, stateFolder, socket],
      cwd: root,
      env: { ...WORKER_TUNING, ...process.env, ...env },
    };
    const worker = new WorkerProcess(socket, (output) => new Child({ ...options, output }, this.reaper));
    this.#workers.add(worker);
    void worker.exited.then(() => {
      this.#workers.delete(worker);
      if (process.platform !== "win32") rmSync(socket, { force: true });
    });
    return worker;
  }
}
