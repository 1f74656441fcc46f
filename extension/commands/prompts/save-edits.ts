import * as vscode from "vscode";

/** What runs is what is on disk, so edits are saved first, as they are before the editor's own Run and Debug. */
export async function saveEdits(): Promise<void> {
  await vscode.workspace.saveAll(false);
}
