import * as vscode from "vscode";
import { messageOf } from "../runtime/protocol/errors";
import { ClusterMonitor } from "./cluster-monitor";
import { registerCommands } from "./commands/register";
import { Attacher } from "./debug/attacher";
import { ProgramLauncher } from "./debug/program-launcher";
import { ReportViewer } from "./debug/report-viewer";
import { DeployWatcher } from "./deploy-watcher";
import { ExportIndex } from "./export-index";
import { InspectorDocuments } from "./inspector-documents";
import { LogViewer } from "./log-viewer";
import { Notifier } from "./notifier";
import { RuntimeMonitor } from "./runtime-monitor";
import { StatusBar } from "./status-bar";
import { clusterRows } from "./tree/cluster-rows";
import { rowsOf } from "./tree/rows";
import { Sidebar } from "./tree/sidebar";

export function activate(context: vscode.ExtensionContext): void {
  const own = <T extends vscode.Disposable>(disposable: T): T => {
    context.subscriptions.push(disposable);
    return disposable;
  };
  try {
    const log = own(vscode.window.createOutputChannel("Troupe", { log: true }));
    const notifier = new Notifier(log);
    const monitor = own(new RuntimeMonitor(log, notifier));
    const sidebar = own(new Sidebar(monitor, "troupe.runtime", rowsOf));
    const clusterTree = own(new Sidebar(monitor, "troupe.clusters", clusterRows));
    own(new StatusBar(monitor));
    const logs = own(new LogViewer());
    const inspector = own(new InspectorDocuments());
    const watcher = own(new DeployWatcher(monitor, notifier));
    const attacher = own(new Attacher(notifier));
    own(new ProgramLauncher(monitor, attacher, notifier));
    own(
      registerCommands({
        monitor,
        notifier,
        sidebar,
        logs,
        inspector,
        watcher,
        attacher,
        clusters: own(new ClusterMonitor(monitor, context.secrets, clusterTree.view)),
        reports: own(new ReportViewer()),
        exports: new ExportIndex(),
      }),
    );
  } catch (error) {
    void vscode.window.showErrorMessage(`Troupe could not start: ${messageOf(error)}`);
    throw error;
  }
}
