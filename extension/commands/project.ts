import { existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import * as vscode from "vscode";
import * as project from "../../runtime/code/init-project";
import { troupeError } from "../../runtime/protocol/errors";
import { choose, dismissed } from "./prompts";
import type { CommandHandler } from "./tools";

const SAMPLE_FOLDER = "troupe-sample";
const SAMPLE_FILES = ["counter.ts", "word-stats.ts", "fit.ts"];

export const initProject: CommandHandler = async ({ monitor, notifier }) => {
  const written = project.initProject(monitor.root);
  notifier.info(written.length > 0 ? `Added ${written.join(", ")}.` : "This project has all that it needs.");
  await monitor.start();
};

/** An empty folder becomes the sample. Another gets it as a subfolder, and without one the user picks a place. */
export const createSampleProject: CommandHandler = async ({ folders }) => {
  if (!vscode.workspace.isTrusted) folders.require();
  const monitor = folders.current;
  const parent = monitor?.root ?? (await pickParent());
  let folder =
    monitor && readdirSync(parent).every((name) => name.startsWith(".")) ? parent : join(parent, SAMPLE_FOLDER);
  for (let number = 2; folder !== parent && existsSync(folder); number++)
    folder = join(parent, `${SAMPLE_FOLDER}-${number}`);
  project.copySample(folder);
  project.initProject(monitor?.root ?? folder);
  if (!monitor) return void (await vscode.commands.executeCommand("vscode.openFolder", vscode.Uri.file(folder)));
  await monitor.start();
  const options = { viewColumn: vscode.ViewColumn.Beside, preview: false };
  for (const name of SAMPLE_FILES.toReversed()) {
    const { viewColumn = options.viewColumn } = await vscode.window.showTextDocument(
      vscode.Uri.file(join(folder, name)),
      options,
    );
    options.viewColumn = viewColumn;
  }
};

export const openWalkthrough: CommandHandler = async ({ extensionId }) => {
  await vscode.commands.executeCommand("workbench.action.openWalkthrough", `${extensionId}#start`);
};

export const selectFolder: CommandHandler = async ({ folders }) => {
  if (folders.all.length === 0) folders.require();
  const choices = folders.all.map((value) => ({
    label: basename(value.root),
    description: value.state.kind === "connected" ? "running" : "",
    value,
  }));
  folders.select(await choose("Select Folder", "Pick the folder whose runtime to show", choices));
};

async function pickParent(): Promise<string> {
  const options = {
    title: "Create Sample Project",
    openLabel: "Create Here",
    canSelectFiles: false,
    canSelectFolders: true,
  };
  const [uri = dismissed()] = (await vscode.window.showOpenDialog(options)) ?? [];
  if (uri.scheme !== "file")
    throw troupeError("INVALID_ARGUMENT", "Troupe runs code from files on disk. Pick a folder there.");
  return uri.fsPath;
}
