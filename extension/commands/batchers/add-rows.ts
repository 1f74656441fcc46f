import * as vscode from "vscode";
import { messageOf } from "../../../runtime/base/thrown";
import type { AddedRows } from "../../../runtime/contracts/batchers/status";
import { isSkippable } from "../../../runtime/contracts/data/skippable";
import { hasCode, troupeError } from "../../../runtime/contracts/errors/errors";
import type { ReadOptions } from "../../../runtime/contracts/options/types";
import { RowAdder } from "../../../runtime/sdk/tools/batchers";
import { describeAdded } from "../../../runtime/views/batcher-messages";
import type { Actions } from "../../notifier";
import { runCli } from "../../run-cli";
import type { CommandContext, CommandHandler } from "../command-context";
import { askText, choose } from "../prompts";
import { flagsOf, problemOfLists, readFlags } from "../prompts/cli-flags";
import { MoreOptions } from "../prompts/more-options";
import { pickDataFile } from "../prompts/pick-data-file";
import { saveEdits } from "../prompts/save-edits";
import { pickBatcher, type PickedBatcher, waitForRoom } from "./pick-batcher";
import { parseTypedRows } from "./typed-rows";

const TITLE = "Add Rows to Batcher";

export const addBatcherRows: CommandHandler = async (context, row) => {
  const picked = await pickBatcher(context, row, TITLE, ({ done }) => !done);
  const { name, done } = picked.info;
  if (done) {
    const message = `Batcher "${name}" is done and takes no more rows. Delete it and create it anew to start over.`;
    throw troupeError("BATCHER_DONE", message);
  }
  const sources = [
    { label: "From a file", description: "CSV, JSON, JSON Lines, Parquet, Arrow or text", value: true },
    { label: "Type them as JSON", description: "one row, an array, or several lines", value: false },
  ];
  const isFromFile = await choose(TITLE, `Where the rows for ${name} come from`, sources);
  if (!isFromFile) return addTypedRows(context, picked);
  const more = new MoreOptions(TITLE, readFlags);
  const path = await pickDataFile(TITLE, "the rows", context.monitor.client.workspace.root, { more });
  const problem = problemOfLists(more.values);
  if (problem) throw troupeError("INVALID_ARGUMENT", problem);
  await addFile(context, name, path, more.values);
};

async function addTypedRows(context: CommandContext, { info: { name }, batcher }: PickedBatcher): Promise<void> {
  const text = await askText({
    title: TITLE,
    prompt: `Rows for ${name}, as JSON: one row, an array of rows, or pasted lines`,
    placeHolder: '[{"n": 1}, {"n": 2}]',
    problemOf(typed) {
      const parsed = parseTypedRows(typed);
      return typeof parsed === "string" ? parsed : undefined;
    },
  });
  const rows = parseTypedRows(text) as unknown[];
  const adder = new RowAdder(batcher, rows.length);
  await waitForRoom(context, name, `Adding rows to "${name}"`, async (signal) => {
    try {
      await adder.add(rows, signal);
      context.notifier.info(describeAdded({ name, added: adder.added }));
    } catch (error) {
      if (!signal.aborted) throw error;
      context.notifier.warn(`Interrupted. ${adder.describeProgress()}`);
    }
  });
}

/** A file may be of any size, so `troupe batcher add` reads it, and not the extension host. */
async function addFile(context: CommandContext, name: string, path: string, options: ReadOptions): Promise<void> {
  const { monitor, notifier } = context;
  await saveEdits();
  // The command would take "-" for its standard input, and wait for ever.
  const args = ["batcher", "add", ...flagsOf(options), "--", name, path === "-" ? "./-" : path];
  await waitForRoom(context, name, `Adding rows to "${name}"`, async (signal) => {
    try {
      reportAdded(context, await runCli<AddedRows>(monitor, args, { signal }));
    } catch (error) {
      if (error instanceof vscode.CancellationError) {
        notifier.warn(`Interrupted. Look inside "${name}" to see which rows were added.`);
      } else if (signal.aborted && hasCode(error, "CLOSED")) {
        notifier.warn(messageOf(error));
      } else {
        const skip = (): Promise<void> => addFile(context, name, path, { ...options, onError: "skip" });
        notifier.failure(error, isSkippable(error) ? { "Skip Bad Rows": skip } : {});
      }
    }
  });
}

function reportAdded({ notifier }: CommandContext, outcome: AddedRows): void {
  const { warnings = [], failuresFile } = outcome;
  const text = [describeAdded(outcome), ...warnings].join(" ");
  if (warnings.length === 0) return notifier.info(text);
  const actions: Actions = {};
  if (failuresFile) {
    actions["Open Failed Rows"] = () => vscode.commands.executeCommand("vscode.open", vscode.Uri.file(failuresFile));
  }
  notifier.warn(text, actions);
}
