import type { DataCommand } from "../../contracts/data/command";
import { troupeError } from "../../contracts/errors/errors";
import { locationOf } from "../../contracts/errors/stack";
import type { ReadOptions } from "../../contracts/options/types";
import type { Driver } from "../../data/driver";
import { loadEngine } from "../../data/load-engine";
import type { Client } from "../client";
import { type AnyRow, Dataset } from "./dataset";
import { createDriver } from "./driver";

type Items<Row> = Iterable<Row> | AsyncIterable<Row>;

/** Where datasets begin. */
export class Datasets {
  private readonly driver: Driver;

  /** @internal */
  constructor({ client, namespace, command }: { client: Client; namespace: string; command?: DataCommand }) {
    this.driver = createDriver(client, namespace, command);
  }

  /**
   * The rows of CSV, TSV, JSON Lines, JSON, Parquet, Arrow or text files. All but Parquet and Arrow files may be gzipped.
   * Each path is a file, a folder or a pattern, relative to the current folder.
   *
   * @example
   * const first = await troupe.data.read<Review>("reviews/*.csv", { types: { zip: "text" } }).take(5);
   */
  read<Row = AnyRow>(paths: string | readonly string[], options: ReadOptions = {}): Dataset<Row> {
    const patterns = [paths].flat();
    if (patterns.length === 0 || !patterns.every((pattern) => typeof pattern === "string" && pattern !== "")) {
      throw troupeError(
        "INVALID_ARGUMENT",
        "read() takes a path or a pattern, or an array of them. For rows that you have, use from().",
      );
    }
    const { readOptions } = loadEngine();
    const source = { patterns, cwd: process.cwd(), options: readOptions.check(options, "options of read()") };
    return new Dataset(this.driver, { source, operations: [], location: locationOf(new Error()) });
  }

  /**
   * The items of any iterable or async iterable. A generator or a stream can be read only once, so for a dataset that
   * runs more than once, pass a function that makes a new one.
   */
  from<Row>(items: Items<Row> | (() => Items<Row>)): Dataset<Row> {
    if (typeof items !== "function") checkItems(items);
    let isSpent = false;
    const open = (): Items<Row> => {
      if (typeof items === "function") return checkItems(items());
      if (isSpent) {
        throw troupeError(
          "INVALID_ARGUMENT",
          "This dataset's generator or stream has been read already. Give from() a function that makes a new one.",
        );
      }
      isSpent = isReadableOnce(items);
      return items;
    };
    return new Dataset(this.driver, { source: { open }, operations: [], location: locationOf(new Error()) });
  }
}

/** Whether the items are an iterator, a Node stream or a web stream. */
function isReadableOnce(items: object): boolean {
  return "next" in items || "pipe" in items || "getReader" in items;
}

function checkItems<Row>(items: Items<Row>): Items<Row> {
  if (typeof items !== "string" && (Symbol.iterator in Object(items) || Symbol.asyncIterator in Object(items))) {
    return items;
  }
  throw troupeError(
    "INVALID_ARGUMENT",
    "from() takes an array, or another iterable or async iterable. For a file, use read().",
  );
}
