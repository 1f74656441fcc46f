import { existsSync, realpathSync } from "node:fs";
import { sep } from "node:path";
import * as vscode from "vscode";
import { troupeError } from "../runtime/contracts/errors/errors";
import { Client } from "../runtime/sdk/tools/connection";
import type { Notifier } from "./notifier";
import { RuntimeMonitor, type RuntimeState } from "./runtime-monitor";

/**
 * The window's folders, each with a runtime of its own. The tree, the status bar and commands concern the current
 * folder. That is the folder of the active editor's file, provided that it uses Troupe.
 */
export class Folders implements vscode.Disposable {
  /** Empty in a window that is not trusted. */
  all: RuntimeMonitor[] = [];
  current: RuntimeMonitor | undefined;

  readonly #changed = new vscode.EventEmitter<RuntimeState>();
  /** Fires, with the state of the current folder, whenever any folder's state has changed. */
  readonly onDidChange = this.#changed.event;
  readonly #subscriptions = [
    this.#changed,
    vscode.workspace.onDidGrantWorkspaceTrust(() => this.#open()),
    vscode.workspace.onDidChangeWorkspaceFolders(() => this.#open()),
    vscode.window.onDidChangeActiveTextEditor(() => this.#followEditor()),
  ];

  constructor(
    private readonly log: vscode.LogOutputChannel,
    private readonly notifier: Notifier,
  ) {
    this.#open();
  }

  get state(): RuntimeState {
    return this.current?.state ?? { kind: localFolders().length > 0 ? "untrusted" : "noFolder" };
  }

  /** The current folder. Throws, with the reason, where Troupe may not run. */
  require(): RuntimeMonitor {
    if (this.current) return this.current;
    const advice =
      this.state.kind === "untrusted"
        ? "runs the folder's code, so it needs you to trust the folder"
        : "needs an open folder";
    throw troupeError("RUNTIME_UNAVAILABLE", `Troupe ${advice}.`);
  }

  /** The innermost folder that holds the file. */
  of({ scheme, fsPath }: vscode.Uri): RuntimeMonitor | undefined {
    if (scheme !== "file") return undefined;
    const holders = this.all.filter(({ root }) => (realPathOf(fsPath) + sep).startsWith(root + sep));
    return holders.sort((a, b) => b.root.length - a.root.length)[0];
  }

  select(monitor: RuntimeMonitor | undefined): void {
    this.current = monitor;
    this.#changed.fire(this.state);
  }

  dispose(): void {
    for (const disposable of [...this.all, ...this.#subscriptions]) disposable.dispose();
  }

  #open(): void {
    // In an untrusted window, not even a running runtime is contacted: its address comes from a file in the folder.
    const roots = new Set(vscode.workspace.isTrusted ? localFolders().map((folder) => Client.rootNear(folder)) : []);
    for (const monitor of this.all) if (!roots.has(monitor.root)) monitor.dispose();
    this.all = [...roots].map(
      (root) =>
        this.all.find((monitor) => monitor.root === root) ??
        new RuntimeMonitor(root, this.log, this.notifier, () => this.#changed.fire(this.state)),
    );
    void vscode.commands.executeCommand("setContext", "troupe.hasFolders", this.all.length > 1);
    const kept = this.all.find((monitor) => monitor === this.current);
    this.select(kept ?? this.all.find(({ client }) => client.workspace.isInUse) ?? this.all[0]);
    this.#followEditor();
  }

  #followEditor(): void {
    const uri = vscode.window.activeTextEditor?.document.uri;
    const monitor = uri && this.all.length > 1 ? this.of(uri) : undefined;
    if (monitor?.client.workspace.isInUse && monitor !== this.current) this.select(monitor);
  }
}

function localFolders(): string[] {
  const folders = vscode.workspace.workspaceFolders ?? [];
  return folders.filter(({ uri }) => uri.scheme === "file" && existsSync(uri.fsPath)).map(({ uri }) => uri.fsPath);
}

/** A workspace's root has no symbolic links in it, but a path that comes from the editor may have. */
export function realPathOf(path: string): string {
  return existsSync(path) ? realpathSync.native(path) : path;
}
