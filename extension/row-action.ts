import * as vscode from "vscode";
import type { RuntimeMonitor } from "./runtime-monitor";
import type { Row } from "./tree/row";

/** Gives a function that runs a command on a row of this folder, even if another folder is the current one by then. */
export function rowAction({ root }: RuntimeMonitor, command: `troupe.${string}`, row: Row): () => Promise<void> {
  return async () => {
    await vscode.commands.executeCommand(command, { ...row, root });
  };
}
