import { existsSync, realpathSync } from "node:fs";
import { sep } from "node:path";
import * as vscode from "vscode";

/** The runtime names real paths, but the editor knows a folder that was opened through a link by the link's path. */
export function editorUriOf(file: string): vscode.Uri {
  for (const { uri } of vscode.workspace.workspaceFolders ?? []) {
    const real = realPathOf(uri.fsPath);
    if ((file + sep).startsWith(real + sep)) return vscode.Uri.file(uri.fsPath + file.slice(real.length));
  }
  return vscode.Uri.file(file);
}

/** A workspace's root has no symbolic links in it, but a path that comes from the editor may have. */
export function realPathOf(path: string): string {
  return existsSync(path) ? realpathSync.native(path) : path;
}
