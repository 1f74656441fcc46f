import { existsSync } from "node:fs";
import { extname, resolve } from "node:path";
import * as vscode from "vscode";
import { messageOf } from "../../runtime/base/thrown";
import type { FoundExport } from "../../runtime/code/find-exports";
import { isSkippable } from "../../runtime/contracts/data/skippable";
import type { PipelineInfo } from "../../runtime/contracts/data/status";
import { hasCode } from "../../runtime/contracts/errors/errors";
import { displayPath } from "../../runtime/contracts/errors/stack";
import type { WriteSummary } from "../../runtime/sdk";
import { outputFormatOf } from "../../runtime/sdk/tools/data";
import { describeWrite } from "../../runtime/views/pipelines";
import type { Actions } from "../notifier";
import { runCli } from "../run-cli";
import type { Row } from "../tree/row";
import type { CommandContext, CommandHandler } from "./command-context";
import { pickCluster } from "./pick-cluster";
import { pickDataFile } from "./pick-data-file";
import { pickExport } from "./pick-export";
import { askArguments, askText, choose, confirm, saveEdits } from "./prompts";

export const runPipeline: CommandHandler = async (context) => {
  const title = "Run Pipeline";
  const { root } = context.monitor.client.workspace;
  const input = await pickDataFile(title, "the input", root);
  const isMapped = await choose(title, "What to do with the rows", [
    {
      label: "Pass them through a function or class",
      description: "it takes an array of rows and returns one",
      value: true,
    },
    { label: "Only convert them", description: "to JSON Lines, CSV or Parquet", value: false },
  ]);
  const flags = isMapped ? await askMapFlags(context, title) : [];
  const isPattern = /[*?{[]/.test(input);
  const stem = isPattern ? "" : `${input.replace(/(\.\w+)?(\.gz)?$/i, "")}.`;
  const out = await askText({
    title,
    prompt: "The file to write: .jsonl, .csv, .tsv or .parquet",
    value: `${stem}out.jsonl`,
    problemOf: outputProblem,
  });
  if (existsSync(resolve(root, out))) {
    await confirm(`Replace ${out}?`, "It stays as it is until the new file is whole.", "Replace");
  }
  await saveEdits();
  await context.sidebar.reveal();
  // The command is over once the pipeline is launched; the tree shows its progress.
  void launch(context, [...flags, `--out=${out}`, "--", input]);
};

export const cancelPipeline: CommandHandler = async ({ monitor }, row) => {
  const pipeline = pipelineOf(row);
  if (pipeline) await monitor.client.control.request("pipelines.cancel", { id: pipeline.id });
};

export const removePipeline: CommandHandler = async ({ monitor }, row) => {
  const pipeline = pipelineOf(row);
  if (pipeline) await monitor.client.control.request("pipelines.remove", { id: pipeline.id });
};

export const openOutput: CommandHandler = (_tools, row) => openFile(pipelineOf(row)?.output);

export const openFailedRows: CommandHandler = (_tools, row) => openFile(pipelineOf(row)?.failuresFile);

function pipelineOf(row: Row | undefined): PipelineInfo | undefined {
  return row && "pipeline" in row.subject ? row.subject.pipeline : undefined;
}

async function openFile(path: string | null | undefined): Promise<void> {
  if (!path) return;
  const isText = ![".parquet", ".gz"].includes(extname(path).toLowerCase());
  await vscode.commands.executeCommand(isText ? "vscode.open" : "revealInExplorer", vscode.Uri.file(path));
}

/** Asks what the rows are to pass through, and where. Gives the answers as flags of `troupe data`. */
async function askMapFlags(context: CommandContext, title: string): Promise<string[]> {
  const rank = ({ kind }: FoundExport): number | undefined => (kind === "object" ? undefined : 0);
  const { target, name, found } = await pickExport(context, { title, wanted: "an exported function or class", rank });
  const args = found?.kind === "class" ? await askArguments(context, title, `new ${name}`, found.parameters) : [];
  const problemOf = (text: string): string | undefined =>
    /^[1-9]\d{0,8}$/.test(text) ? undefined : "Give a whole number of at least 1.";
  const batchSize = await askText({ title, prompt: `The most rows to give ${name} at once`, value: "256", problemOf });
  const cluster = await pickCluster(context, title);
  const flags = [`--map=${target}`, `--batch-size=${batchSize}`];
  if (args.length > 0) flags.push(`--args=${JSON.stringify(args)}`);
  return [...flags, `--cluster=${cluster}`];
}

function outputProblem(path: string): string | undefined {
  try {
    outputFormatOf(path, {});
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

/** The extension host runs no user code and drives no pipeline, so `troupe data` does. */
async function launch(context: CommandContext, args: readonly string[]): Promise<void> {
  const { monitor, notifier } = context;
  try {
    const written = await runCli<WriteSummary>(monitor, ["data", ...args]);
    const { path, warnings, failuresFile } = written;
    const shownPath = displayPath(path, monitor.client.workspace.root);
    const text = [`${describeWrite(shownPath, written)}.`, ...warnings].join(" ");
    const actions: Actions = {
      Open: () => openFile(path),
      ...(failuresFile && { "Open Failed Rows": () => openFile(failuresFile) }),
    };
    if (failuresFile) notifier.warn(text, actions);
    else notifier.info(text, actions);
  } catch (error) {
    if (hasCode(error, "PIPELINE_CANCELLED")) return;
    const actions: Actions = { Resume: () => saveEdits().then(() => launch(context, args)) };
    if (isSkippable(error)) {
      actions["Skip Bad Rows"] = () => launch(context, ["--on-error=skip", ...args]);
    }
    notifier.failure(error, actions);
  }
}
