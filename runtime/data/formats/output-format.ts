import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { types } from "node:util";
import { createGzip } from "node:zlib";
import { troupeError } from "../../contracts/errors/errors";
import type { WriteOptions } from "../../contracts/options/types";
import { decodeValue } from "../../contracts/values/value-reader";
import { encodeValue } from "../../contracts/values/value-writer";
import { csvHeader, csvLines, type CsvStyle, withColumns } from "./csv/csv-writer";
import { formatByName } from "./input-files";
import { jsonLines } from "./json-writer";
import { merged, type Shape, widened } from "./parquet-shape";
import { writeParquet } from "./parquet/parquet-writer";

// Workers encode each block by itself. A CSV header and a Parquet schema depend on all of them, and so come last.

export type OutputFormat =
  | { readonly kind: "jsonl"; readonly isGzip: boolean }
  | ({ readonly kind: "csv"; readonly isGzip: boolean } & CsvStyle)
  | { readonly kind: "parquet"; readonly compression: NonNullable<WriteOptions["compression"]> };

export interface EncodedBlock {
  readonly bytes: Uint8Array;
  /** Its columns; for Parquet, also their types. */
  readonly shape: Shape;
}

/** V8 takes fresh pages from the system for each large string, which costs more than joining small buffers. */
const ROWS_IN_A_STRING = 128;

export function outputFormatOf(path: string, options: WriteOptions): OutputFormat {
  const format = options.format ?? formatByName(path);
  const isGzip = /\.gz$/i.test(path);
  const { delimiter = format === "tsv" ? "\t" : ",", escapeFormulas = true, compression = "snappy" } = options;
  if (format === "jsonl") return { kind: format, isGzip };
  if (format === "csv" || format === "tsv") return { kind: "csv", isGzip, delimiter, escapeFormulas };
  if (format === "parquet" && !isGzip) return { kind: format, compression };
  throw troupeError(
    "INVALID_ARGUMENT",
    `Troupe cannot tell how to write ${path}. End its name in .jsonl, .csv or .tsv, each of which may have .gz after it, or in .parquet.`,
  );
}

/** Throws what is wrong with a row that the format cannot hold. */
export function encodeBlock(rows: readonly unknown[], format: OutputFormat): EncodedBlock {
  if (format.kind === "jsonl") {
    const pieces: Buffer[] = [];
    for (let start = 0; start < rows.length; start += ROWS_IN_A_STRING) {
      pieces.push(Buffer.from(jsonLines(rows.slice(start, start + ROWS_IN_A_STRING))));
    }
    return { bytes: Buffer.concat(pieces), shape: "null" };
  }
  const records = rows.map(asRecord);
  if (format.kind === "parquet") {
    return {
      shape: records.reduce<Shape>((shape, row) => widened(shape, row, ""), "null"),
      bytes: Buffer.from(encodeValue(records, "rows")),
    };
  }
  const { text, columns } = csvLines(records, format);
  return { bytes: Buffer.from(text), shape: { fields: columns.map((name) => [name, "null"]) } };
}

/** Throws if no one file can have both. */
export function combinedShape(before: Shape, { shape }: Pick<EncodedBlock, "shape">): Shape {
  return merged(before, shape, "");
}

/** Whether the blocks, one after another, are the file already. */
export function isFileOfBlocks(format: OutputFormat): boolean {
  return format.kind === "jsonl" && !format.isGzip;
}

/** Makes the file from all of its blocks, whose combined shape is given. */
export async function assembleFile(
  path: string,
  format: OutputFormat,
  shape: Shape,
  blocks: AsyncIterable<EncodedBlock>,
): Promise<void> {
  async function* rows(): AsyncGenerator<{ rows: Record<string, unknown>[]; bytes: number }> {
    for await (const { bytes } of blocks) {
      yield { rows: decodeValue(bytes) as Record<string, unknown>[], bytes: bytes.length };
    }
  }
  if (format.kind === "parquet") return writeParquet(path, rows(), shape, format.compression);

  const columns = columnsOf(shape);
  const text = async function* (): AsyncGenerator<Uint8Array | string> {
    if (format.kind === "csv") yield csvHeader(columns, format);
    for await (const block of blocks) {
      const own = columnsOf(block.shape);
      const isAlike =
        own.length > 1 && own.length === columns.length && own.every((name, index) => name === columns[index]);
      yield isAlike || format.kind !== "csv"
        ? block.bytes
        : withColumns(Buffer.from(block.bytes).toString(), own, columns, format);
    }
  };
  await (format.isGzip
    ? pipeline(text, createGzip(), createWriteStream(path))
    : pipeline(text, createWriteStream(path)));
}

function columnsOf(shape: Shape): string[] {
  return typeof shape === "object" && "fields" in shape ? shape.fields.map(([name]) => name) : [];
}

/** A row that has no columns of its own becomes the column `value`. */
export function asRecord(row: unknown): Record<string, unknown> {
  if (typeof row !== "object" || row === null || Array.isArray(row) || types.isDate(row) || ArrayBuffer.isView(row)) {
    return { value: row };
  }
  return (types.isMap(row) ? Object.fromEntries(row as Map<string, unknown>) : row) as Record<string, unknown>;
}
