// Prints a batcher's rows a part at a time, since a batch may be longer than the longest string.

import { types } from "node:util";
import { count } from "../base/words";
import { toJson } from "../contracts/values/json";
import type { FailedBatch } from "../sdk";
import type { Output } from "./output";

/** Text is gathered up to this length for one write, and a long typed array becomes text this many items at a time. */
const PART_LENGTH = 64 * 1024;

/** Prints one row a line or, with `--json`, an array. */
export function printRows(rows: readonly unknown[], output: Output): Promise<void> {
  if (!output.isJson) return print(linesOf(rows));
  return printJson(rows, jsonArrayOf(rows, jsonOf));
}

export function printFailedBatches(batches: readonly FailedBatch[], output: Output): Promise<void> {
  if (!output.isJson) return print(...batches.map(descriptionOf));
  return printJson(batches, jsonArrayOf(batches, failedBatchJsonOf));
}

/** A terminal gets the JSON of each item indented, like that of any other command. */
function printJson(items: readonly unknown[], compact: Iterable<string>): Promise<void> {
  const indented = function* (): Generator<string, void> {
    for (const [index, item] of items.entries()) {
      yield `${index === 0 ? "[" : ","}\n  ${toJson(item, 2).replaceAll("\n", "\n  ")}`;
    }
    yield "\n]";
  };
  return print(process.stdout.isTTY ? indented() : compact, ["\n"]);
}

function* descriptionOf(batch: FailedBatch): Generator<string, void> {
  const { id, rowCount, deliveries, reason, failedAtMs, rows } = batch;
  const when = `${new Date(failedAtMs).toLocaleString()} after ${count(deliveries, "delivery", "deliveries")}`;
  yield `Batch ${id}, of ${count(rowCount, "row")}, was set aside at ${when}: ${reason}.\n`;
  yield* linesOf(rows, "  ");
}

function* failedBatchJsonOf({ rows, ...facts }: FailedBatch): Generator<string, void> {
  yield `${toJson(facts).slice(0, -1)},"rows":`;
  yield* jsonArrayOf(rows, jsonOf);
  yield "}";
}

function* linesOf(rows: readonly unknown[], indent = ""): Generator<string, void> {
  for (const row of rows) {
    yield indent;
    yield* jsonOf(row);
    yield "\n";
  }
}

function* jsonArrayOf<Item>(
  items: readonly Item[],
  partsOf: (item: Item) => Iterable<string>,
): Generator<string, void> {
  yield "[";
  for (const [index, item] of items.entries()) {
    if (index > 0) yield ",";
    yield* partsOf(item);
  }
  yield "]";
}

function* jsonOf(row: unknown): Generator<string, void> {
  if (!types.isTypedArray(row) || row.length <= PART_LENGTH) {
    yield toJson(row);
    return;
  }
  for (let start = 0; start < row.length; start += PART_LENGTH) {
    yield `${start === 0 ? "[" : ","}${toJson(row.subarray(start, start + PART_LENGTH)).slice(1, -1)}`;
  }
  yield "]";
}

async function print(...texts: Iterable<string>[]): Promise<void> {
  let gathered = "";
  for (const text of texts) {
    for (const part of text) {
      gathered += part;
      if (gathered.length < PART_LENGTH) continue;
      await write(gathered);
      gathered = "";
    }
  }
  await write(gathered);
}

/** Resolves once standard output has taken the text. If its reader has gone, this never resolves and the process ends. */
function write(text: string): Promise<void> {
  return new Promise((resolve) => {
    process.stdout.write(text, (error) => {
      if (!error) resolve();
    });
  });
}
