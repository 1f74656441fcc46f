import { readdirSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { ignore } from "../../base/deferred";
import { randomId } from "../../base/ids";
import { messageOf } from "../../base/thrown";
import { count } from "../../base/words";
import type { Impairment } from "../../contracts/condition";
import { findSocket, makeSocketFolder, removeSocketFolder, restoreSocketFolder } from "../../rpc/socket-folder";
import type { WorkerProcess } from "./worker-process";

interface WatchedSocket {
  readonly worker: WorkerProcess;
  /** False while the worker starts, when the socket is not yet expected to be there. */
  hasListened: boolean;
  /** Set while the worker is being asked to listen again. */
  mending?: Promise<void> | undefined;
  /** Why the worker could not listen again. */
  failure?: string | undefined;
}

/**
 * Owns the folder of the workers' sockets. When the system's temporary files are cleaned, the workers live on but nobody
 * can connect to them. `mend` finds the sockets that are gone, and has their workers listen again under the same names.
 */
export class WorkerSockets {
  readonly folder = makeSocketFolder();
  /** By the socket's name. */
  readonly #watched = new Map<string, WatchedSocket>();
  #folderFailure: string | undefined;

  /** A path at which nothing listens yet, and that only this user can reach. */
  newName(): string {
    return this.#prefix + randomId(process.platform === "win32" ? 24 : 10);
  }

  /** Whether `path` has the form that `newName` gives, and so cannot lead to a socket of some other program. */
  isName(path: string): boolean {
    return path.startsWith(this.#prefix) && /^\w+$/.test(path.slice(this.#prefix.length));
  }

  /** Looks after the worker's socket, and removes it when the worker has ended. */
  watch(worker: WorkerProcess): void {
    // A pipe is no file, so nothing can remove it.
    if (process.platform === "win32") return;
    const watched: WatchedSocket = { worker, hasListened: false };
    this.#watched.set(worker.socket, watched);
    worker.ask("listen").then(() => {
      watched.hasListened = true;
    }, ignore);
    void worker.exited.then(() => {
      this.#watched.delete(worker.socket);
      rmSync(findSocket(worker.socket), { force: true });
    });
  }

  /**
   * Mends all the sockets that are gone. Resolves when the named ones are back, or cannot be brought back. A worker that
   * is busy listens again only when its code yields.
   */
  async mend(names: readonly string[] = [...this.#watched.keys()]): Promise<void> {
    if (this.#watched.size === 0) return;
    try {
      const present = new Set(readdirSync(restoreSocketFolder(this.folder)));
      this.#folderFailure = undefined;
      for (const [name, watched] of this.#watched) {
        if (present.has(basename(name))) watched.failure = undefined;
        else if (watched.hasListened) watched.mending ??= listenAgain(watched);
      }
    } catch (error) {
      this.#folderFailure = messageOf(error);
    }
    await Promise.all(names.map(async (name) => this.#watched.get(name)?.mending));
  }

  /** What the latest `mend` has not been able to put right yet. */
  get impairment(): Impairment | undefined {
    const lost = [...this.#watched.values()].filter((each) => each.mending !== undefined || each.failure !== undefined);
    const failure = this.#folderFailure ?? lost.find((each) => each.failure)?.failure;
    if (failure !== undefined) {
      const message = `it cannot keep its workers' sockets in ${this.folder} (${failure}). Mend that; Troupe keeps trying.`;
      return { kind: "FAILING", message };
    }
    if (lost.length === 0) return undefined;
    const pids = lost.map(({ worker }) => worker.pid).join(", ");
    const message = `the temporary folder was cleaned, and ${count(lost.length, "busy worker")} (process ${pids}) cannot be reached. A worker can be reached again once its code yields.`;
    return { kind: "FAILING", message };
  }

  close(): void {
    this.#watched.clear();
    removeSocketFolder(this.folder);
  }

  get #prefix(): string {
    return process.platform === "win32" ? `\\\\.\\pipe\\${basename(this.folder)}-` : join(this.folder, "/");
  }
}

async function listenAgain(watched: WatchedSocket): Promise<void> {
  try {
    await watched.worker.ask("listen");
    watched.failure = undefined;
  } catch (error) {
    watched.failure = messageOf(error);
  }
  watched.mending = undefined;
}
