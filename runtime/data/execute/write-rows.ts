import { randomBytes } from "node:crypto";
import { statSync } from "node:fs";
import { chmod, open, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { Readable } from "node:stream";
import { messageOf } from "../../base/thrown";
import { troupeError } from "../../contracts/errors/errors";
import { renameWithRetries, syncFolder } from "../../storage/atomic-file";
import { FILE_FORMATS, formatByName, hasGzipName, type OutputFormat, outputFormatOf } from "../formats/file-formats";
import { writeTextFile } from "../formats/format-writer";
import { rowJson } from "../formats/json/json-writer";
import type { ColumnShape } from "../formats/parquet/column-shape";
import { assembleFile, combinedShape, encodeBlock } from "../formats/write-blocks";
import { outputPathOf } from "./partial-output";

/** Rows that are all at hand can also be one JSON array, which a pipeline does not write. */
export type RowsFormat = OutputFormat | { readonly kind: "json"; readonly isGzip: boolean };

/** @internal Throws if the file's name stands for no format that `writeRows` writes. */
export function rowsFormatOf(path: string): RowsFormat {
  const format = formatByName(path);
  if (format === "json") return { kind: "json", isGzip: hasGzipName(path) };
  if (format && FILE_FORMATS[format].output) return outputFormatOf(path, {});
  throw troupeError(
    "INVALID_ARGUMENT",
    `Troupe cannot tell how to write ${path}. End its name in .csv, .tsv, .json, .jsonl or .parquet.`,
  );
}

/**
 * @internal Writes rows that are in memory, with no pipeline, and gives the file's full path. A reader finds the old file or
 * the new one, and never a part. A file with a header has `columns` even if there is no row. Throws a `TypeError` or a
 * `RangeError` for a value that the format cannot hold.
 */
export async function writeRows(
  givenPath: string,
  format: RowsFormat,
  rows: readonly unknown[],
  columns: readonly string[],
): Promise<string> {
  const write = writerOf(format, rows, columns);
  const path = outputPathOf(givenPath);
  const temporary = join(dirname(path), `.${basename(path)}.${randomBytes(4).toString("hex")}.tmp`);
  try {
    await write(temporary);
    const written = await open(temporary, "r+");
    await written.datasync().finally(() => written.close());
    const replaced = statSync(path, { throwIfNoEntry: false });
    if (replaced) await chmod(temporary, replaced.mode);
    await renameWithRetries(temporary, path);
  } catch (cause) {
    await rm(temporary, { force: true });
    throw troupeError("STORAGE_FAILED", `Cannot write ${givenPath}: ${messageOf(cause)}. Name another file.`);
  }
  syncFolder(dirname(path));
  return path;
}

/** Encodes the rows at once, so that a value which does not fit is refused before any file is touched. */
function writerOf(
  format: RowsFormat,
  rows: readonly unknown[],
  columns: readonly string[],
): (path: string) => Promise<void> {
  if (format.kind === "json") {
    const lines = rows.map((row, index) => `${index === 0 ? "" : ","}\n  ${rowJson(row)}`);
    return (path) => writeTextFile(path, Readable.from(["[", ...lines, "\n]\n"]), format.isGzip);
  }
  const block = encodeBlock(rows, format);
  const header: ColumnShape = { fields: columns.map((name) => [name, "null"]) };
  return (path) => assembleFile(path, format, combinedShape(header, block), Readable.from([block]));
}
