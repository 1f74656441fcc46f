import { existsSync } from "node:fs";
import { dirname, sep } from "node:path";
import * as vscode from "vscode";
import { troupeError } from "../runtime/contracts/errors/errors";
import { Client, Workspace } from "../runtime/sdk/tools/connection";
import { realPathOf } from "./editor-uri";
import type { Notifier } from "./notifier";
import { RuntimeMonitor, type RuntimeState } from "./runtime-monitor";

/**
 * The window's folders, each with a runtime of its own. The tree, the status bar and commands concern the current
 * folder. That is the folder of the active editor's file, provided that it uses Troupe. A project that is nested in one
 * of the folders has a runtime of its own too, as it has for the command line. It joins them when a file of it is opened.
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

  /** The innermost folder or nested project that holds the file. */
  of({ scheme, fsPath }: vscode.Uri): RuntimeMonitor | undefined {
    if (scheme !== "file") return undefined;
    const path = realPathOf(fsPath);
    const holders = this.all.filter(({ root }) => isWithin(path, root));
    const [holder] = holders.sort((a, b) => b.root.length - a.root.length);
    if (!holder) return undefined;
    for (let folder = path; folder !== holder.root; folder = dirname(folder)) {
      if (new Workspace(folder).isInUse) return this.#addNested(folder);
    }
    return holder;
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
    const isKept = ({ root }: RuntimeMonitor): boolean => [...roots].some((folder) => isWithin(root, folder));
    for (const monitor of this.all) if (!isKept(monitor)) monitor.dispose();
    const nested = this.all.filter((monitor) => isKept(monitor) && !roots.has(monitor.root));
    const own = [...roots].map(
      (root) => this.all.find((monitor) => monitor.root === root) ?? this.#monitor(root, true),
    );
    this.#setAll([...own, ...nested]);
    const kept = this.all.find((monitor) => monitor === this.current);
    this.select(kept ?? this.all.find(({ client }) => client.workspace.isInUse) ?? this.all[0]);
    this.#followEditor();
  }

  /** Merely reading a file of a project that has never run must not start a runtime for it. */
  #addNested(root: string): RuntimeMonitor {
    const monitor = this.#monitor(root, existsSync(new Workspace(root).stateFolder));
    this.#setAll([...this.all, monitor]);
    this.#changed.fire(this.state);
    return monitor;
  }

  #monitor(root: string, mayStart: boolean): RuntimeMonitor {
    return new RuntimeMonitor(root, mayStart, this.log, this.notifier, () => this.#changed.fire(this.state));
  }

  #setAll(monitors: RuntimeMonitor[]): void {
    this.all = monitors;
    void vscode.commands.executeCommand("setContext", "troupe.hasFolders", monitors.length > 1);
  }

  #followEditor(): void {
    const uri = vscode.window.activeTextEditor?.document.uri;
    const monitor = uri && this.of(uri);
    if (!monitor || monitor === this.current) return;
    // A nested project must not stay the current one for the files around it.
    const isAroundCurrent = this.current !== undefined && isWithin(this.current.root, monitor.root);
    if (monitor.client.workspace.isInUse || isAroundCurrent) this.select(monitor);
  }
}

function isWithin(path: string, folder: string): boolean {
  return (path + sep).startsWith(folder + sep);
}

function localFolders(): string[] {
  const folders = vscode.workspace.workspaceFolders ?? [];
  return folders.filter(({ uri }) => uri.scheme === "file" && existsSync(uri.fsPath)).map(({ uri }) => uri.fsPath);
}
