import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { types } from "node:util";
import { createGzip } from "node:zlib";
import type { ColumnShape } from "./parquet/column-shape";

/**
 * Writes a file in two steps. Workers encode each block of rows by itself. A CSV header and a Parquet schema depend on
 * all the blocks, so the driving process assembles the file last.
 */
export interface FormatWriter<Output> {
  /** Throws what is wrong with a row that the format cannot hold. */
  encode(rows: readonly unknown[], output: Output): EncodedBlock;
  /** Makes the file from all of its blocks. `shape` is their combined shape. */
  assemble(path: string, output: Output, shape: ColumnShape, blocks: AsyncIterable<EncodedBlock>): Promise<void>;
  /** Whether the blocks, one after another, are the file already, so that `assemble` can be left out. */
  isFileOfBlocks?(output: Output): boolean;
}

export interface EncodedBlock {
  readonly bytes: Uint8Array;
  /** The block's columns and, for Parquet, their types. */
  readonly shape: ColumnShape;
}

export function writeTextFile(
  path: string,
  pieces: AsyncIterable<Uint8Array | string>,
  isGzip: boolean,
): Promise<void> {
  const file = createWriteStream(path);
  return isGzip ? pipeline(pieces, createGzip(), file) : pipeline(pieces, file);
}

/** A row as an object of columns. A row that has no columns of its own becomes the column `value`. */
export function asRecord(row: unknown): Record<string, unknown> {
  if (typeof row !== "object" || row === null || Array.isArray(row) || types.isDate(row) || ArrayBuffer.isView(row)) {
    return { value: row };
  }
  return (types.isMap(row) ? Object.fromEntries(row as Map<string, unknown>) : row) as Record<string, unknown>;
}
