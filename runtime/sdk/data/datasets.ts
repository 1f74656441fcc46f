import { readOptions } from "../../contracts/data/read-options";
import { troupeError } from "../../contracts/errors/errors";
import type { ReadOptions } from "../../contracts/options/types";
import type { Driver } from "../../data/execute/pipeline-run";
import { type AnyRow, Dataset } from "./dataset";

type Items<Row> = Iterable<Row> | AsyncIterable<Row>;

/** Where datasets begin. */
export class Datasets {
  /** @internal */
  constructor(private readonly driver: Driver) {}

  /**
   * The rows of CSV, TSV, JSON Lines, JSON, Parquet, Arrow or text files, of which those of text may be gzipped. Each
   * path is a file, a folder or a pattern, relative to the current folder.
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
    const source = { patterns, cwd: process.cwd(), options: readOptions.check(options, "options of read()") };
    return new Dataset(this.driver, { source, operations: [] });
  }

  /** The items of any iterable or async iterable. A generator can be read once; a function that gives one, for each run. */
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
      isSpent = "next" in items || "pipe" in items || "getReader" in items;
      return items;
    };
    return new Dataset(this.driver, { source: { open }, operations: [] });
  }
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
