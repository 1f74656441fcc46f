// The text of the documents that show a batcher's rows. Each says how many rows it leaves out.

import { inspect } from "node:util";
import { count, formatNumber } from "../../../runtime/base/words";
import type { BatcherInfo, FailedBatchInfo } from "../../../runtime/contracts/batchers/status";
import { describeBatches } from "../../../runtime/views/batcher-messages";
import { batcherNotes } from "../../../runtime/views/batchers";
import { applicable, joinNotes } from "../../../runtime/views/notes";

/** Rows stop being shown once they have this many characters together, since the editor cannot hold much more. */
const MAX_TEXT_LENGTH = 20_000_000;

export interface RowsDocument {
  readonly lines: readonly string[];
  /** Whether a higher limit would show more rows. */
  readonly hasMore: boolean;
}

export interface ShownBatch extends FailedBatchInfo {
  readonly rows: readonly unknown[];
  /** How many rows were asked for. Fewer come only if they cannot be read. */
  readonly wantedRows: number;
}

export function peekDocument(batcher: BatcherInfo, rows: readonly unknown[], rowLimit: number): RowsDocument {
  const { name, done, shuffleBufferMinSize, impairment } = batcher;
  const rowLines = new RowPrinter().linesOf(rows);
  // Rows may have come or gone since they were counted.
  const total = rows.length < rowLimit ? rows.length : Math.max(batcher.rows, rows.length);
  const isTooLong = rowLines.length < rows.length;
  const hasMore = !isTooLong && rows.length < total;
  const heading = applicable([
    `Batcher "${name}" ${describeBatches(batcher)}.`,
    joinNotes(applicable([...batcherNotes(batcher), done && "done", asOfNow()])),
    impairment?.message ?? false,
    describeShare(rowLines.length, total),
    total > 0 && shuffleBufferMinSize !== undefined && "They are in the order in which they were added, unshuffled.",
    hasMore && 'To see more, run "Troupe: Look Inside Batcher".',
    isTooLong && 'More do not fit here. "troupe batcher peek" prints any number.',
  ]);
  return { lines: [...heading, "", ...rowLines], hasMore };
}

/** `batchLines` has the line on which each batch begins, by its id. */
export function failedDocument(
  name: string,
  batches: readonly ShownBatch[],
): RowsDocument & { readonly batchLines: ReadonlyMap<string, number> } {
  const printer = new RowPrinter();
  const amount = batches.length === 0 ? "no batch" : count(batches.length, "batch", "batches");
  const lines = [`Batcher "${name}" has set ${amount} aside.`, asOfNow()];
  const batchLines = new Map<string, number>();
  let hasMore = false;
  for (const batch of batches) {
    const { id, rows, rowCount, wantedRows, reason, deliveries, failedAtMs } = batch;
    lines.push("", `Batch ${id}: ${reason}.`);
    batchLines.set(id, lines.length - 1);
    const when = `set aside at ${new Date(failedAtMs).toLocaleString()}`;
    lines.push(joinNotes([count(rowCount, "row"), count(deliveries, "delivery", "deliveries"), when]));
    const rowLines = printer.linesOf(rows);
    for (const line of rowLines) lines.push(`  ${line}`);

    const missing = count(rowCount - rowLines.length, "row");
    if (rowLines.length < rows.length) lines.push(`  … no room for ${missing}. "troupe batcher failed" prints all.`);
    else if (rows.length < wantedRows) lines.push(`  … ${missing} cannot be read.`);
    else if (rows.length < rowCount) {
      lines.push(`  … ${missing} not shown. To see more, run "Troupe: Show Set-Aside Batches of Batcher".`);
      hasMore = true;
    }
  }
  return { lines, hasMore, batchLines };
}

/** Writes rows as JavaScript does, so that a date, a big integer or NaN is seen for what it is. */
class RowPrinter {
  #length = 0;

  /** One line for each row, for as long as the document has room. */
  linesOf(rows: readonly unknown[]): string[] {
    const options = {
      depth: 20,
      maxArrayLength: 10_000,
      maxStringLength: 100_000,
      breakLength: Infinity,
      compact: true,
    };
    const lines: string[] = [];
    for (const row of rows) {
      if (this.#length > MAX_TEXT_LENGTH) break;
      // An error in a row brings the lines of its stack.
      const line = inspect(row, options).replace(/[\r\n]\s*/g, " ");
      this.#length += line.length;
      lines.push(line);
    }
    return lines;
  }
}

function describeShare(shown: number, total: number): string {
  if (total === 0) return "It has no rows waiting.";
  return `Showing ${formatNumber(shown)} of ${count(total, "row")}, oldest first. None was taken.`;
}

function asOfNow(): string {
  return `as of ${new Date().toLocaleTimeString()}`;
}
