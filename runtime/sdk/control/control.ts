import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { ChangeNotifier } from "../../base/change-notifier";
import { ignore } from "../../base/deferred";
import { isRunning } from "../../base/is-running";
import { currentNode } from "../../base/node-executable";
import type { Method, Params, Result } from "../../contracts/control";
import { clientClosed, runtimeStopped } from "../../contracts/errors/connection";
import { hasCode, troupeError } from "../../contracts/errors/errors";
import { toWireError } from "../../contracts/errors/wire-error";
import type { ActorLocation, IncarnationOutcome } from "../../contracts/routing";
import type { ClientRole } from "../../contracts/runtime";
import { PROTOCOL_VERSION, VERSION } from "../../contracts/version";
import { clusterRelay, processRole } from "../../rpc/process-role";
import type { Workspace } from "../../storage/workspace";
import { ConnectionEnded, ControlSocket } from "./control-socket";
import { type Launcher, launchRuntime } from "./launch";

const REACH_MS = 30_000;
const MAX_RECONNECTS = 5;

export interface ControlOptions {
  readonly role: ClientRole;
  /** What to start a runtime with. Default: this process's own Node and environment. */
  readonly launcher?: () => Promise<Launcher>;
}

export interface RequestOptions {
  /** A request in the background does not keep the process alive. */
  readonly background?: boolean;
  /** Asked before a new connection is made for the request, since that may start the runtime. */
  readonly isStillWanted?: () => boolean;
}

/** For a request that is not worth starting a runtime for. */
export const IF_CONNECTED: RequestOptions = { isStillWanted: () => false };

/** A client's line to the runtime of one workspace. It connects, starts the runtime and reconnects on demand. */
export class Control {
  /** Fires when a connection is being made, has been made, or has ended. */
  readonly changes = new ChangeNotifier();
  /** The latest connection, which may have ended. */
  socket: ControlSocket | undefined;

  #reaching: Promise<ControlSocket> | undefined;
  #attaching: Promise<ControlSocket | undefined> | undefined;
  #isClosed = false;
  /** Whether the latest attempt to connect found a runtime that lives and does not answer. */
  #isFrozen = false;

  constructor(
    readonly workspace: Workspace,
    private readonly options: ControlOptions,
  ) {}

  get isStarting(): boolean {
    return this.#reaching !== undefined;
  }

  async request<M extends Method>(method: M, params: Params<M>, options: RequestOptions = {}): Promise<Result<M>> {
    for (let attempt = 0; ; attempt++) {
      const socket = await this.connect(options.isStillWanted);
      try {
        return await socket.request(method, params, options.background);
      } catch (error) {
        if (!(error instanceof ConnectionEnded)) throw error;
        if (this.#isClosed) throw clientClosed();
        const isSafe = socket.isStopping || (await isIdempotent(method));
        if (isSafe && attempt < MAX_RECONNECTS) continue;
        const message = `The Troupe runtime went away before it answered. See ${this.workspace.runtimeLog}, and check with "troupe status" whether the request took effect.`;
        throw troupeError("RUNTIME_UNAVAILABLE", message);
      }
    }
  }

  /** What became of an incarnation that this process has lost touch with. */
  async outcomeOf({ id, incarnation }: ActorLocation): Promise<IncarnationOutcome> {
    try {
      // Asking must not start a runtime that the user has just stopped.
      return await this.request("actors.fate", { id, incarnation }, { isStillWanted: () => !this.socket?.isStopping });
    } catch (error) {
      if (hasCode(error, "RUNTIME_STOPPED")) return { hasEnded: true, error: toWireError(error) };
      throw error;
    }
  }

  /** The connection, starting the runtime if there is none. */
  async connect(isStillWanted = (): boolean => true): Promise<ControlSocket> {
    if (this.socket?.isOpen) {
      // If this process has been busy, the news that the runtime is gone may still be unread. Two turns include a read.
      await nextTurn();
      await nextTurn();
    }
    if (this.#isClosed) throw clientClosed();
    if (this.socket?.isOpen && !this.socket.isStopping) return compatible(this.socket);
    if (!isStillWanted()) throw runtimeStopped();
    if (!this.#reaching) {
      this.#reaching = this.#reach().finally(() => {
        this.#reaching = undefined;
        this.changes.notify();
      });
      this.changes.notify();
    }
    return this.#reaching;
  }

  /** The connection if a runtime is running; it starts none. */
  attach(): Promise<ControlSocket | undefined> {
    if (this.socket?.isOpen) return Promise.resolve(this.socket);
    return (this.#attaching ??= this.#open().finally(() => (this.#attaching = undefined)));
  }

  /** Stops the runtime and waits until it and its workers are gone. Says whether one was running. */
  async stopRuntime(): Promise<boolean> {
    const socket = await this.attach();
    if (!socket && this.#isFrozen) throw this.#unresponsive();
    if (!socket) return false;
    await socket.request("runtime.stop", {}).catch(ignore);
    await socket.holding(socket.closed);
    return true;
  }

  close(): void {
    this.#isClosed = true;
    this.socket?.close();
  }

  async #reach(): Promise<ControlSocket> {
    const deadline = performance.now() + REACH_MS;
    let nextLaunch = 0;
    for (;;) {
      const socket = await this.attach();
      if (this.#isClosed) throw clientClosed();
      if (socket && !socket.isStopping) return compatible(socket);
      // A worker ends with its runtime, so it never has a reason to start another.
      if (this.options.role === "worker") throw isJobOnCluster() ? noWayHome() : runtimeStopped();
      if (performance.now() > deadline) throw this.#unresponsive();
      if (socket || performance.now() < nextLaunch) {
        await sleep(20);
        continue;
      }
      const launcher = (await this.options.launcher?.()) ?? { node: currentNode(), environment: process.env };
      const [outcome] = await Promise.all([launchRuntime(this.workspace, launcher), import("ws")]);
      // Whoever holds the lock is about to publish an address, or to let go.
      if (outcome === "taken") nextLaunch = performance.now() + 1000;
    }
  }

  async #open(): Promise<ControlSocket | undefined> {
    const address = this.workspace.readRuntimeAddress();
    const socket = address && (await ControlSocket.open(address, this.options.role));
    this.#isFrozen = address !== undefined && socket === "silent" && isRunning(address.pid);
    if (typeof socket !== "object") return undefined;
    const isOwn = clusterRelay() !== undefined || socket.greeting.stateFolder === this.workspace.stateFolder;
    if (this.#isClosed || !isOwn) return void socket.close();
    this.socket = socket;
    void socket.closed.then(() => this.changes.notify());
    this.changes.notify();
    return socket;
  }

  #unresponsive(): Error {
    const pid = this.workspace.readRuntimeAddress()?.pid;
    const message = `A Troupe runtime holds this workspace but does not answer. End ${pid ? `process ${pid}` : "it"} and try again; nothing stored is lost.`;
    return troupeError("RUNTIME_UNAVAILABLE", message);
  }
}

/** The methods' schemas are loaded only here, after a crash, so that they do not slow the start of every program. */
async function isIdempotent(method: Method): Promise<boolean> {
  const { controlMethods } = await import("../../contracts/control");
  return controlMethods[method].idempotent;
}

function isJobOnCluster(): boolean {
  const role = processRole();
  return role.kind === "job" && role.job.isOnCluster === true;
}

function noWayHome(): Error {
  const message =
    "A job on a cluster has no connection to the runtime, so it can use no actors, handles or other jobs.";
  return troupeError("RUNTIME_UNAVAILABLE", `${message} Pass it plain values, or make it an actor on that cluster.`);
}

function compatible(socket: ControlSocket): ControlSocket {
  const { protocol, version } = socket.greeting;
  if (protocol === PROTOCOL_VERSION) return socket;
  const message = `This is Troupe ${VERSION}, and the running runtime is ${version}, which it cannot talk to. Run "troupe stop" and try again.`;
  throw troupeError("VERSION_MISMATCH", message);
}
