import * as vscode from "vscode";
import { ignore } from "../runtime/base/deferred";
import type { ClusterInfo } from "../runtime/contracts/cluster/status";
import { tokensIn, tokenVariable } from "../runtime/contracts/cluster/tokens";
import { IF_CONNECTED } from "../runtime/sdk/tools/connection";
import type { Folders } from "./folders";
import type { RuntimeMonitor } from "./runtime-monitor";

const REFRESH_MS = 5000;

/**
 * Sends each runtime the clusters' tokens from the editor's secret storage. While the Clusters view is open, it also has
 * the current runtime refresh what it knows of the nodes.
 */
export class ClusterMonitor implements vscode.Disposable {
  readonly #subscriptions: vscode.Disposable[];
  readonly #timer = setInterval(() => this.refresh(), REFRESH_MS);
  /** For each folder, the runtime and the clusters that the tokens were last sent for. */
  readonly #sentFor = new WeakMap<RuntimeMonitor, string>();
  #hasClusters = false;
  #isRefreshing = false;

  constructor(
    private readonly folders: Folders,
    private readonly secrets: vscode.SecretStorage,
    private readonly view: vscode.TreeView<unknown>,
  ) {
    this.#subscriptions = [folders.onDidChange(() => this.#follow()), view.onDidChangeVisibility(() => this.refresh())];
  }

  /** An empty token removes the stored one. */
  async setToken({ client }: RuntimeMonitor, cluster: ClusterInfo, token: string): Promise<void> {
    await (token ? this.secrets.store(keyOf(cluster), token) : this.secrets.delete(keyOf(cluster)));
    await client.control.request("cluster.setTokens", {
      tokens: { [tokenVariable(cluster.name)]: token },
    });
  }

  refresh(): void {
    if (!this.view.visible || this.#isRefreshing || !this.#hasClusters) return;
    this.#isRefreshing = true;
    void this.folders.current?.client.control
      .request("cluster.list", {}, IF_CONNECTED)
      .catch(ignore)
      .finally(() => {
        this.#isRefreshing = false;
      });
  }

  dispose(): void {
    clearInterval(this.#timer);
    for (const subscription of this.#subscriptions) subscription.dispose();
  }

  #follow(): void {
    const { current, all } = this.folders;
    // While there is no status, as during a restart, the view stays as it was. This machine is always the first cluster.
    const hasClusters = current?.status ? current.status.clusters.length > 1 : this.#hasClusters;
    if (hasClusters !== this.#hasClusters) {
      this.#hasClusters = hasClusters;
      void vscode.commands.executeCommand("setContext", "troupe.hasClusters", hasClusters);
    }
    for (const monitor of all) this.#sendTokens(monitor).catch(ignore);
  }

  async #sendTokens(monitor: RuntimeMonitor): Promise<void> {
    if (!monitor.status) return;
    const { runtime, clusters } = monitor.status;
    const key = JSON.stringify([runtime.pid, clusters.map(({ name, dashboardUrl }) => [name, dashboardUrl])]);
    if (this.#sentFor.get(monitor) === key) return;
    this.#sentFor.set(monitor, key);
    const tokens = tokensIn(process.env);
    for (const cluster of clusters.filter(({ type }) => type === "ray")) {
      const token = await this.secrets.get(keyOf(cluster));
      if (token) tokens[tokenVariable(cluster.name)] = token;
    }
    await monitor.client.control.request("cluster.setTokens", { tokens }, IF_CONNECTED);
    this.refresh();
  }
}

/** A token is stored by the cluster's address and not by its name, so that it goes only to the cluster that it was given for. */
function keyOf({ dashboardUrl }: ClusterInfo): string {
  return `ray-token ${dashboardUrl ?? ""}`;
}
