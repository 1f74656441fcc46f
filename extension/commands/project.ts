import { existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import * as vscode from "vscode";
import * as project from "../../runtime/code/init-project";
import { troupeError } from "../../runtime/contracts/errors/errors";
import { describeSetUp } from "../../runtime/views/runtime";
import type { CommandHandler } from "./command-context";
import { choose, dismissed } from "./prompts";

const SAMPLE_FOLDER = "troupe-sample";

export const initProject: CommandHandler = async ({ monitor, notifier }) => {
  const written = project.initProject(monitor.root);
  notifier.info(describeSetUp(written));
  await monitor.start();
};

/** An empty open folder becomes the sample. Any other stays as it is, and the sample gets a new folder and window. */
export const createSampleProject: CommandHandler = async ({ folders, walkthrough }) => {
  const monitor = folders.current;
  const isEmpty = monitor && readdirSync(monitor.root).every((name) => name.startsWith("."));
  const folder = isEmpty ? monitor.root : await pickNewFolder();
  project.copySample(folder);
  project.initProject(folder);
  if (!isEmpty) {
    walkthrough.continueIn(folder);
    const options = { forceNewWindow: folders.state.kind !== "noFolder" };
    await vscode.commands.executeCommand("vscode.openFolder", vscode.Uri.file(folder), options);
    return;
  }
  await walkthrough.showSample(folder);
  await monitor.start();
};

export const openWalkthrough: CommandHandler = ({ walkthrough }) => walkthrough.open();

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
