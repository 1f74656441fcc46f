import * as vscode from "vscode";
import type { Folders } from "../folders";

/** Keeps the context keys up to date by which `package.json` picks what an empty view says. */
export function chooseWelcome(folders: Folders): vscode.Disposable {
  let shown = "";
  const update = (): void => {
    const { state, current } = folders;
    const kind = state.kind === "disconnected" && state.isFrozen ? "frozen" : state.kind;
    const welcome = `${kind} ${current?.root ?? ""}`;
    if (welcome === shown) return;
    shown = welcome;
    void vscode.commands.executeCommand("setContext", "troupe.state", kind);
    void vscode.commands.executeCommand("setContext", "troupe.isInUse", current?.client.workspace.isInUse);
  };
  update();
  return folders.onDidChange(update);
}
