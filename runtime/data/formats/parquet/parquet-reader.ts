import { unescape } from "node:querystring";
import { rowMaker } from "../../batching/row-maker";
import { LatestOnly } from "../columnar/latest-only";
import { rowsInPart, tablePart } from "../columnar/table-part";
import { decimalText, timestampReader, withNulls } from "../columnar/table-values";
import { type FileInput, type InputFile, type Part, type RowSink, type TableContent, unreadableAs } from "../part";
import { asyncBufferOf, type Footer, footerOf } from "./parquet-footer";

/** How much larger than usual a part is. Each part decodes whole pages, so small parts would decode a page many times. */
const PART_SIZE_FACTOR = 16;

export async function* parquetParts({ file, options, nextSize }: FileInput): AsyncGenerator<Part> {
  const { metadata } = await footerOf(file);
  const totalRows = Number(metadata.num_rows);
  const bytes = metadata.row_groups.reduce((sum, group) => sum + Number(group.total_byte_size), 0);
  let firstRow = 0;
  while (firstRow < totalRows) {
    const size = nextSize(PART_SIZE_FACTOR);
    const rows = rowsInPart(size, totalRows - firstRow, { rows: totalRows, bytes });
    yield tablePart({ kind: "parquet", file, options, firstRow, rows }, size, (firstRow + rows) / totalRows);
    firstRow += rows;
  }
}

/** The library can skip the pages of a flat column, but decodes a nested column for its whole row group. */
const nestedGroups = new LatestOnly<Record<string, unknown>[]>();

export async function readParquet(content: TableContent, sink: RowSink): Promise<void> {
  const { file, options, firstRow } = content;
  const endRow = firstRow + content.rows;
  const footer = await footerOf(file);
  const { metadata, columns, longDecimals } = footer;
  const readColumns = await columnReader(content, footer, sink);
  const flatNames = columns.filter(({ isNested }) => !isNested).map(({ name }) => name);
  const nestedNames = columns.filter(({ isNested }) => isNested).map(({ name }) => name);
  const partition = partitionOf(file, columns);
  const partitionValues = Object.values(partition);
  const makeRow = rowMaker([...columns.map(({ name }) => name), ...Object.keys(partition)]);

  const flat = await readColumns(flatNames, firstRow, endRow);
  let nextGroupStart = 0;
  for (const group of metadata.row_groups) {
    const start = nextGroupStart;
    const end = start + Number(group.num_rows);
    nextGroupStart = end;
    if (end <= firstRow || start >= endRow) continue;
    const nested = await nestedGroups.get([file, options, start], () => readColumns(nestedNames, start, end));
    for (let index = Math.max(start, firstRow); index < Math.min(end, endRow); index++) {
      const values = columns.map(({ name, isNested }) =>
        isNested ? withNulls(nested[index - start]?.[name]) : (flat[index - firstRow]?.[name] ?? null),
      );
      const row = makeRow([...values, ...partitionValues]);
      for (const { name, scale } of longDecimals) {
        if (row[name] !== null) row[name] = decimalText(unscaledDecimal(row[name]), scale);
      }
      sink.row(row, index + 1);
    }
  }
}

type ColumnReader = (columns: string[], rowStart: number, rowEnd: number) => Promise<Record<string, unknown>[]>;

async function columnReader(content: TableContent, { metadata }: Footer, sink: RowSink): Promise<ColumnReader> {
  const { parquetReadObjects } = await import("hyparquet");
  const { compressors } = await import("hyparquet-compressors");
  const timestamp = timestampReader(content, sink);
  const parsers = {
    timestampFromMilliseconds: (value: bigint) => timestamp(value * 1_000_000n),
    timestampFromMicroseconds: (value: bigint) => timestamp(value * 1000n),
    timestampFromNanoseconds: timestamp,
  };
  // Without `utf8: false`, the library would take plain bytes for text.
  const settings = { file: asyncBufferOf(content.file), metadata, compressors, parsers, utf8: false };
  return async (columns, rowStart, rowEnd) => {
    if (columns.length === 0) return [];
    return parquetReadObjects({ ...settings, columns, rowStart, rowEnd }).catch(unreadableAs("Parquet", content.file));
  };
}

/** A partitioned dataset keeps some columns only in its folders' names, as in `year=2030/part-0.parquet`. */
function partitionOf(file: InputFile, columns: Footer["columns"]): Record<string, string | null> {
  const entries: [string, string | null][] = [];
  for (const [, key = "", value = ""] of file.name.matchAll(/([^\\/=]+)=([^\\/]*)(?=[\\/])/g)) {
    if (columns.some(({ name }) => name === key)) continue;
    entries.push([key, value === "__HIVE_DEFAULT_PARTITION__" ? null : unescape(value)]);
  }
  return Object.fromEntries(entries);
}

/** A decimal's digits are stored as an integer, or as the big-endian bytes of its two's complement. */
function unscaledDecimal(raw: unknown): bigint {
  if (!(raw instanceof Uint8Array)) return BigInt(raw as bigint | number);
  return BigInt.asIntN(8 * raw.length, BigInt(`0x0${Buffer.from(raw).toString("hex")}`));
}
