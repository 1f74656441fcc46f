import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import { ignore } from "../../runtime/base/deferred";
import {
  type DashboardAction,
  type FromDashboard,
  SAMPLE_MS,
  type ToDashboard,
} from "../../runtime/contracts/dashboard/messages";
import type { Folders } from "../folders";
import type { Notifier } from "../notifier";
import { findRow } from "../tree/find-row";
import type { Row } from "../tree/row";
import { DashboardFeed } from "./dashboard-feed";

const VIEW_TYPE = "troupe.dashboard";

/** The dashboard's tab. Its page is fed by messages, and only while it can be seen. */
export class DashboardPanel implements vscode.WebviewPanelSerializer, vscode.Disposable {
  readonly #serializer = vscode.window.registerWebviewPanelSerializer(VIEW_TYPE, this);
  #panel: vscode.WebviewPanel | undefined;
  #feeding: AbortController | undefined;
  #feed: DashboardFeed | undefined;
  #sweep: string | undefined;

  constructor(
    private readonly extensionUri: vscode.Uri,
    private readonly folders: Folders,
    private readonly notifier: Notifier,
  ) {}

  /** `sweep` is the array to show in the table, if not the latest. */
  show(sweep?: string): void {
    this.#sweep = sweep;
    if (this.#panel) return this.#panel.reveal();
    this.#adopt(vscode.window.createWebviewPanel(VIEW_TYPE, "Troupe Dashboard", vscode.ViewColumn.Active));
  }

  deserializeWebviewPanel(panel: vscode.WebviewPanel): Promise<void> {
    this.#panel?.dispose();
    this.#adopt(panel);
    return Promise.resolve();
  }

  dispose(): void {
    this.#feeding?.abort();
    this.#serializer.dispose();
  }

  #adopt(panel: vscode.WebviewPanel): void {
    this.#panel = panel;
    const { webview } = panel;
    const folder = vscode.Uri.joinPath(this.extensionUri, "dist", "webview");
    const url = (name: string): string => webview.asWebviewUri(vscode.Uri.joinPath(folder, name)).toString();
    const policy = `default-src 'none'; script-src ${webview.cspSource}; style-src ${webview.cspSource}`;
    panel.iconPath = vscode.Uri.joinPath(this.extensionUri, "media", "icon.png");
    webview.options = { enableScripts: true, localResourceRoots: [folder] };
    webview.html = `<!doctype html><html lang="en"><head><meta charset="utf-8"><title>Troupe Dashboard</title>
      <meta http-equiv="Content-Security-Policy" content="${policy}"><link rel="stylesheet" href="${url("dashboard.css")}">
      <script defer src="${url("main.js")}"></script></head><body></body></html>`;
    webview.onDidReceiveMessage((message: FromDashboard) => this.#receive(message));
    // The editor discards a hidden page, and loads a new one when the tab is shown. Feeding resumes at its "ready".
    panel.onDidChangeViewState(() => {
      if (!panel.visible) this.#feeding?.abort();
    });
    panel.onDidDispose(() => {
      this.#feeding?.abort();
      if (this.#panel === panel) this.#panel = undefined;
    });
  }

  #receive(message: FromDashboard): void {
    switch (message.kind) {
      case "ready":
        // A new page has been told nothing yet.
        this.#feed = new DashboardFeed(this.folders);
        return this.#restartFeeding();
      case "pickSweep":
        this.#sweep = message.id;
        return this.#restartFeeding();
      case "act":
        return this.#act(message.action, message.row);
      case "start":
        void vscode.commands.executeCommand("troupe.startRuntime");
    }
  }

  /** Updates the page at once, and at regular intervals from then on. */
  #restartFeeding(): void {
    this.#feeding?.abort();
    this.#feeding = new AbortController();
    this.#keepFeeding(this.#feeding.signal).catch(ignore);
  }

  async #keepFeeding(signal: AbortSignal): Promise<void> {
    const post = (message: ToDashboard): void => void this.#panel?.webview.postMessage(message);
    for (;;) {
      await this.#feed?.update(this.#sweep, post);
      await sleep(SAMPLE_MS, undefined, { signal });
    }
  }

  #act(action: DashboardAction, id: string): void {
    const status = this.folders.current?.status;
    const row = status && findRow(status, id);
    if (!row) return this.notifier.info("That is no longer there.");
    void vscode.commands.executeCommand(commandFor(action, row), row);
  }
}

function commandFor(action: DashboardAction, { subject: { kind } }: Row): string {
  const commands: Record<DashboardAction, string> = {
    source: "troupe.goToSource",
    logs: "troupe.showLogs",
    report: "troupe.showReport",
    debug: kind === "job" || kind === "failedRow" ? "troupe.debugFailure" : "troupe.attachDebugger",
  };
  return commands[action];
}
