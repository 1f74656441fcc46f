import { sep } from "node:path";
import * as vscode from "vscode";
import { realPathOf } from "./folders";

/** The runtime names real paths, but the editor knows a folder that was opened through a link by the link's path. */
export function editorUriOf(file: string): vscode.Uri {
  for (const { uri } of vscode.workspace.workspaceFolders ?? []) {
    const real = realPathOf(uri.fsPath);
    if (file.startsWith(real + sep)) return vscode.Uri.file(uri.fsPath + file.slice(real.length));
  }
  return vscode.Uri.file(file);
}
