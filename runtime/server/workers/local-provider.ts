import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import type { Workspace } from "../../io/workspace";
import { ignore } from "../../protocol/deferred";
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
    this.#spare = this.#start({});
  }

  /** A worker with `env` added to its environment. The caller owns it. */
  launch(env: Record<string, string>): WorkerProcess {
    if (this.#isClosed) throw runtimeStopped();
    if (needsFreshProcess(env)) return this.#setUp(this.#start(env), {});
    const worker = this.#spare && !this.#spare.hasExited ? this.#spare : this.#start({});
    this.#spare = undefined;
    clearTimeout(this.#spareTimer);
    this.#spareTimer = setTimeout(() => (this.#spare = this.#start({})), SPARE_DELAY_MS);
    return this.#setUp(worker, env);
  }

  /** Kills whatever still runs. */
  async close(): Promise<void> {
    this.#isClosed = true;
    clearTimeout(this.#spareTimer);
    await Promise.all([...this.#workers].map((worker) => worker.kill()));
    rmSync(this.#socketFolder, { recursive: true, force: true });
  }

  /** The worker takes requests in order, so nobody needs to wait for this one. If it dies, the next request says so. */
  #setUp(worker: WorkerProcess, env: Record<string, string>): WorkerProcess {
    worker.ask("setUp", { env }).catch(ignore);
    return worker;
  }

  #start(env: Record<string, string>): WorkerProcess {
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
