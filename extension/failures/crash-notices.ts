import type * as vscode from "vscode";
import type { Status } from "../../runtime/contracts/status";
import { describeLosses } from "../../runtime/views/runtime";
import type { Folders } from "../folders";
import type { Notifier } from "../notifier";
import { rowAction } from "../row-action";
import type { RuntimeMonitor } from "../runtime-monitor";
import { RUNTIME_ROW } from "../tree/rows";

/** Gives each crash of a runtime one notice, which says what was lost, also if no window was open at the time. */
export class CrashNotices implements vscode.Disposable {
  readonly #subscription: vscode.Disposable;
  /** Each folder's latest status, for as long as its runtime has not been stopped. */
  readonly #latest = new WeakMap<RuntimeMonitor, Status>();

  constructor(
    folders: Folders,
    private readonly memory: vscode.Memento,
    private readonly notifier: Notifier,
  ) {
    this.#subscription = folders.onDidChange(() => {
      for (const monitor of folders.all) this.#check(monitor);
    });
  }

  dispose(): void {
    this.#subscription.dispose();
  }

  #check(monitor: RuntimeMonitor): void {
    const { status, root } = monitor;
    const before = this.#latest.get(monitor);
    if (monitor.state.kind === "stopped") this.#latest.delete(monitor);
    if (!status) return;
    this.#latest.set(monitor, status);

    const { lastCrash, lastCrashAtMs } = status.runtime;
    const memoryKey = `crash announced in ${root}`;
    if (!lastCrash || this.memory.get(memoryKey) === lastCrashAtMs) return;
    void this.memory.update(memoryKey, lastCrashAtMs);
    this.notifier.warn(`Troupe's runtime crashed, and is running again. ${describeLosses(before)}`, {
      "Show Cause": rowAction(monitor, "troupe.openRow", RUNTIME_ROW),
      "Mark as Seen": rowAction(monitor, "troupe.markSeen", RUNTIME_ROW),
    });
  }
}
