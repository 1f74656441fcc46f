import { existsSync } from "node:fs";
import { extname, resolve } from "node:path";
import * as vscode from "vscode";
import { count } from "../../../runtime/base/words";
import type { DataCommand } from "../../../runtime/contracts/data/command";
import { isSkippable } from "../../../runtime/contracts/data/skippable";
import type { SavedWork, WriteSummary } from "../../../runtime/contracts/data/status";
import { hasCode, troupeError } from "../../../runtime/contracts/errors/errors";
import { displayPath } from "../../../runtime/contracts/errors/stack";
import { describeWrite } from "../../../runtime/views/pipelines";
import type { Actions } from "../../notifier";
import { runCli } from "../../run-cli";
import type { CommandContext } from "../command-context";
import { choose, confirm } from "../prompts";
import { working } from "../prompts/progress";
import { saveEdits } from "../prompts/save-edits";
import { dataArguments } from "./pipeline-options";

interface Launch {
  /** The title of the question, if there is one to ask. */
  readonly title: string;
  readonly startsOver?: boolean;
}

/**
 * Runs a pipeline to its end, and tells the user what came of it. It never rejects. Every way to start a pipeline
 * leads here, so none of them mixes the rows of old and new code, or discards saved rows without asking.
 */
export async function launchPipeline(context: CommandContext, command: DataCommand, launch: Launch): Promise<void> {
  const { notifier } = context;
  try {
    await saveEdits();
    const startsOver = launch.startsOver === true || (await wantsToStartOver(context, command, launch.title));
    await context.sidebar.reveal();
    announce(context, await runData<WriteSummary>(context, command, ...(startsOver ? ["--no-resume"] : [])));
  } catch (error) {
    if (error instanceof vscode.CancellationError || hasCode(error, "PIPELINE_CANCELLED")) return;
    const again = { title: "Resume Pipeline" };
    const actions: Actions = { Resume: () => launchPipeline(context, command, again) };
    if (isSkippable(error)) {
      const skipping = { ...command, flags: { ...command.flags, onError: "skip" as const } };
      actions["Skip Bad Rows"] = () => launchPipeline(context, skipping, again);
    }
    notifier.failure(error, actions);
  }
}

export async function openDataFile(path: string): Promise<void> {
  if (!existsSync(path)) {
    throw troupeError("FILE_NOT_FOUND", `${path} has been moved or deleted. Run the pipeline again to write it anew.`);
  }
  const isText = ![".parquet", ".gz"].includes(extname(path).toLowerCase());
  await vscode.commands.executeCommand(isText ? "vscode.open" : "revealInExplorer", vscode.Uri.file(path));
}

/** Asks if other stages or arguments would discard saved rows, or if other code would add to them. */
async function wantsToStartOver(context: CommandContext, command: DataCommand, title: string): Promise<boolean> {
  const saved = await working("Preparing the pipeline", () => runData<SavedWork>(context, command, "--dry-run"));
  if (saved.discardedRows > 0) {
    const question = `Discard the work on ${count(saved.discardedRows, "row")}?`;
    const detail = `An interrupted write of ${command.flags.out} had another function, or other arguments, limit or shuffle. To keep its work, resume that write or name another file.`;
    await confirm(question, detail, "Start Over");
    return true;
  }
  if (saved.isCodeChanged === false) return false;
  const change = saved.isCodeChanged ? "has changed" : "may have changed";
  const rows = count(saved.savedRows, "row");
  const done = count(saved.savedRows, "row is", "rows are");
  return choose(title, `The code ${change}, and ${done} done already. Resume, or start over?`, [
    { label: "Resume", description: `keep ${rows} as the earlier code made them`, value: false },
    { label: "Start over", description: "do every row with the current code", value: true },
  ]);
}

/** The extension host runs no user code and drives no pipeline, so `troupe data` does. */
async function runData<T>({ monitor }: CommandContext, command: DataCommand, ...extraFlags: string[]): Promise<T> {
  const cwd = resolve(monitor.client.workspace.root, command.cwd);
  if (!existsSync(cwd)) {
    const message = `The pipeline was started in ${cwd}, which is gone. Use "Troupe: Run Pipeline" to start it anew.`;
    throw troupeError("FILE_NOT_FOUND", message);
  }
  return runCli<T>(monitor, dataArguments(command, ...extraFlags), { cwd, outlivesWindow: true });
}

function announce({ monitor, notifier }: CommandContext, written: WriteSummary): void {
  const { path, warnings, failuresFile } = written;
  const shownPath = displayPath(path, monitor.client.workspace.root);
  // The warnings say whether the run has resumed, or why it has not.
  const text = [`${describeWrite(shownPath, written)}.`, ...warnings].join(" ");
  const actions: Actions = {
    Open: () => openDataFile(path),
    ...(failuresFile && { "Open Failed Rows": () => openDataFile(failuresFile) }),
  };
  if (failuresFile) notifier.warn(text, actions);
  else notifier.info(text, actions);
}
