import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { ChangeNotifier } from "../../base/change-notifier";
import { ignore } from "../../base/deferred";
import { isRunning } from "../../base/is-running";
import { KeepAlive } from "../../base/keep-alive";
import { currentNode } from "../../base/node-executable";
import type { Method, Params, Result } from "../../contracts/control";
import { clientClosed, hasCode, runtimeStopped, troupeError } from "../../contracts/errors/errors";
import { toWireError } from "../../contracts/errors/wire-error";
import type { ActorLocation, IncarnationOutcome } from "../../contracts/routing";
import type { ClientRole } from "../../contracts/runtime";
import type { Status } from "../../contracts/status";
import { PROTOCOL_VERSION, VERSION } from "../../contracts/version";
import { clusterRelay, processRole } from "../../rpc/process-role";
import { refuseIfHeldElsewhere } from "../../storage/lock/in-use";
import type { Workspace } from "../../storage/workspace";
import { ConnectionEnded, ControlSocket } from "./control-socket";
import { refuse } from "./earlier-runtime";
import { type Launcher, launchRuntime } from "./launch";

/** How long a client tries to connect to a runtime or to start one. */
const CONNECT_LIMIT_MS = 30_000;
const POLL_MS = 20;
/** How long a client waits before it launches a runtime again, after it has found the lock taken. */
const RELAUNCH_MS = 1000;
const MAX_RESENDS = 5;
/** A runtime that has just been thawed needs a moment to answer the pings that have waited for it. */
const THAW_MS = 1000;

export interface ControlOptions {
  readonly role: ClientRole;
  /** What to start a runtime with. Default: this process's own Node and environment. */
  readonly launcher?: () => Promise<Launcher>;
}

export interface RequestOptions {
  /** A request in the background does not keep the process alive. */
  readonly background?: boolean;
  /**
   * Asked before a new connection is made, which may start the runtime. On `false`, the request fails with
   * `RUNTIME_STOPPED`.
   */
  readonly isStillWanted?: () => boolean;
}

export interface StopOutcome {
  /** A sentence for each thing that the stop has cut short. */
  readonly warnings: readonly string[];
}

/** For a request that is not worth starting a runtime for. */
export const IF_CONNECTED: RequestOptions = { isStillWanted: () => false };

/**
 * A client's control connection to the runtime of one workspace. It connects, starts the runtime and reconnects on
 * demand.
 *
 * If the connection ends before a request is answered, the request is sent again only where that is safe: its method is
 * idempotent, or the runtime had announced that it was stopping, and so did not carry the request out.
 */
export class Control {
  /** Fires when a connection is being made, has been made or has ended, and when the runtime freezes or thaws. */
  readonly changes = new ChangeNotifier();
  /** The latest connection, which may have ended. */
  socket: ControlSocket | undefined;

  /** The attempt in progress to connect, with leave to start a runtime. */
  #connecting: Promise<ControlSocket> | undefined;
  /** The attempt in progress to connect to a runtime that is already running. */
  #attaching: Promise<ControlSocket | undefined> | undefined;
  readonly #closing = new AbortController();
  /** When a runtime that lives was last found not to answer. It is unset as soon as that runtime answers or is gone. */
  #frozenAtMs: number | undefined;

  constructor(
    readonly workspace: Workspace,
    private readonly options: ControlOptions,
  ) {}

  get isStarting(): boolean {
    return this.#connecting !== undefined;
  }

  /** Whether the runtime lives and has not answered for several seconds. It may be frozen, or merely busy. */
  get isFrozen(): boolean {
    return this.#frozenAtMs !== undefined;
  }

  get #isClosed(): boolean {
    return this.#closing.signal.aborted;
  }

  /** Unlike other requests, this one does not outwait a runtime that is frozen, since that is what it is to find out. */
  async status(): Promise<Status> {
    const keepAlive = new KeepAlive();
    let isOver = false;
    keepAlive.set(true);
    try {
      return await this.unlessFrozen(
        this.request("status.get", {}, { background: true, isStillWanted: () => !isOver }),
      );
    } finally {
      isOver = true;
      keepAlive.set(false);
    }
  }

  /** Settles as `promise` does, or rejects within some seconds if the runtime does not answer. */
  async unlessFrozen<T>(promise: Promise<T>): Promise<T> {
    const earliestMs = performance.now() + THAW_MS;
    const settled = new AbortController();
    const frozen = this.changes.until(() => (this.#frozenAtMs ?? 0) > earliestMs, settled.signal);
    try {
      return await Promise.race([promise, frozen.then(() => Promise.reject(this.unresponsive()))]);
    } finally {
      settled.abort();
    }
  }

  async request<M extends Method>(method: M, params: Params<M>, options: RequestOptions = {}): Promise<Result<M>> {
    for (let resends = 0; ; resends++) {
      const socket = await this.connect(options.isStillWanted);
      try {
        return await socket.request(method, params, options.background);
      } catch (error) {
        if (!(error instanceof ConnectionEnded)) throw error;
        if (this.#isClosed) throw clientClosed();
        const isSafe = socket.isStopping || (await isIdempotent(method));
        if (isSafe && resends < MAX_RESENDS) continue;
        if (socket.hasTimedOut) {
          throw this.unresponsive(
            'The request will not be carried out, unless it had begun; check with "troupe status".',
          );
        }
        const message = `The Troupe runtime went away before it answered. See ${this.workspace.runtimeLog}, and check with "troupe status" whether the request took effect.`;
        throw troupeError("RUNTIME_UNAVAILABLE", message);
      }
    }
  }

  /** For what an earlier runtime cannot do, and is not asked through `request`. `what` follows "cannot". */
  async refuseEarlierRuntime(what: string): Promise<void> {
    const socket = await this.connect();
    if (socket.earlierRuntime) refuse(what);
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

  /** Gives the connection, and starts the runtime if none is running. */
  async connect(isStillWanted = (): boolean => true): Promise<ControlSocket> {
    if (this.socket?.isOpen) {
      // If this process has been busy, the news that the runtime is gone may still be unread. Two turns of the event
      // loop are sure to include a read from the socket.
      await nextTurn();
      await nextTurn();
    }
    if (this.#isClosed) throw clientClosed();
    if (this.socket?.isOpen && !this.socket.isStopping) return requireCompatible(this.socket);
    if (!isStillWanted()) throw runtimeStopped();
    if (!this.#connecting) {
      this.#connecting = this.#attachOrLaunch().finally(() => {
        this.#connecting = undefined;
        this.changes.notify();
      });
      this.changes.notify();
    }
    return this.#connecting;
  }

  /** Gives the connection if a runtime is running. It never starts a runtime. */
  attach(): Promise<ControlSocket | undefined> {
    if (this.socket?.isOpen) return Promise.resolve(this.socket);
    this.#attaching ??= this.#open().finally(() => {
      this.#attaching = undefined;
    });
    return this.#attaching;
  }

  /** Stops the runtime and waits until it and its workers are gone. Gives nothing if none was running. */
  async stopRuntime(): Promise<StopOutcome | undefined> {
    const socket = await this.attach();
    if (!socket && this.isFrozen) throw this.unresponsive();
    if (!socket) {
      refuseIfHeldElsewhere(this.workspace.stateFolder);
      return undefined;
    }
    try {
      await this.unlessFrozen(socket.request("runtime.stop", {}).catch(ignore));
    } catch (error) {
      // The user is told that the stop has failed, so it must not happen after a thaw.
      socket.close();
      throw error;
    }
    await socket.holding(socket.closed);
    if (socket.hasTimedOut) throw this.unresponsive();
    const hasWithdrawn = this.workspace.readLocalAddress()?.token !== socket.address.token;
    if (hasWithdrawn || socket.stopWarnings.length > 0) return { warnings: socket.stopWarnings };
    return { warnings: [`The runtime ended before it had finished stopping. See ${this.workspace.runtimeLog}.`] };
  }

  close(): void {
    this.#closing.abort();
  }

  /** The error for a runtime that lives and does not answer. `outcome` says what has become of a request. */
  unresponsive(outcome?: string): Error {
    const pid = this.workspace.readLocalAddress()?.pid;
    // A process that is frozen does not act on a plain "kill".
    const command = process.platform === "win32" ? "taskkill /f /pid" : "kill -9";
    const ending = pid ? `End process ${pid} with "${command} ${pid}"` : "End it";
    const problem = "A Troupe runtime holds this workspace but does not answer: it is frozen or very busy.";
    const advice = `${ending} if that lasts, and try again; nothing stored is lost.`;
    return troupeError("RUNTIME_UNAVAILABLE", [problem, outcome, advice].filter(Boolean).join(" "));
  }

  async #attachOrLaunch(): Promise<ControlSocket> {
    const deadlineMs = performance.now() + CONNECT_LIMIT_MS;
    let nextLaunchMs = 0;
    for (;;) {
      const socket = await this.attach();
      if (this.#isClosed) throw clientClosed();
      if (socket && !socket.isStopping) return requireCompatible(socket);
      // A worker ends with its runtime, so it never has a reason to start another.
      if (this.options.role === "worker") throw isJobOnCluster() ? noRuntimeOnCluster() : runtimeStopped();
      if (performance.now() > deadlineMs) throw this.unresponsive();
      // A runtime that is still connected here is stopping, and holds the lock until it has ended.
      if (socket || performance.now() < nextLaunchMs) {
        await sleep(POLL_MS);
        continue;
      }
      const launcher = (await this.options.launcher?.()) ?? { node: currentNode(), environment: process.env };
      // The WebSocket library loads while the runtime starts.
      const [outcome] = await Promise.all([launchRuntime(this.workspace, launcher), import("ws")]);
      // The runtime that holds the lock is about to publish its address, or to let go of the lock.
      if (outcome === "taken") nextLaunchMs = performance.now() + RELAUNCH_MS;
    }
  }

  async #open(): Promise<ControlSocket | undefined> {
    const address = this.workspace.readLocalAddress();
    // The file may be left from a crash, and its port may be some silent stranger's by now.
    const onSilence = (isSilent: boolean): void => this.#noteFrozen(isSilent && isRunning(address?.pid ?? 0));
    const options = { role: this.options.role, signal: this.#closing.signal, onSilence };
    const socket = address && (await ControlSocket.open(address, options));
    onSilence(socket === "silent");
    if (typeof socket !== "object") return undefined;
    // A copied project brings along the address of the original's runtime. On a cluster the folders differ anyway.
    const isOwn = clusterRelay() !== undefined || socket.greeting.stateFolder === this.workspace.stateFolder;
    if (this.#isClosed || !isOwn) {
      socket.close();
      return undefined;
    }
    this.socket = socket;
    void socket.closed.then(() => {
      if (!socket.hasTimedOut) this.#frozenAtMs = undefined;
      this.changes.notify();
    });
    this.changes.notify();
    return socket;
  }

  #noteFrozen(isFrozen: boolean): void {
    if (!isFrozen && !this.isFrozen) return;
    this.#frozenAtMs = isFrozen ? performance.now() : undefined;
    this.changes.notify();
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

function noRuntimeOnCluster(): Error {
  const message =
    "A job on a cluster has no connection to the runtime, so it can use no actors, handles or other jobs.";
  return troupeError("RUNTIME_UNAVAILABLE", `${message} Pass it plain values, or make it an actor on that cluster.`);
}

function requireCompatible(socket: ControlSocket): ControlSocket {
  const { protocol, version } = socket.greeting;
  if (protocol === PROTOCOL_VERSION) return socket;
  const message = `This is Troupe ${VERSION}, and the running runtime is ${version}, which it cannot talk to. Run "troupe stop" and try again.`;
  throw troupeError("VERSION_MISMATCH", message);
}
