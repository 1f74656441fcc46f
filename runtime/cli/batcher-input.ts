import { ignore } from "../base/deferred";
import { messageOf } from "../base/thrown";
import { count, formatNumber } from "../base/words";
import { hasCode, troupeError, TroupeError } from "../contracts/errors/errors";
import type { Dataset, NamedBatcher } from "../sdk";
import type { Output } from "./output";

const ROWS_AT_ONCE = 10_000;

/** Adds the rows of a dataset, and gives their number. If it fails half way, its error says exactly what was added. */
export async function addDataset(batcher: NamedBatcher, dataset: Dataset<unknown>, output: Output): Promise<number> {
  // Counting reads the whole file first, so that a bad row is found before any row has been added.
  const total = await dataset.count();
  let added = 0;
  /** The rows of the call that is under way. */
  let unsure = 0;
  const describeProgress = (): string => {
    const known = added === 0 ? "None" : `The first ${formatNumber(added)}`;
    const rest = unsure === 0 ? "" : ` The next ${formatNumber(unsure)} may or may not have been.`;
    return `${known} of ${count(total, "row")} ${added === 1 ? "was" : "were"} added to "${batcher.name}".${rest}`;
  };

  const add = async (rows: unknown[]): Promise<void> => {
    unsure = rows.length;
    try {
      const waiting = `"${batcher.name}" is full, so this waits until batches are taken from it.`;
      await output.whileWaiting(batcher.add(rows), waiting);
      added += rows.length;
      unsure = 0;
    } catch (error) {
      if (hasCode(error, "NOT_SENDABLE", "STORAGE_FAILED", "BATCHER_DONE")) unsure = 0;
      if (!hasCode(error, "NOT_SENDABLE") || rows.length === 1) throw error;
      // The rows may be too large for one call.
      const half = Math.ceil(rows.length / 2);
      await add(rows.slice(0, half));
      await add(rows.slice(half));
    }
  };

  const reportInterruption = (signal: NodeJS.Signals): void => {
    output.note(`Interrupted. ${describeProgress()}`);
    process.kill(process.pid, signal);
  };
  process.once("SIGINT", reportInterruption).once("SIGTERM", reportInterruption);
  const { warn } = console;
  // This second reading would repeat the warnings of the first.
  console.warn = ignore;
  try {
    for await (const rows of dataset.batches({ batchSize: ROWS_AT_ONCE })) await add(rows);
  } catch (error) {
    if (added === 0 && unsure === 0) throw error;
    const code = error instanceof TroupeError ? error.code : "INTERNAL";
    throw troupeError(code, `${describeProgress()} Adding stopped there: ${messageOf(error)}`);
  } finally {
    console.warn = warn;
    process.off("SIGINT", reportInterruption).off("SIGTERM", reportInterruption);
  }
  if (added !== total) output.note(`The file changed while it was read: it had ${count(total, "row")} at first.`);
  return added;
}
