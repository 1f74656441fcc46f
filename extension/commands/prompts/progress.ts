import * as vscode from "vscode";
import { settlesWithin } from "../../../runtime/base/deferred";
import { withoutIcons, withoutLinks } from "../../plain-text";

/** How long a task may take before it gets a notification with a Cancel button. */
const QUICK_TASK_MS = 2000;
const MESSAGE_MS = 1000;

/** Shows that work is under way, in the status bar. */
export async function working<T>(title: string, task: () => Promise<T>): Promise<T> {
  return vscode.window.withProgress(
    { location: vscode.ProgressLocation.Window, title: withoutIcons(withoutLinks(title)) },
    task,
  );
}

/**
 * Like `working`, but a task that takes a while gets a notification from which it can be cancelled. `describeWait` is
 * asked every second for what that notification is to say below its title.
 */
export async function cancellable<T>(
  title: string,
  task: (signal: AbortSignal) => Promise<T>,
  describeWait?: () => string,
): Promise<T> {
  const controller = new AbortController();
  const outcome = task(controller.signal);
  if (await working(title, () => settlesWithin(outcome, QUICK_TASK_MS))) return outcome;
  const options = { location: vscode.ProgressLocation.Notification, title: withoutLinks(title), cancellable: true };
  return vscode.window.withProgress(options, async (progress, token) => {
    token.onCancellationRequested(() => controller.abort(new vscode.CancellationError()));
    do {
      if (describeWait) progress.report({ message: withoutLinks(describeWait()) });
    } while (!(await settlesWithin(outcome, MESSAGE_MS)));
    return outcome;
  });
}
