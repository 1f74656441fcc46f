import * as vscode from "vscode";
import { configSavedMs, FolderRedeployer } from "./folder-redeployer";
import type { Folders } from "./folders";
import type { Notifier } from "./notifier";
import type { Problems } from "./problems/problems";
import type { RuntimeMonitor } from "./runtime-monitor";

const KEY_PREFIX = "watching ";

/**
 * Redeploy on Save, which is on or off for each folder, and outlasts the window. It is on for a folder if the workspace's
 * state has that folder's key. The key's value is the folder's `AppliedConfigTime`.
 */
export class RedeployOnSave implements vscode.Disposable {
  readonly #redeployers = new Map<RuntimeMonitor, FolderRedeployer>();
  readonly #subscription: vscode.Disposable;
  #isShownAsOn: boolean | undefined;

  constructor(
    private readonly folders: Folders,
    private readonly problems: Problems,
    private readonly notifier: Notifier,
    private readonly memory: vscode.Memento,
  ) {
    // A nested project joins the folders only when it is asked for.
    const keys = memory.keys().filter((key) => key.startsWith(KEY_PREFIX));
    for (const key of keys) folders.of(vscode.Uri.file(key.slice(KEY_PREFIX.length)));
    this.#subscription = folders.onDidChange(() => this.#converge());
    this.#converge();
  }

  isOnFor(monitor: RuntimeMonitor): boolean {
    return this.#redeployers.has(monitor);
  }

  /** Turns it on or off for the current folder. To turn it on deploys nothing by itself. */
  async set(isOn: boolean): Promise<void> {
    const monitor = this.folders.require();
    if (isOn === this.isOnFor(monitor)) return;
    const stored = this.memory.update(keyOf(monitor), isOn ? configSavedMs(monitor.root) : undefined);
    if (isOn) this.#start(monitor).overlookEarlierSaves();
    this.#converge();
    await stored;
  }

  dispose(): void {
    this.#subscription.dispose();
    for (const redeployer of this.#redeployers.values()) redeployer.close();
  }

  #converge(): void {
    const { all, current } = this.folders;
    const wanted = all.filter((monitor) => this.memory.get(keyOf(monitor)) !== undefined);
    for (const [monitor, redeployer] of this.#redeployers) {
      if (wanted.includes(monitor)) continue;
      redeployer.close();
      this.#redeployers.delete(monitor);
    }
    for (const monitor of wanted) (this.#redeployers.get(monitor) ?? this.#start(monitor)).followStatus();

    const isOn = current !== undefined && this.isOnFor(current);
    if (isOn !== this.#isShownAsOn) void vscode.commands.executeCommand("setContext", "troupe.watching", isOn);
    this.#isShownAsOn = isOn;
  }

  #start(monitor: RuntimeMonitor): FolderRedeployer {
    const redeployer = new FolderRedeployer(monitor, this.problems, this.notifier, {
      get: () => this.memory.get(keyOf(monitor)),
      set: (savedMs) => this.memory.update(keyOf(monitor), savedMs),
    });
    this.#redeployers.set(monitor, redeployer);
    return redeployer;
  }
}

function keyOf({ root }: RuntimeMonitor): string {
  return KEY_PREFIX + root;
}
