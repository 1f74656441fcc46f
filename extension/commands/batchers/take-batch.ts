import { rm } from "node:fs/promises";
import * as vscode from "vscode";
import { ignore } from "../../../runtime/base/deferred";
import { randomId } from "../../../runtime/base/ids";
import { messageOf } from "../../../runtime/base/thrown";
import { unlessAborted } from "../../../runtime/base/unless-aborted";
import { count } from "../../../runtime/base/words";
import { troupeError } from "../../../runtime/contracts/errors/errors";
import { displayPath } from "../../../runtime/contracts/errors/stack";
import type { Delivery, NamedBatcher } from "../../../runtime/sdk";
import { describeJsonChanges, saveJsonLines } from "../../../runtime/sdk/tools/batchers";
import { describeNoBatch } from "../../../runtime/views/batcher-messages";
import type { Actions } from "../../notifier";
import type { CommandContext, CommandHandler } from "../command-context";
import { cancellable, working } from "../prompts/progress";
import { actionOn, findBatcher, pickBatcher } from "./pick-batcher";

/** The batch is finished only once its rows are in a file of their own, which Troupe never removes. */
export const takeBatch: CommandHandler = async (context, row) => {
  const { batcher } = await pickBatcher(context, row, "Take a Batch from Batcher", ({ rows }) => rows > 0);
  const { name } = batcher;
  const { workspace } = context.monitor.client;
  const path = workspace.path("taken", fileNameOf(name));
  const title = `Taking a batch from "${name}"`;
  const delivery = await cancellable(title, (signal) => takeIntoFile(batcher, path, signal));
  if (!delivery) return reportNoBatch(context, name);

  const shownPath = displayPath(path, workspace.root);
  await vscode.commands.executeCommand("vscode.open", vscode.Uri.file(path), { preview: false }).then(ignore, ignore);
  try {
    await working(title, () => delivery.finish());
  } catch (error) {
    giveBack(delivery);
    const message = `The batch is in ${shownPath}, but may be delivered again: ${messageOf(error)}`;
    throw troupeError("STORAGE_FAILED", message);
  }
  const taken = `Took a batch of ${count(delivery.rows.length, "row")} from "${name}", and saved it as ${shownPath}.`;
  context.notifier.info(`${taken} ${describeJsonChanges(delivery.rows)}`.trim());
};

/** Gives `null` if no batch is ready. If this fails or is cancelled, the batcher keeps the batch. */
async function takeIntoFile(
  batcher: NamedBatcher,
  path: string,
  signal: AbortSignal,
): Promise<Delivery<unknown> | null> {
  const taking = batcher.take({ wait: false });
  try {
    const delivery = await unlessAborted(taking, signal);
    if (delivery) await saveRows(delivery.rows, path, signal);
    return delivery;
  } catch (error) {
    // A batch that arrives after the user has cancelled goes back too.
    taking.then(giveBack, ignore);
    signal.throwIfAborted();
    throw error;
  }
}

async function saveRows(rows: readonly unknown[], path: string, signal: AbortSignal): Promise<void> {
  try {
    await saveJsonLines(path, rows, signal);
  } catch (error) {
    await rm(path, { force: true }).catch(ignore);
    throw troupeError("STORAGE_FAILED", `The batch could not be saved, so the batcher keeps it: ${messageOf(error)}`);
  }
}

/** The batch is not at fault, so this delivery does not count. If the call fails, the lease has ended anyway. */
function giveBack(delivery: Delivery<unknown> | null): void {
  delivery?.release({ isCounted: false }).catch(ignore);
}

/** The time sorts a batcher's files, and the random end keeps two windows from writing the same one. */
function fileNameOf(name: string): string {
  const plainName = name.replace(/[^\p{L}\p{N}-]+/gu, "_").slice(0, 40);
  const time = new Date().toISOString().replace(/[-:]|\..*/g, "");
  return `${plainName}-${time}-${randomId(4)}.jsonl`;
}

async function reportNoBatch(context: CommandContext, name: string): Promise<void> {
  const info = await findBatcher(context, name);
  const actions: Actions = {};
  if (!info.done) actions["Add Rows"] = actionOn(context, info, "addBatcherRows");
  if (!info.done && info.rows > 0) actions["Mark Done"] = actionOn(context, info, "markBatcherDone");
  if (info.failedBatches > 0) actions["Show Set-Aside Batches"] = actionOn(context, info, "showFailedBatches");
  context.notifier.info(describeNoBatch(info), actions);
}
