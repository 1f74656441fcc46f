// Prints a batcher's rows a part at a time, since a batch may be longer than the longest string.

import { toJson } from "../contracts/values/json";
import type { FailedBatch } from "../sdk";
import { gathered, jsonLinesOf, jsonPartsOf } from "../sdk/tools/batchers";
import { describeFailedBatch } from "../views/batcher-messages";
import type { Output } from "./output";

/** Prints one row a line or, with `--json`, an array. */
export function printRows(rows: readonly unknown[], output: Output): Promise<void> {
  if (!output.isJson) return print(jsonLinesOf(rows));
  return printJson(rows, jsonArrayOf(rows, jsonPartsOf));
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
  yield `${describeFailedBatch(batch)}\n`;
  yield* jsonLinesOf(batch.rows, "  ");
}

function* failedBatchJsonOf({ rows, ...facts }: FailedBatch): Generator<string, void> {
  yield `${toJson(facts).slice(0, -1)},"rows":`;
  yield* jsonArrayOf(rows, jsonPartsOf);
  yield "}";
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

async function print(...texts: Iterable<string>[]): Promise<void> {
  for (const text of gathered(...texts)) await write(text);
}

/** Resolves once standard output has taken the text. If its reader has gone, this never resolves and the process ends. */
function write(text: string): Promise<void> {
  return new Promise((resolve) => {
    process.stdout.write(text, (error) => {
      if (!error) resolve();
    });
  });
}
