import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import { ignore } from "../../runtime/base/deferred";
import { rangeOf, SAMPLE_MS } from "../../runtime/contracts/dashboard/activity";
import type { DashboardAction, FromDashboard, ToDashboard } from "../../runtime/contracts/dashboard/messages";
import { FIRST_VIEW } from "../../runtime/contracts/dashboard/tables";
import { rowId } from "../../runtime/views/row-ids";
import type { Folders } from "../folders";
import type { Notifier } from "../notifier";
import { findRow } from "../tree/find-row";
import type { Row } from "../tree/row";
import { DashboardFeed, type DashboardView } from "./dashboard-feed";
import { cancelCases, exportSweep } from "./sweep-actions";

const VIEW_TYPE = "troupe.dashboard";
const RANGE_KEY = "dashboard.rangeMs";

/** The dashboard's tab. Its page is fed by messages, and only while it can be seen. */
export class DashboardPanel implements vscode.WebviewPanelSerializer, vscode.Disposable {
  readonly #serializer = vscode.window.registerWebviewPanelSerializer(VIEW_TYPE, this);
  #panel: vscode.WebviewPanel | undefined;
  #feeding: AbortController | undefined;
  #feed: DashboardFeed | undefined;
  readonly #view: DashboardView;

  constructor(
    private readonly extensionUri: vscode.Uri,
    private readonly folders: Folders,
    private readonly notifier: Notifier,
    private readonly memory: vscode.Memento,
  ) {
    const rangeMs = rangeOf(memory.get(RANGE_KEY)).spanMs;
    this.#view = { rangeMs, sweepId: undefined, curves: undefined, actors: FIRST_VIEW, jobs: FIRST_VIEW };
  }

  /** `sweep` is the array to show in the table, if not the latest. */
  show(sweep?: string): void {
    this.#view.sweepId = sweep;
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
        this.#view.sweepId = message.id;
        return this.#restartFeeding();
      case "pickCurves":
        this.#view.curves = message.choice;
        return this.#restartFeeding();
      case "exportSweep":
        return this.#report(() => exportSweep(this.folders.require(), this.notifier, message.id, message.jobs));
      case "cancelCases":
        return this.#report(() => cancelCases(this.folders.require(), this.notifier, message.id, message.jobs));
      case "pickRange":
        this.#view.rangeMs = message.rangeMs;
        void this.memory.update(RANGE_KEY, message.rangeMs);
        return this.#restartFeeding();
      case "arrange":
        this.#view[message.table] = message.view;
        return this.#restartFeeding();
      case "act":
        return this.#act(message.action, message.row);
      case "remedy":
        if (message.remedy === "logs") return this.#act("logs", rowId.runtime);
        void vscode.commands.executeCommand(
          message.remedy === "start" ? "troupe.startRuntime" : "troupe.restartRuntime",
        );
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
      await this.#feed?.update(this.#view, post);
      await sleep(SAMPLE_MS, undefined, { signal });
    }
  }

  /** Runs what the user has asked for, and shows its failure as that of a command is shown. */
  #report(action: () => Promise<void>): void {
    Promise.resolve()
      .then(action)
      .catch((error: unknown) => this.notifier.failure(error));
  }

  #act(action: DashboardAction, id: string): void {
    const status = this.folders.current?.status;
    // An event outlasts the thing that it concerns, and is in the runtime's log too.
    const row = status && (findRow(status, id) ?? (action === "logs" ? findRow(status, rowId.runtime) : undefined));
    if (!row) return this.notifier.info("That is no longer there.");
    void vscode.commands.executeCommand(commandFor(action, row), row);
  }
}

function commandFor(action: DashboardAction, { subject: { kind } }: Row): string {
  const isFailure = kind === "job" || kind === "failedRow" || kind === "failedRequest";
  const commands: Record<DashboardAction, string> = {
    open: "troupe.openRow",
    source: "troupe.goToSource",
    logs: "troupe.showLogs",
    report: "troupe.showReport",
    debug: isFailure ? "troupe.debugFailure" : "troupe.attachDebugger",
    peek: "troupe.peekBatcher",
    addRows: "troupe.addBatcherRows",
    failedBatches: "troupe.showFailedBatches",
    cancel: "troupe.cancelJob",
    retry: "troupe.retryFailedJobs",
  };
  return commands[action];
}
