import { existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import * as project from "../../runtime/code/init-project";
import { troupeError } from "../../runtime/contracts/errors/errors";
import { describeSetUp } from "../../runtime/views/runtime";
import type { CommandHandler } from "./command-context";
import { choose, dismissed } from "./prompts";

const MAX_TRIES = 60;
const RETRY_MS = 100;
const SAMPLE_FOLDER = "troupe-sample";
const SAMPLE_FILES = ["counter.ts", "word-stats.ts", "fit.ts"];

export const initProject: CommandHandler = async ({ monitor, notifier }) => {
  const written = project.initProject(monitor.root);
  notifier.info(describeSetUp(written));
  await monitor.start();
};

/** An empty open folder becomes the sample. Any other stays as it is, and the sample gets a new folder and window. */
export const createSampleProject: CommandHandler = async ({ folders }) => {
  const monitor = folders.current;
  const isEmpty = monitor && readdirSync(monitor.root).every((name) => name.startsWith("."));
  const folder = isEmpty ? monitor.root : await pickNewFolder();
  project.copySample(folder);
  project.initProject(folder);
  if (!isEmpty) {
    const options = { forceNewWindow: folders.state.kind !== "noFolder" };
    await vscode.commands.executeCommand("vscode.openFolder", vscode.Uri.file(folder), options);
    return;
  }
  await monitor.start();
  // The first file opens a column beside the active one, and the others join it there.
  let viewColumn = vscode.ViewColumn.Beside;
  for (const name of SAMPLE_FILES.toReversed()) {
    const uri = vscode.Uri.file(join(folder, name));
    const editor: vscode.TextEditor = await vscode.window.showTextDocument(uri, { viewColumn, preview: false });
    viewColumn = editor.viewColumn ?? viewColumn;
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
  // With no folder to offer, this throws the reason.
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
  const picked = await vscode.window.showOpenDialog(options);
  const uri = picked?.[0] ?? dismissed();
  if (uri.scheme !== "file") {
    throw troupeError("INVALID_ARGUMENT", "Troupe runs code from files on disk. Pick a folder there.");
  }
  let folder = join(uri.fsPath, SAMPLE_FOLDER);
  for (let number = 2; existsSync(folder); number++) folder = join(uri.fsPath, `${SAMPLE_FOLDER}-${number}`);
  return folder;
}
