import * as vscode from "vscode";
import { messageOf } from "../runtime/base/thrown";
import { ClusterMonitor } from "./cluster-monitor";
import { CodeLenses } from "./code-lenses";
import { registerCommands } from "./commands/register";
import { ConfigTargets } from "./config-targets";
import { DashboardPanel } from "./dashboard/dashboard-panel";
import { Attacher } from "./debug/attacher";
import { ProgramLauncher } from "./debug/program-launcher";
import { ReportViewer } from "./debug/report-viewer";
import { ExportIndex } from "./export-index";
import { showBadge } from "./failures/badge";
import { CrashNotices } from "./failures/crash-notices";
import { FailureTracker } from "./failures/failure-tracker";
import { watchRetries } from "./failures/retry-watcher";
import { NODE_PATH_SETTING } from "./find-node";
import { Folders } from "./folders";
import { InspectorDocuments } from "./inspector-documents";
import { LogViewer } from "./log-viewer";
import { Notifier } from "./notifier";
import { Problems } from "./problems/problems";
import { RedeployOnSave } from "./redeploy-on-save";
import { StatusBar } from "./status-bar";
import { offerTerminalCommand } from "./terminal-command";
import { clusterRows } from "./tree/cluster-rows";
import { rootRows } from "./tree/root-rows";
import { Sidebar } from "./tree/sidebar";
import { chooseWelcome } from "./tree/welcome";
import { Walkthrough } from "./walkthrough";

/**
 * The extension host never runs user code: it only parses it, to find exports. Whatever would run that code is left to
 * the runtime's workers or to a `troupe` process (see `run-cli.ts`).
 */
export function activate(context: vscode.ExtensionContext): void {
  const own = <T extends vscode.Disposable>(disposable: T): T => {
    context.subscriptions.push(disposable);
    return disposable;
  };
  try {
    const log = own(vscode.window.createOutputChannel("Troupe", { log: true }));
    const notifier = new Notifier(log);
    const folders = own(new Folders(log, notifier));
    const exports = new ExportIndex();
    own(new CodeLenses(folders, exports));
    own(new ConfigTargets(exports));
    const failures = own(new FailureTracker(folders, context.workspaceState));
    const sidebar = own(
      new Sidebar(folders, failures, "troupe.runtime", (paging) => rootRows(folders, failures, paging)),
    );
    const clusterTree = own(
      new Sidebar(folders, failures, "troupe.clusters", () => clusterRows(folders.current?.status)),
    );
    own(showBadge(sidebar.view, folders, failures));
    own(new StatusBar(folders, failures));
    own(new CrashNotices(folders, context.workspaceState, notifier));
    const reports = own(new ReportViewer());
    own(chooseWelcome(folders));
    const logs = own(new LogViewer());
    own(watchRetries(folders, reports, logs));
    const inspector = own(new InspectorDocuments());
    const problems = own(new Problems(folders, exports, log));
    const redeployOnSave = own(new RedeployOnSave(folders, problems, notifier, context.workspaceState));
    const attacher = own(new Attacher(notifier));
    own(new ProgramLauncher(folders, attacher, notifier));
    own(
      registerCommands({
        folders,
        dashboard: own(new DashboardPanel(context.extensionUri, folders, notifier, context.workspaceState)),
        memory: context.workspaceState,
        walkthrough: own(new Walkthrough(context.extension.id, folders, notifier)),
        notifier,
        sidebar,
        logs,
        inspector,
        problems,
        redeployOnSave,
        attacher,
        clusters: own(new ClusterMonitor(folders, context.secrets, clusterTree.view)),
        reports,
        failures,
        exports,
      }),
    );
    const offer = (): void => void offerTerminalCommand(context).catch((error: unknown) => log.error(messageOf(error)));
    own(
      vscode.workspace.onDidChangeConfiguration((event) => {
        if (event.affectsConfiguration(NODE_PATH_SETTING)) offer();
      }),
    );
    offer();
  } catch (error) {
    void vscode.window.showErrorMessage(`Troupe could not start: ${messageOf(error)}`);
    throw error;
  }
}
