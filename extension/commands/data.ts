import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { count } from "../../runtime/base/words";
import { COMMAND_FILE, type DataCommand } from "../../runtime/contracts/data/command";
import type { PipelineInfo } from "../../runtime/contracts/data/status";
import { troupeError } from "../../runtime/contracts/errors/errors";
import { applicable } from "../../runtime/views/notes";
import { rowId } from "../../runtime/views/row-ids";
import type { CommandContext, CommandHandler } from "./command-context";
import { askPipeline } from "./data/ask-pipeline";
import { launchPipeline, openDataFile } from "./data/launch-pipeline";
import { pickPipeline } from "./data/pick-pipeline";
import { confirm } from "./prompts";

// A command that launches a pipeline does not wait for its end: the tree shows its progress.

export const runPipeline: CommandHandler = async (context) => {
  const title = "Run Pipeline";
  const { command, startsOver } = await askPipeline(context, title);
  void launchPipeline(context, command, { title, startsOver });
};

export const resumePipeline: CommandHandler = async (context, row) => {
  const title = "Resume Pipeline";
  const fits = (each: PipelineInfo): boolean => isEndedWrite(each) && each.state !== "DONE";
  const pipeline = await pickPipeline(context, row, { title, wanted: "has stopped part of the way", fits });
  if (pipeline.state === "DONE") {
    const message = `${pipeline.name} has finished. To run it again, use "Troupe: Start Pipeline Over".`;
    throw troupeError("INVALID_ARGUMENT", message);
  }
  const command = commandOf(context, pipeline, "Run that again, and it resumes.");
  markSeen(context, pipeline);
  void launchPipeline(context, command, { title });
};

export const restartPipeline: CommandHandler = async (context, row) => {
  const title = "Start Pipeline Over";
  const pipeline = await pickPipeline(context, row, { title, wanted: "has ended", fits: isEndedWrite });
  const command = commandOf(context, pipeline, "Run that again, with resume: false or --no-resume.");
  const { name, state, rowsIn, output } = pipeline;
  const losses = applicable([
    state !== "DONE" && rowsIn > 0 && `The work on ${count(rowsIn, "row")} is discarded.`,
    output !== null && existsSync(output) && "The output is replaced once the new file is whole.",
  ]);
  if (losses.length > 0) await confirm(`Start ${name} over?`, losses.join(" "), "Start Over");
  markSeen(context, pipeline);
  void launchPipeline(context, command, { title, startsOver: true });
};

export const cancelPipeline: CommandHandler = async (context, row) => {
  const { id } = await pickPipeline(context, row, { title: "Cancel Pipeline", wanted: "is running", fits: isRunning });
  await context.monitor.client.control.request("pipelines.cancel", { id });
};

export const removePipeline: CommandHandler = async (context, row) => {
  const fits = (each: PipelineInfo): boolean => !isRunning(each);
  const { id } = await pickPipeline(context, row, {
    title: "Remove from List of Pipelines",
    wanted: "has ended",
    fits,
  });
  await context.monitor.client.control.request("pipelines.remove", { id });
};

export const openOutput: CommandHandler = async (context, row) => {
  const title = "Open Output of Pipeline";
  const fits = ({ state, output }: PipelineInfo): boolean => state === "DONE" && output !== null;
  const { output } = await pickPipeline(context, row, { title, wanted: "has written a file", fits });
  if (output !== null) await openDataFile(output);
};

export const openFailedRows: CommandHandler = async (context, row) => {
  const title = "Open Failed Rows of Pipeline";
  const fits = ({ failuresFile }: PipelineInfo): boolean => failuresFile !== null;
  const pipeline = await pickPipeline(context, row, { title, wanted: "has failed rows", fits });
  if (pipeline.failuresFile === null) {
    return context.notifier.info(`${pipeline.name} has left no rows out, so it has no file of failed rows.`);
  }
  await openDataFile(pipeline.failuresFile);
  markSeen(context, pipeline);
};

function markSeen({ failures, monitor }: CommandContext, { id }: PipelineInfo): void {
  failures.markRowSeen(monitor, rowId.pipeline(id));
}

function isRunning({ state }: PipelineInfo): boolean {
  return state === "RUNNING";
}

function isEndedWrite(pipeline: PipelineInfo): boolean {
  return !isRunning(pipeline) && pipeline.output !== null;
}

/** The command that a run of `troupe data` has saved. `advice` says what to do about any other run. */
function commandOf({ monitor }: CommandContext, pipeline: PipelineInfo, advice: string): DataCommand {
  const { id, name } = pipeline;
  if (isRunning(pipeline)) throw troupeError("OUTPUT_BUSY", `${name} is still running. Wait for it, or cancel it.`);
  const path = join(monitor.client.workspace.pipelineFolder(id), COMMAND_FILE);
  if (existsSync(path)) return JSON.parse(readFileSync(path, "utf8")) as DataCommand;
  const reason = "its steps are known only to the program, or the earlier release of Troupe, that ran it";
  throw troupeError("INVALID_ARGUMENT", `The editor cannot run ${name} again: ${reason}. ${advice}`);
}
