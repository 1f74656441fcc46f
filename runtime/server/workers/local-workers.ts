import { deferred } from "../../base/deferred";
import { messageOf } from "../../base/thrown";
import { runtimeStopped, troupeError } from "../../contracts/errors/errors";
import { programPath } from "../../contracts/programs";
import { WORKER_TUNING, type WorkerSetup } from "../../contracts/worker";
import type { Workspace } from "../../storage/workspace";
import { Shutdown } from "../shutdown";
import { Child, type ChildOptions, type Process } from "./child";
import { needsFreshProcess } from "./environment";
import { Reaper } from "./reaper";
import { WorkerProcess } from "./worker-process";
import { WorkerSockets } from "./worker-sockets";

/** The next spare waits this long, so that its start does not slow down the work that took the last one. */
const SPARE_DELAY_MS = 25;

/**
 * Starts workers on this machine. Starting Node is most of the time that a worker
 * takes to come up, so one spare worker is always started ahead of need. It gets its environment when it is taken.
 */
export class LocalWorkers {
  readonly reaper: Reaper;
  readonly sockets = new WorkerSockets();
  readonly shutdown = new Shutdown();
  /** How many workers have died of the signal that stops the runtime. */
  endedByShutdown = 0;
  readonly #workers = new Set<WorkerProcess>();
  #spare: WorkerProcess | undefined;
  #spareTimer: NodeJS.Timeout | undefined;
  #isClosed = false;

  /** Under `troupe serve`, a service manager reads the workers' lines, and may send them the runtime's signals. */
  constructor(
    private readonly workspace: Workspace,
    private readonly isProduction = false,
  ) {
    // From the first child on, a signal must lead to an orderly stop.
    this.shutdown.catchSignals();
    this.reaper = new Reaper(this.sockets.folder);
    this.#startSpare();
  }

  /** The caller must end the worker. Any that is left is killed by `close`. */
  launch(setup: WorkerSetup): WorkerProcess {
    if (this.#isClosed) throw runtimeStopped();
    const worker = needsFreshProcess(setup) ? this.#start(setup.env) : (this.#takeSpare() ?? this.#start({}));
    return worker.setUp({ ...setup, outlivesStopSignals: this.isProduction });
  }

  /** See `WorkerSockets.newName`. */
  newSocket(): string {
    return this.sockets.newName();
  }

  /** See `WorkerSockets.isName`. */
  isSocket(path: string): boolean {
    return this.sockets.isName(path);
  }

  /** Kills the workers that still run. */
  async close(): Promise<void> {
    this.#isClosed = true;
    clearTimeout(this.#spareTimer);
    this.shutdown.release();
    await Promise.all([...this.#workers].map((worker) => worker.kill()));
    this.sockets.close();
  }

  #takeSpare(): WorkerProcess | undefined {
    const spare = this.#spare;
    this.#spare = undefined;
    clearTimeout(this.#spareTimer);
    this.#spareTimer = setTimeout(() => this.#startSpare(), SPARE_DELAY_MS);
    return spare;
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
      args: [workerProgram(), root, stateFolder, socket],
      cwd: root,
      env: { ...WORKER_TUNING, ...process.env, ...env },
      keepsLinesWhole: this.isProduction,
    };
    const worker = new WorkerProcess(socket, (output) => this.#spawn({ ...options, output }));
    this.#workers.add(worker);
    this.sockets.watch(worker);
    void worker.exited.then(() => this.#workers.delete(worker));
    return worker;
  }

  /** The same process, with its exit held back as `Shutdown` describes. A cluster's workers may be on this machine too. */
  withExitHeldBack(child: Process): Process {
    const expected = deferred();
    let isExpected = false;
    const exited = child.exited.then(async (exit) => {
      // A worker that was told to stop may end itself with a signal, as Nest does.
      const isSurprise = !isExpected;
      if ((await this.shutdown.holdBack(exit, expected.promise)) && isSurprise) this.endedByShutdown++;
      return exit;
    });
    return {
      pid: child.pid,
      pipe: child.pipe,
      exited,
      kill: () => child.kill(),
      expectExit() {
        isExpected = true;
        expected.resolve();
      },
      isRuntimeSignalled: () => this.shutdown.isSignalledSoon(),
    };
  }

  #spawn(options: ChildOptions): Process {
    const child = new Child(options, this.reaper);
    void child.exited.then(() => {
      if (this.#spare?.pid !== child.pid) return;
      // A spare has no work to lose.
      this.#spare.expectExit();
      this.#spare = undefined;
    });
    return this.withExitHeldBack(child);
  }
}

/** The program is out of reach while the install is gone and the disk is full. That may pass, as a death does. */
function workerProgram(): string {
  try {
    return programPath("worker");
  } catch (cause) {
    throw troupeError("WORKER_DIED", `its process could not start. ${messageOf(cause)}`, { cause });
  }
}
