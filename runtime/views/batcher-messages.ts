// What the command line and the editor say of their work on a batcher.

import { count } from "../base/words";
import { rowsForBatch } from "../contracts/batchers/options";
import type { AddedRows, BatcherInfo, FailedBatchInfo } from "../contracts/batchers/status";
import { CONFIG_FILE } from "../contracts/names";
import type { BatcherOptions } from "../contracts/options/types";
import { applicable } from "./notes";

/** Continues a sentence that begins with the batcher. */
export function describeBatches({ batchSize, shuffleBufferMinSize, maxDeliveries }: BatcherOptions): string {
  const batches = `${shuffleBufferMinSize ? "shuffled " : ""}batches of ${count(batchSize, "row")}`;
  const limit = maxDeliveries ? `, and sets one aside after ${count(maxDeliveries, "delivery", "deliveries")}` : "";
  return `gives ${batches}${limit}`;
}

export function describeAdded({ name, added }: AddedRows): string {
  return `Added ${count(added, "row")} to "${name}".`;
}

export function describeSettled(verb: "Requeued" | "Discarded", batches: number, name: string): string {
  return `${verb} ${count(batches, "batch", "batches")} of "${name}".`;
}

export function describeFailedBatch({ id, rowCount, deliveries, reason, failedAtMs }: FailedBatchInfo): string {
  const when = `${new Date(failedAtMs).toLocaleString()} after ${count(deliveries, "delivery", "deliveries")}`;
  return `Batch ${id}, of ${count(rowCount, "row")}, was set aside at ${when}: ${reason}.`;
}

/** Why a batcher that was asked for a batch had none to give, and what would make one ready. */
export function describeNoBatch(batcher: BatcherInfo): string {
  const { name, rows, done, unfinishedBatches, failedBatches, maxWaitS } = batcher;
  const sentences = [`No batch of "${name}" is ready.`];
  if (rows === 0) sentences.push(done ? "It is done, and has no rows left." : "It is empty.");
  else if (unfinishedBatches > 0) {
    sentences.push(`Consumers are working on ${count(unfinishedBatches, "batch", "batches")}.`);
  } else {
    const wait = maxWaitS === undefined ? "" : `, or wait up to ${maxWaitS} s`;
    sentences.push(`It holds ${count(rows, "row")}, and needs ${count(rowsForBatch(batcher), "row")} for a batch.`);
    sentences.push(`Add more, or mark it done to release a short batch${wait}.`);
  }
  if (failedBatches > 0) sentences.push(`It has set ${count(failedBatches, "batch", "batches")} aside.`);
  return sentences.join(" ");
}

/** What deleting the batcher would do. */
export function describeDeletion(batcher: BatcherInfo): string {
  const { unfinishedBatches, waitingProducers, isDeclared } = batcher;
  return applicable([
    describeLoss(batcher),
    unfinishedBatches + waitingProducers > 0 && "Programs are using it, and their calls will fail.",
    isDeclared === true &&
      `It comes from ${CONFIG_FILE}: while that file declares it, a deploy creates it again, empty.`,
  ]).join(" ");
}

function describeLoss({ state, rows, failedBatches }: BatcherInfo): string {
  // Only a batcher that runs has counted its rows.
  if (state !== "ALIVE") return "It is not running, so its rows cannot be counted. All of them are deleted with it.";
  const contents = applicable([
    rows > 0 && count(rows, "row"),
    failedBatches > 0 && count(failedBatches, "set-aside batch", "set-aside batches"),
  ]);
  if (contents.length === 0) return "It holds no rows.";
  return `Its ${contents.join(" and ")} will be deleted with it. This cannot be undone.`;
}
