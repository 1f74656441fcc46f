import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import type { Workspace } from "../../io/workspace";
import type { WorkerSetup } from "../../protocol/worker";
import { runtimeStopped } from "../../sdk/control/control";
import { randomId } from "../ids";
import { needsFreshProcess } from "./environment";
import { Reaper } from "./reaper";
import { WorkerProcess } from "./worker-process";

/** The next spare waits this long, so that its start does not slow down the work that took the last one. */
const SPARE_DELAY_MS = 25;
/** Socket paths hold 104 bytes on macOS and 108 on Linux. This leaves room for our own part. */
const MAX_TEMPORARY_FOLDER_BYTES = 70;

/** Starts workers on this machine. It keeps one started ahead of need, since starting Node is most of the wait. */
export class LocalProvider {
  readonly reaper: Reaper;
  readonly #socketFolder: string;
  readonly #workers = new Set<WorkerProcess>();
  #spare: WorkerProcess | undefined;
  #spareTimer: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(private readonly workspace: Workspace) {
    const isShort = Buffer.byteLength(tmpdir()) <= MAX_TEMPORARY_FOLDER_BYTES || process.platform === "win32";
    this.#socketFolder = mkdtempSync(join(isShort ? tmpdir() : "/tmp", "troupe-"));
    this.reaper = new Reaper(this.#socketFolder);
    this.#startSpare();
  }

  /** The caller owns the worker. */
  launch(setup: WorkerSetup): WorkerProcess {
    if (this.#isClosed) throw runtimeStopped();
    const worker = needsFreshProcess(setup) ? this.#start(setup.env) : (this.#takeSpare() ?? this.#start({}));
    // The worker takes requests in order, so nobody needs to wait for this one. If it dies, the next request says so.
    worker.ask("setUp", setup).catch(() => worker.kill());
    return worker;
  }

  /** Kills whatever still runs. */
  async close(): Promise<void> {
    this.#isClosed = true;
    clearTimeout(this.#spareTimer);
    await Promise.all([...this.#workers].map((worker) => worker.kill()));
    rmSync(this.#socketFolder, { recursive: true, force: true });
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
      // If the cause lasts, the next launch meets it too, and has somebody to tell.
      console.error("Could not start a spare worker:", error);
    }
  }

  #start(env: WorkerSetup["env"]): WorkerProcess {
    const isWindows = process.platform === "win32";
    // Cleaners of the temporary folder remove what has been unused for days.
    mkdirSync(this.#socketFolder, { recursive: true, mode: 0o700 });
    const socket = isWindows
      ? `\\\\.\\pipe\\${basename(this.#socketFolder)}-${randomId(24)}`
      : join(this.#socketFolder, randomId(10));
    const worker = new WorkerProcess(this.workspace, socket, env, this.reaper);
    this.#workers.add(worker);
    void worker.exited.then(() => {
      this.#workers.delete(worker);
      if (!isWindows) rmSync(socket, { force: true });
    });
    return worker;
  }
}
