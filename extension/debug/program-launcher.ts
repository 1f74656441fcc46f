import { randomUUID } from "node:crypto";
import { join } from "node:path";
import * as vscode from "vscode";
import { DEBUG_WATCH_VARIABLE } from "../../runtime/contracts/debug/target";
import { AUTOSCALER_VARIABLE } from "../../runtime/sdk/tools/data";
import type { Folders } from "../folders";
import type { Notifier } from "../notifier";
import { CLI_PATH } from "../run-cli";
import type { RuntimeMonitor } from "../runtime-monitor";
import { type ActiveWatch, type Attacher, sourceSettings } from "./attacher";

export const CURRENT_FILE = { type: "troupe", request: "launch", name: "Troupe: current file", program: "${file}" };

interface LaunchSettings extends vscode.DebugConfiguration {
  readonly program?: string;
  readonly args?: string[];
  readonly env?: Record<string, string>;
}

/** The `troupe` debug configuration. It becomes a Node launch of `troupe run`, with a watch for the workers that it uses. */
export class ProgramLauncher implements vscode.DebugConfigurationProvider, vscode.Disposable {
  readonly #watches = new Map<string, ActiveWatch>();
  readonly #subscriptions = [
    vscode.debug.registerDebugConfigurationProvider("troupe", this),
    vscode.debug.registerDebugConfigurationProvider(
      "troupe",
      { provideDebugConfigurations: () => [CURRENT_FILE] },
      vscode.DebugConfigurationProviderTriggerKind.Dynamic,
    ),
    vscode.debug.onDidStartDebugSession(
      (session) => void this.#started(session).catch((error: unknown) => this.notifier.failure(error)),
    ),
    vscode.debug.onDidTerminateDebugSession(({ configuration }) => {
      this.#watches.get(configuration.troupeWatch as string)?.end();
      this.#watches.delete(configuration.troupeWatch as string);
    }),
  ];

  constructor(
    private readonly folders: Folders,
    private readonly attacher: Attacher,
    private readonly notifier: Notifier,
  ) {}

  async resolveDebugConfiguration(
    folder: vscode.WorkspaceFolder | undefined,
    given: LaunchSettings,
  ): Promise<vscode.DebugConfiguration | undefined> {
    const { program, args = [], env, ...rest } = { ...CURRENT_FILE, ...given };
    try {
      const monitor = this.#monitorOf(folder);
      const { workspace } = monitor.client;
      const { node, environment } = await monitor.findNode();
      // The watch has to be there before the program's first request.
      const { id } = await this.#watch(randomUUID(), folder);
      return {
        ...sourceSettings(workspace.root, join(workspace.bundleFolder("*"), "*.mjs")),
        console: "internalConsole",
        internalConsoleOptions: "openOnSessionStart",
        outputCapture: "std",
        ...rest,
        type: "node",
        troupeWatch: id,
        runtimeExecutable: node.path,
        program: CLI_PATH,
        args: [`--workspace=${workspace.root}`, "run", program, "--", ...args],
        env: {
          PATH: environment.PATH,
          [AUTOSCALER_VARIABLE]: environment[AUTOSCALER_VARIABLE],
          ...(node.isElectron && { ELECTRON_RUN_AS_NODE: "1" }),
          ...env,
          ...(!given.noDebug && { [DEBUG_WATCH_VARIABLE]: id }),
        },
      };
    } catch (error) {
      this.notifier.failure(error);
      // Returning nothing cancels the launch.
      return undefined;
    }
  }

  dispose(): void {
    for (const subscription of this.#subscriptions) subscription.dispose();
  }

  /** A restart may reuse a configuration whose watch has ended. The watch is then begun again, under the same id. */
  async #started(session: vscode.DebugSession): Promise<void> {
    const id = session.configuration.troupeWatch as string | undefined;
    if (!id) return;
    const watch = this.#watches.get(id) ?? (await this.#watch(id, session.workspaceFolder));
    watch.parent = session;
  }

  #monitorOf(folder: vscode.WorkspaceFolder | undefined): RuntimeMonitor {
    return (folder && this.folders.of(folder.uri)) ?? this.folders.require();
  }

  async #watch(id: string, folder: vscode.WorkspaceFolder | undefined): Promise<ActiveWatch> {
    const { client } = this.#monitorOf(folder);
    const watch = await this.attacher.watch(client, { kind: "program" }, { id, isLaunched: true });
    this.#watches.set(id, watch);
    return watch;
  }
}
