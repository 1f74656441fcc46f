import { unwatchFile, watchFile } from "node:fs";
import * as vscode from "vscode";
import { messageOf } from "../runtime/base/thrown";
import { useConfigFile } from "../runtime/code/config-file";
import { mendSdk } from "../runtime/code/init-project";
import { hasCode } from "../runtime/contracts/errors/errors";
import type { Status } from "../runtime/contracts/status";
import { VERSION } from "../runtime/contracts/version";
import { Client, type ControlSocket, IF_CONNECTED } from "../runtime/sdk/tools/connection";
import { AUTOSCALER_VARIABLE } from "../runtime/sdk/tools/data";
import { describeOtherVersion } from "../runtime/views/runtime";
import { editorUriOf } from "./editor-uri";
import { findNode, type FoundNode } from "./find-node";
import type { Notifier } from "./notifier";

export type RuntimeState =
  | { readonly kind: "noFolder" | "untrusted" | "stopped" | "starting" }
  | { readonly kind: "connected"; readonly status: Status }
  | { readonly kind: "disconnected"; readonly reason: string; readonly isFrozen?: boolean };

/** The waits before each attempt to bring a crashed runtime back. After the last attempt, the user has to start it. */
const RECONNECT_DELAYS_MS = [1000, 2000, 4000, 8000];
/** A connection that has lasted this long earns a fresh set of attempts. */
const STABLE_MS = 20_000;

/**
 * The window's connection to one folder's runtime, and what it knows of that runtime right now. A runtime that has
 * crashed is started again a few times. A runtime that was stopped stays stopped until a command needs it. While a runtime
 * does not answer, its last status is not shown.
 */
export class RuntimeMonitor implements vscode.Disposable {
  state: RuntimeState = { kind: "stopped" };
  /** A request through this client starts the runtime, unless it is made with `IF_CONNECTED`. */
  readonly client: Client;

  #followed: ControlSocket | undefined;
  /** The latest status from the connection that is followed. */
  #latest: Status | undefined;
  #reconnects = 0;
  #reconnectTimer: NodeJS.Timeout | undefined;
  #isAwaitingThaw = false;
  #isDisposed = false;

  /** With `mayStart`, the runtime of a folder that uses Troupe is started at once, and not only by a command. */
  constructor(
    readonly root: string,
    mayStart: boolean,
    private readonly log: vscode.LogOutputChannel,
    private readonly notifier: Notifier,
    private readonly changed: () => void,
  ) {
    const launcher = async (): Promise<FoundNode> => {
      const found = await this.findNode();
      log.info(`Starting the runtime with ${found.description}.`);
      return found;
    };
    this.client = Client.at(root, { role: "editor", launcher });
    const { control, workspace } = this.client;
    control.changes.subscribe(() => this.#onControlChange());
    // This is how a runtime that was started from a terminal is noticed. Polling works before the folder exists.
    watchFile(workspace.runtimeFile, { interval: 500, persistent: false }, this.#attach);
    if (mayStart && workspace.isInUse) {
      this.#mendSdk();
      this.start().catch((error: unknown) => {
        // `#follow` has told the user of another version already, with a button that restarts the runtime.
        if (!hasCode(error, "VERSION_MISMATCH")) notifier.failure(error);
      });
    }
  }

  get status(): Status | undefined {
    return this.state.kind === "connected" ? this.state.status : undefined;
  }

  async start(): Promise<void> {
    const { control } = this.client;
    clearTimeout(this.#reconnectTimer);
    try {
      await control.connect();
    } catch (error) {
      this.#set({ kind: "disconnected", reason: messageOf(error) });
      throw error;
    }
  }

  async stop(): Promise<void> {
    clearTimeout(this.#reconnectTimer);
    const outcome = await this.client.control.stopRuntime();
    if (outcome?.warnings.length) this.notifier.warn(outcome.warnings.join(" "));
    this.#set({ kind: "stopped" });
  }

  /** The Node, and its environment, that a runtime started from this window gets. */
  async findNode(): Promise<FoundNode> {
    const settings = vscode.workspace.getConfiguration("troupe", editorUriOf(this.root));
    const autoscaler = settings.get("clusterAutoscaler", "");
    const environment = { ...process.env, ...(/^V\d$/.test(autoscaler) && { [AUTOSCALER_VARIABLE]: autoscaler }) };
    return findNode({ setting: settings.get("nodePath", "").trim(), cwd: this.client.workspace.root, environment });
  }

  dispose(): void {
    this.#isDisposed = true;
    clearTimeout(this.#reconnectTimer);
    unwatchFile(this.client.workspace.runtimeFile, this.#attach);
    this.#followed = undefined;
    this.client.close();
  }

  readonly #attach = (): void => void this.client.control.attach();

  /** An update of the extension removes the folder that the project's `node_modules/troupe` leads to. */
  #mendSdk(): void {
    try {
      mendSdk(this.client.workspace);
    } catch (error) {
      this.log.warn(`Could not put node_modules/troupe back: ${messageOf(error)}`);
    }
  }

  #onControlChange(): void {
    const { control } = this.client;
    const { socket, isStarting } = control;
    if (control.isFrozen) {
      this.#set({ kind: "disconnected", reason: control.unresponsive().message, isFrozen: true });
      if (!socket?.isOpen) void this.#reconnectAfterThaw();
      return;
    }
    if (socket?.isOpen && !socket.isStopping) {
      if (socket !== this.#followed) void this.#follow(socket);
      else if (this.#latest) this.#show(this.#latest);
      return;
    }
    if (isStarting) this.#set({ kind: "starting" });
    else if (this.state.kind === "starting") this.#set({ kind: "stopped" });
  }

  /** Takes the status from a new connection until that closes, and then decides whether to bring the runtime back. */
  async #follow(socket: ControlSocket): Promise<void> {
    this.#followed = socket;
    this.#latest = undefined;
    clearTimeout(this.#reconnectTimer);
    const sinceMs = performance.now();
    const { version } = socket.greeting;
    if (version !== VERSION) {
      const restart = (): Promise<void> => this.stop().then(() => this.start());
      this.notifier.warn(describeOtherVersion(version), { "Restart Runtime": restart });
    }
    socket.onStatus = (status) => this.#show(status);
    try {
      const status = await this.client.control.request("status.subscribe", {}, IF_CONNECTED);
      this.log.info(`Connected to runtime process ${status.runtime.pid}, on Node ${status.runtime.node.version}.`);
      if (status.runtime.warnings.length > 0) this.notifier.warn(status.runtime.warnings.join(" "));
      this.#show(status);
    } catch (error) {
      if (socket.isOpen) this.#set({ kind: "disconnected", reason: messageOf(error) });
    }

    await socket.closed;
    if (this.#followed !== socket || this.client.control.isStarting || this.#isAwaitingThaw) return;
    // A runtime whose folder has been moved or deleted is not wanted back at the old path.
    if (socket.isStopping || !this.client.workspace.isInUse) return this.#set({ kind: "stopped" });
    if (performance.now() - sinceMs > STABLE_MS) this.#reconnects = 0;
    this.log.warn("The connection to the runtime was lost.");
    this.#reconnectLater();
  }

  /** A frozen runtime has not crashed, and is waited for without a limit. Each attempt to attach takes some seconds. */
  async #reconnectAfterThaw(): Promise<void> {
    const { control, workspace } = this.client;
    if (this.#isAwaitingThaw) return;
    this.#isAwaitingThaw = true;
    while (control.isFrozen && !control.socket?.isOpen && !this.#isDisposed) await control.attach();
    this.#isAwaitingThaw = false;
    if (control.socket?.isOpen || control.isStarting) return;
    // Only a runtime that stops in good order removes its address.
    if (workspace.readLocalAddress()) this.#reconnectLater();
    else this.#set({ kind: "stopped" });
  }

  #show(status: Status): void {
    this.#latest = status;
    this.#set({ kind: "connected", status });
  }

  #reconnectLater(failure?: string): void {
    if (this.#isDisposed || this.#isAwaitingThaw) return;
    const delayMs = RECONNECT_DELAYS_MS[this.#reconnects];
    this.#reconnects++;
    const reason = delayMs
      ? "The runtime has crashed, and is about to be started again."
      : "The runtime keeps crashing.";
    this.#set({ kind: "disconnected", reason: failure ?? reason });
    const failed = (error: unknown): void => this.#reconnectLater(messageOf(error));
    if (delayMs) this.#reconnectTimer = setTimeout(() => void this.start().catch(failed), delayMs);
  }

  #set(state: RuntimeState): void {
    if (state.kind === "disconnected" && this.state.kind !== "disconnected") this.log.warn(state.reason);
    this.state = state;
    useConfigFile(this.root, this.status?.runtime.configFile);
    if (!this.#isDisposed) this.changed();
  }
}
