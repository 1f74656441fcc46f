import { join } from "node:path";
import * as vscode from "vscode";
import { ignore } from "../runtime/base/deferred";
import { messageOf } from "../runtime/base/thrown";
import { locationOf } from "../runtime/contracts/errors/stack";
import { CONFIG_FILE } from "../runtime/contracts/names";
import { IF_CONNECTED } from "../runtime/sdk/tools/connection";
import { SourceWatcher } from "../runtime/sdk/tools/source-watcher";
import type { Folders } from "./folders";
import type { Notifier } from "./notifier";
import type { RuntimeMonitor } from "./runtime-monitor";

/** While watching is on, saving a file redeploys what was made from that file. Failures go to the Problems panel. */
export class DeployWatcher implements vscode.Disposable {
  readonly #diagnostics = vscode.languages.createDiagnosticCollection("Troupe");
  readonly #subscription: vscode.Disposable;
  /** What could not be deployed at the last try, by deployment. It is tried again at each save. */
  readonly #failures = new Map<string, unknown>();
  #watcher: SourceWatcher | undefined;
  /** The folder that was current when watching was turned on. */
  #monitor: RuntimeMonitor | undefined;
  /** The versions of all deployments at the time when their source files were last asked for. */
  #versions = "";

  constructor(
    private readonly folders: Folders,
    private readonly notifier: Notifier,
  ) {
    this.#subscription = folders.onDidChange(() => void this.#follow().catch(ignore));
  }

  async set(isOn: boolean): Promise<void> {
    this.#monitor = this.folders.require();
    const config = join(this.#monitor.root, CONFIG_FILE);
    this.#watcher?.close();
    this.#watcher = isOn ? new SourceWatcher((files) => this.#redeploy(files, config)) : undefined;
    this.#watcher?.add([config]);
    this.#versions = "";
    this.#failures.clear();
    this.#diagnostics.clear();
    await this.#follow();
    await vscode.commands.executeCommand("setContext", "troupe.watching", isOn);
  }

  dispose(): void {
    this.#watcher?.close();
    this.#subscription.dispose();
    this.#diagnostics.dispose();
  }

  /** Keeps up with the files that deployments are made from. */
  async #follow(): Promise<void> {
    const versions = this.#monitor?.status?.applications
      .flatMap(({ deployments }) => deployments.map(({ version }) => version))
      .join();
    if (!this.#watcher || !this.#monitor || !versions || versions === this.#versions) return;
    this.#versions = versions;
    const sources = await this.#monitor.client.control.request("deployments.sources", {}, IF_CONNECTED);
    this.#watcher.add(sources.flatMap(({ files }) => files));
  }

  async #redeploy(saved: ReadonlySet<string>, config: string): Promise<void> {
    // A save must not start a runtime that the user has stopped.
    if (!this.#monitor?.status) return;
    const { control } = this.#monitor.client;
    const attempt = async (key: string, isAffected: boolean, deploy: () => Promise<unknown>): Promise<void> => {
      const hasFailedBefore = this.#failures.delete(key);
      if (!hasFailedBefore && !isAffected) return;
      await deploy().catch((error: unknown) => {
        this.#failures.set(key, error);
        // The Problems panel can show only what has a place in a file.
        if (!locationOf(error)) this.notifier.failure(error);
      });
    };
    await attempt(CONFIG_FILE, saved.has(config), () => control.request("config.apply", {}));
    const sources = await control.request("deployments.sources", {});
    const keys = new Set([CONFIG_FILE]);
    for (const { application: name, deployment, files } of sources) {
      const key = `${name}#${deployment}`;
      const isAffected = files.some((file) => saved.has(file));
      keys.add(key);
      await attempt(key, isAffected, () => control.request("deployments.redeploy", { name, deployment }));
    }
    // The failures of deployments that have been deleted are forgotten.
    for (const key of this.#failures.keys()) if (!keys.has(key)) this.#failures.delete(key);
    this.#showFailures();
  }

  #showFailures(): void {
    // Deployments that share a broken file fail with the same message, which is shown once.
    const distinct = new Map([...this.#failures.values()].map((error) => [messageOf(error), locationOf(error)]));
    const entries = [...distinct].flatMap(([message, location]): [vscode.Uri, vscode.Diagnostic[]][] => {
      if (!location) return [];
      this.#watcher?.add([location.file]);
      const position = new vscode.Position(location.line - 1, location.column - 1);
      const diagnostic = new vscode.Diagnostic(
        new vscode.Range(position, position),
        `Not deployed; the previous version goes on serving. ${message}`,
      );
      diagnostic.source = "Troupe";
      return [[vscode.Uri.file(location.file), [diagnostic]]];
    });
    if (this.#watcher) this.#watcher.isEager = this.#failures.size > 0;
    this.#diagnostics.clear();
    this.#diagnostics.set(entries);
  }
}
