import { mkdir, writeFile } from "node:fs/promises";
import { delimiter, join } from "node:path";
import * as vscode from "vscode";
import { shellWord } from "../runtime/base/shell-word";
import { expandHome } from "./find-node";
import { CLI_PATH } from "./run-cli";

/**
 * Puts `troupe` last on the PATH of the editor's terminals, so that an installed one still wins. It runs on the
 * terminal's own Node or, if that is missing or too old, on the editor's.
 */
export async function offerTerminalCommand({
  globalStorageUri,
  environmentVariableCollection: variables,
}: vscode.ExtensionContext): Promise<void> {
  const folder = join(globalStorageUri.fsPath, "bin");
  await mkdir(folder, { recursive: true });
  await writeFile(join(folder, "troupe"), shellScript(), { mode: 0o755 });
  if (process.platform === "win32") await writeFile(join(folder, "troupe.cmd"), batchScript());

  // A login shell may set its PATH anew, so the folder is added again by the editor's shell integration, which runs
  // after that. Not on Windows, where this would add a Windows path to the PATH of Git Bash.
  variables.append("PATH", delimiter + folder, {
    applyAtProcessCreation: true,
    applyAtShellIntegration: process.platform !== "win32",
  });
  variables.description = "Adds the troupe command.";
  const setting = vscode.workspace.getConfiguration("troupe").get("nodePath", "").trim();
  if (setting && vscode.workspace.isTrusted) variables.replace("TROUPE_NODE", expandHome(setting));
  else variables.delete("TROUPE_NODE");
}

/** Without the "--" before the program, Node would take a command's `--env-file` for its own. */
function shellScript(): string {
  return `#!/bin/sh
node=\${TROUPE_NODE:-node}
case $("$node" -v 2>/dev/null) in v[2-9][0-9].* | v[1-9][0-9][0-9].*) exec "$node" -- ${shellWord(CLI_PATH)} "$@" ;; esac
ELECTRON_RUN_AS_NODE=1 exec ${shellWord(process.execPath)} -- ${shellWord(CLI_PATH)} "$@"
`;
}

function batchScript(): string {
  const quoted = (path: string): string => `"${path.replaceAll("%", "%%")}"`;
  const lines = [
    "@echo off",
    "setlocal",
    // The two paths are written in UTF-8, so the console is switched to that code page while it reads them.
    'for /f "tokens=2 delims=:." %%p in (\'chcp\') do set "page=%%p"',
    "chcp 65001 >nul",
    `set ${quoted(`cli=${CLI_PATH}`)}`,
    `set ${quoted(`editor=${process.execPath}`)}`,
    "chcp %page% >nul",
    'if not defined TROUPE_NODE set "TROUPE_NODE=node"',
    '"%TROUPE_NODE%" -v 2>nul | findstr /r "^v[2-9][0-9]" >nul',
    'if errorlevel 1 set "ELECTRON_RUN_AS_NODE=1" & set "TROUPE_NODE=%editor%"',
    '"%TROUPE_NODE%" -- "%cli%" %*',
  ];
  return `${lines.join("\r\n")}\r\n`;
}
