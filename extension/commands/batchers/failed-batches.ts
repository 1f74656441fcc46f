import { count } from "../../../runtime/base/words";
import type { BatcherInfo, FailedBatchInfo } from "../../../runtime/contracts/batchers/status";
import type { NamedBatcher } from "../../../runtime/sdk";
import { describeSettled } from "../../../runtime/views/batcher-messages";
import { joinNotes } from "../../../runtime/views/notes";
import { rowId } from "../../../runtime/views/row-ids";
import type { CommandContext, CommandHandler } from "../command-context";
import { choose, confirm } from "../prompts";
import { working } from "../prompts/progress";
import { failedDocument, type ShownBatch } from "./documents";
import { type BatcherRequest, pickBatcher, requestFor, waitFor } from "./pick-batcher";
import { lensOn, reloadLenses, rowLimitFor } from "./row-limit";

export const showFailedBatches: CommandHandler = async (context, row) => {
  const title = "Show Set-Aside Batches of Batcher";
  const { info, batcher } = await pickBatcher(context, row, title, hasFailedBatches);
  const { name } = info;
  const batches = await listFailed(batcher);
  const rowLimit = await rowLimitFor(row, title, rowCountOf(batches));
  const shown = await waitFor(`Looking inside "${name}"`, withRows(batcher, batches, rowLimit));
  const { lines, hasMore, batchLines } = failedDocument(name, shown);

  const request = { ...requestFor(context, info), document: { rowLimit } };
  const lenses = reloadLenses("showFailedBatches", request, hasMore);
  if (shown.length > 1) {
    lenses.push(lensOn(0, "Requeue…", "requeueFailedBatches", request));
    lenses.push(lensOn(0, "Discard…", "discardFailedBatches", request));
  }
  for (const [batchId, line] of batchLines) {
    lenses.push(lensOn(line, "Requeue This Batch", "requeueFailedBatches", { ...request, batchId }));
    lenses.push(lensOn(line, "Discard This Batch", "discardFailedBatches", { ...request, batchId }));
  }
  const options = { lenses, preserveFocus: row !== undefined };
  await context.inspector.showText(`${name} (set aside)`, context.monitor.root, lines.join("\n"), options);
  const { failures, monitor } = context;
  failures.markSeen(
    monitor,
    failures
      .of(monitor)
      .on(rowId.batcher(name))
      .filter(({ isOfBatches }) => isOfBatches),
  );
};

export const requeueFailedBatches: CommandHandler = (context, row) =>
  settle(context, row, "Requeue Set-Aside Batches of Batcher", async (batcher, batches) => {
    const requeued = await working("Requeueing", () => batcher.requeue(batches.map(({ id }) => id)));
    return describeSettled("Requeued", requeued, batcher.name);
  });

export const discardFailedBatches: CommandHandler = (context, row) =>
  settle(context, row, "Discard Set-Aside Batches of Batcher", async (batcher, batches) => {
    const question = `Discard ${count(batches.length, "set-aside batch", "set-aside batches")} of "${batcher.name}"?`;
    await confirm(question, `${count(rowCountOf(batches), "row")} will be removed for good.`, "Discard");
    // The batches are named, so that one which was set aside while the question stood is not lost unseen.
    const discarded = await working("Discarding", () => batcher.discard(batches.map(({ id }) => id)));
    return describeSettled("Discarded", discarded, batcher.name);
  });

/** Has the user pick set-aside batches, and reports the sentence that `act` gives for them. */
async function settle(
  context: CommandContext,
  request: BatcherRequest | undefined,
  title: string,
  act: (batcher: NamedBatcher, batches: readonly FailedBatchInfo[]) => Promise<string>,
): Promise<void> {
  const { batcher } = await pickBatcher(context, request, title, hasFailedBatches);
  const batchId = request?.batchId;
  const batches = (await listFailed(batcher)).filter(({ id }) => batchId === undefined || id === batchId);
  if (batches.length > 0) context.notifier.info(await act(batcher, await chooseBatches(title, batches)));
  else if (batchId === undefined) context.notifier.info(`Batcher "${batcher.name}" has set no batch aside.`);
  else context.notifier.info(`Batch ${batchId} is no longer set aside.`);

  if (request?.document) await showFailedBatches(context, request);
}

async function chooseBatches(title: string, batches: readonly FailedBatchInfo[]): Promise<readonly FailedBatchInfo[]> {
  if (batches.length === 1) return batches;
  const all = `All ${count(batches.length, "batch", "batches")}`;
  return choose(title, "Pick one batch, or all", [
    { label: all, description: count(rowCountOf(batches), "row"), value: batches },
    ...batches.map((batch) => ({
      label: `Batch ${batch.id}`,
      description: joinNotes([count(batch.rowCount, "row"), batch.reason]),
      value: [batch],
    })),
  ]);
}

function hasFailedBatches({ failedBatches }: BatcherInfo): boolean {
  return failedBatches > 0;
}

function listFailed(batcher: NamedBatcher): Promise<FailedBatchInfo[]> {
  return waitFor(`Looking inside "${batcher.name}"`, batcher.listFailed());
}

/** Reads up to `rowLimit` rows in all, and of every batch at least the first few that are its share. */
async function withRows(
  batcher: NamedBatcher,
  batches: readonly FailedBatchInfo[],
  rowLimit: number,
): Promise<ShownBatch[]> {
  const fitsWhole = rowCountOf(batches) <= rowLimit;
  const share = fitsWhole ? rowLimit : Math.ceil(rowLimit / batches.length);
  const shown: ShownBatch[] = [];
  for (const [index, batch] of batches.entries()) {
    const wantedRows = index < rowLimit ? Math.min(batch.rowCount, share) : 0;
    const rows = await batcher.failedRows(batch.id, wantedRows);
    if (rows) shown.push({ ...batch, rows, wantedRows });
  }
  return shown;
}

function rowCountOf(batches: readonly FailedBatchInfo[]): number {
  return batches.reduce((sum, { rowCount }) => sum + rowCount, 0);
}
