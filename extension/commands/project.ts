import { existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import * as project from "../../runtime/code/init-project";
import { troupeError } from "../../runtime/contracts/errors/errors";
import { choose, dismissed } from "./prompts";
import type { CommandHandler } from "./tools";

const MAX_TRIES = 60;
const RETRY_MS = 100;
const SAMPLE_FOLDER = "troupe-sample";
const SAMPLE_FILES = ["counter.ts", "word-stats.ts", "fit.ts"];

export const initProject: CommandHandler = async ({ monitor, notifier }) => {
  const written = project.initProject(monitor.root);
  notifier.info(written.length > 0 ? `Added ${written.join(", ")}.` : "This project has all that it needs.");
  await monitor.start();
};

/** An empty folder becomes the sample. Otherwise it gets a folder and a window of its own, and the user's stays as it is. */
export const createSampleProject: CommandHandler = async ({ folders }) => {
  const monitor = folders.current;
  const isEmpty = monitor && readdirSync(monitor.root).every((name) => name.startsWith("."));
  const folder = isEmpty ? monitor.root : await pickNewFolder();
  project.copySample(folder);
  project.initProject(folder);
  if (!isEmpty) {
    const options = { forceNewWindow: folders.state.kind !== "noFolder" };
    return void (await vscode.commands.executeCommand("vscode.openFolder", vscode.Uri.file(folder), options));
  }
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

/**
 * The editor reads extensions' walkthroughs only when it first needs one, and opens its own if asked meanwhile.
 * Unticking a step starts that reading and fails until it is done, so the walkthrough has a hidden step to untick.
 */
export const openWalkthrough: CommandHandler = async ({ extensionId }) => {
  const walkthrough = `${extensionId}#start`;
  const isKnown = (): Thenable<boolean> =>
    vscode.commands.executeCommand("welcome.markStepIncomplete", `${walkthrough}#loaded`).then(
      () => true,
      () => false,
    );
  for (let tries = 0; tries < MAX_TRIES && !(await isKnown()); tries++) await sleep(RETRY_MS);
  await vscode.commands.executeCommand("workbench.action.openWalkthrough", walkthrough);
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

async function pickNewFolder(): Promise<string> {
  const options = {
    title: "Create Sample Project",
    openLabel: "Create Here",
    canSelectFiles: false,
    canSelectFolders: true,
  };
  const [uri = dismissed()] = (await vscode.window.showOpenDialog(options)) ?? [];
  if (uri.scheme !== "file") {
    throw troupeError("INVALID_ARGUMENT", "Troupe runs code from files on disk. Pick a folder there.");
  }
  let folder = join(uri.fsPath, SAMPLE_FOLDER);
  for (let number = 2; existsSync(folder); number++) folder = join(uri.fsPath, `${SAMPLE_FOLDER}-${number}`);
  return folder;
}
