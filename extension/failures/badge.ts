import type * as vscode from "vscode";
import { count } from "../../runtime/base/words";
import type { Folders } from "../folders";
import type { FailureTracker } from "./failure-tracker";

/** Keeps the number of things that ask for attention, in all folders, on the view's icon in the activity bar. */
export function showBadge(
  view: vscode.TreeView<unknown>,
  folders: Folders,
  failures: FailureTracker,
): vscode.Disposable {
  return failures.onDidChange(() => {
    const value = folders.all.reduce((sum, monitor) => sum + failures.openCountOf(monitor), 0);
    if (value === (view.badge?.value ?? 0)) return;
    view.badge = value > 0 ? { value, tooltip: count(value, "failure") } : undefined;
  });
}
