import { ignore, settlesWithin } from "../../base/deferred";
import { PromiseCache } from "../../base/promise-cache";
import { unlessAborted } from "../../base/unless-aborted";
import { hasCode, troupeError, TroupeError } from "../../contracts/errors/errors";
import { explain, explainedError, explanationOf, withLogTail } from "../../contracts/errors/explanation";
import type { CodeRef } from "../../contracts/target";
import type { CodeUse, ExportDescription, WorkerSetup } from "../../contracts/worker";
import type { LocalWorkers } from "./local-workers";
import type { WorkerProcess } from "./worker-process";

const LOAD_LIMIT_S = 60;
/** How long a worker that has described some code is kept for that code's first actor. */
const KEEP_PRELOADED_MS = 2000;
const KEEP_DESCRIPTION_MS = 60_000;

/** A worker that is running the top level of a file, and how many requests wait for it. */
interface Load {
  readonly worker: WorkerProcess;
  waiting: number;
  /** Set once all of the requests have given up. Resolves when the load is over and forgotten. */
  abandoned?: Promise<void>;
}

/**
 * Has a worker load some code and say what the export is, since the runtime itself runs no user code. That worker goes on
 * to host the code's first actor, so the code is loaded only once.
 */
export class Describer {
  readonly #descriptions = new PromiseCache<ExportDescription>(KEEP_DESCRIPTION_MS);
  readonly #loads = new Map<string, Load>();
  readonly #preloaded = new Map<string, WorkerProcess>();

  constructor(private readonly workers: LocalWorkers) {}

  /** Requests for the same export share one load, which is ended if all of them give up. */
  async describe(code: CodeRef, use: CodeUse, setup: WorkerSetup, signal?: AbortSignal): Promise<ExportDescription> {
    signal?.throwIfAborted();
    const key = workerKey(code, use, setup) + code.exportName;
    // A new request must not be given the failure of a load that is being ended.
    const abandoned = this.#loads.get(key)?.abandoned;
    if (abandoned) {
      await abandoned;
      return this.describe(code, use, setup, signal);
    }
    const description = this.#descriptions.get(key, () => this.#load(key, code, use, setup));
    const load = this.#loads.get(key);
    if (!load) return description;

    load.waiting++;
    try {
      return await unlessAborted(description, signal);
    } finally {
      load.waiting--;
      if (load.waiting === 0 && this.#loads.get(key) === load) {
        load.abandoned = description.then(ignore, ignore);
        await load.worker.kill("was ended, because nobody waited for it any more");
      }
    }
  }

  /** The worker that has just loaded the code with this `workerKey`, if there is one. The caller must end it. */
  takePreloaded(key: string): WorkerProcess | undefined {
    const worker = this.#preloaded.get(key);
    this.#preloaded.delete(key);
    return worker?.hasExited ? undefined : worker;
  }

  async #load(key: string, code: CodeRef, use: CodeUse, setup: WorkerSetup): Promise<ExportDescription> {
    const worker = this.workers.launch(setup);
    const load: Load = { worker, waiting: 0 };
    this.#loads.set(key, load);
    try {
      const loading = worker.ask("describe", code, use);
      if (!(await settlesWithin(loading, LOAD_LIMIT_S * 1000))) {
        const message = `The top level of ${code.file} was still running after ${LOAD_LIMIT_S} s. Move slow work into onStart().`;
        throw troupeError("LOAD_FAILED", message);
      }
      const description = await loading;
      // The answer may have been on its way when the worker was killed.
      if (!load.abandoned) this.#keepPreloaded(workerKey(code, use, setup), worker);
      return description;
    } catch (error) {
      await worker.kill();
      // A server that has not come to listen has often printed the reason.
      if (use === "replica" && error instanceof TroupeError && hasCode(error, "INVALID_TARGET", "EXPORT_NOT_FOUND")) {
        throw explainedError(error.code, withLogTail(error.message, worker.recentOutput));
      }
      if (!hasCode(error, "WORKER_DIED")) throw error;
      throw explainedError("LOAD_FAILED", explain(`Loading ${code.file} failed: `, explanationOf(error)));
    } finally {
      this.#loads.delete(key);
    }
  }

  /** Keeps the worker for a moment, in place of any earlier one with this key, and kills it if no actor takes it. */
  #keepPreloaded(key: string, worker: WorkerProcess): void {
    void this.takePreloaded(key)?.kill();
    this.#preloaded.set(key, worker);
    const expire = (): void => {
      if (this.#preloaded.get(key) === worker) void this.takePreloaded(key)?.kill();
    };
    setTimeout(expire, KEEP_PRELOADED_MS).unref();
  }
}

/** A worker is reused only for the same bundle and environment, which this key stands for. */
export function workerKey(code: CodeRef | undefined, use: CodeUse, setup: WorkerSetup): string {
  // Which server has been taken over depends on the export.
  const servedExport = use === "replica" ? code?.exportName : undefined;
  return JSON.stringify([code?.bundle, servedExport, setup]);
}
