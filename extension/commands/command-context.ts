import type * as vscode from "vscode";
import type { ClusterMonitor } from "../cluster-monitor";
import type { DashboardPanel } from "../dashboard/dashboard-panel";
import type { Attacher } from "../debug/attacher";
import type { ReportViewer } from "../debug/report-viewer";
import type { ExportIndex } from "../export-index";
import type { FailureTracker } from "../failures/failure-tracker";
import type { Folders } from "../folders";
import type { InspectorDocuments } from "../inspector-documents";
import type { LogViewer } from "../log-viewer";
import type { Notifier } from "../notifier";
import type { Problems } from "../problems/problems";
import type { RedeployOnSave } from "../redeploy-on-save";
import type { RuntimeMonitor } from "../runtime-monitor";
import type { Row } from "../tree/row";
import type { Sidebar } from "../tree/sidebar";
import type { Walkthrough } from "../walkthrough";

/** What commands work with. */
export interface CommandContext {
  /** The folder that was current when the command began. Reading it throws, with the reason, if there was none. */
  readonly monitor: RuntimeMonitor;
  /** The file from whose editor title the command was run. */
  readonly file: vscode.Uri | undefined;
  readonly folders: Folders;
  readonly failures: FailureTracker;
  readonly dashboard: DashboardPanel;
  /** The workspace's state, in which the editor keeps what the user last typed into each prompt for arguments. */
  readonly memory: vscode.Memento;
  readonly walkthrough: Walkthrough;
  readonly notifier: Notifier;
  readonly sidebar: Sidebar;
  readonly logs: LogViewer;
  readonly inspector: InspectorDocuments;
  readonly problems: Problems;
  readonly redeployOnSave: RedeployOnSave;
  readonly attacher: Attacher;
  readonly clusters: ClusterMonitor;
  readonly reports: ReportViewer;
  readonly exports: ExportIndex;
}

/** `row` is the tree row that the command was run from; from the palette there is none. */
export type CommandHandler = (context: CommandContext, row: Row | undefined) => Promise<void> | void;
