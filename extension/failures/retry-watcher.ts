import type * as vscode from "vscode";
import type { ReportViewer } from "../debug/report-viewer";
import type { Folders } from "../folders";
import type { LogViewer } from "../log-viewer";
import type { RuntimeMonitor } from "../runtime-monitor";
import { afterRetry } from "./failure-report";

/**
 * A job that has ended can come back under its id, from this window or from anywhere else. This keeps what is open true:
 * the job's report says that it is of an earlier attempt, and its log is followed again.
 */
export function watchRetries(folders: Folders, reports: ReportViewer, logs: LogViewer): vscode.Disposable {
  const knownAttempts = new WeakMap<RuntimeMonitor, ReadonlyMap<string, number>>();
  return folders.onDidChange(() => {
    for (const monitor of folders.all) {
      if (!monitor.status) continue;
      const known = knownAttempts.get(monitor);
      const repeated = monitor.status.jobs.filter(({ attempt }) => attempt > 1);
      knownAttempts.set(monitor, new Map(repeated.map(({ id, attempt }) => [id, attempt])));
      for (const job of repeated) {
        if (known?.get(job.id) === job.attempt) continue;
        reports.revise((report) => (report.row.root === monitor.root ? afterRetry(report, job) : report));
        logs.followAgain(monitor.client, job.id);
      }
    }
  });
}
