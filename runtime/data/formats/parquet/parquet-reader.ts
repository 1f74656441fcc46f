import { unescape } from "node:querystring";
import type { AsyncBuffer, FileMetaData } from "hyparquet";
import type { ReadOptions } from "../../../contracts/options/types";
import { rowMaker } from "../../batching/row-maker";
import { LatestOnly } from "../columnar/latest-only";
import { decimalText, MAX_EXACT_DIGITS, timestampReader, withNulls } from "../columnar/table-values";
import { readRange } from "../input-files";
import {
  type InputFile,
  type Part,
  partSize,
  type RowSink,
  type TableContent,
  unreadableAs,
  type Wanted,
} from "../part";

/** Each part decodes whole pages, so small parts would decode the same page many times. */
export const PARQUET_PART_FACTOR = 16;

export async function* parquetParts(file: InputFile, options: ReadOptions, wanted: () => Wanted): AsyncGenerator<Part> {
  const { metadata } = await footerOf(file);
  const total = Number(metadata.num_rows);
  const bytes = metadata.row_groups.reduce((sum, group) => sum + Number(group.total_byte_size), 0);
  for (let firstRow = 0; firstRow < total;) {
    const size = wanted();
    const rows = partSize(size, total - firstRow, Math.ceil((size.maxBytes * total) / (bytes || 1)));
    yield tablePart({ kind: "parquet", file, options, firstRow, rows }, size, (firstRow += rows) / total);
  }
}

/** Such a file is rewritten whole when any of it changes, so its size and time stand for its content. */
export function tablePart(content: TableContent, recut: Wanted, progress: number): Part {
  const { file, options, firstRow, rows } = content;
  const digest = (): string =>
    JSON.stringify([file.name, file.size, file.modifiedMs, firstRow, rows, options.types, options.timestamps]);
  return { content, records: rows, recut, progress, digest };
}

export async function readParquet(content: TableContent, sink: RowSink): Promise<void> {
  const { file, firstRow, rows: count } = content;
  const [{ parquetReadObjects }, { compressors }, { metadata, columns, longDecimals }] = await Promise.all([
    import("hyparquet"),
    import("hyparquet-compressors"),
    footerOf(file),
  ]);
  const timestamp = timestampReader(content, sink);
  const parsers = {
    timestampFromMilliseconds: (value: bigint) => timestamp(value * 1_000_000n),
    timestampFromMicroseconds: (value: bigint) => timestamp(value * 1000n),
    timestampFromNanoseconds: timestamp,
  };
  const read = async (isNested: boolean, rowStart: number, rowEnd: number): Promise<Record<string, unknown>[]> => {
    const names = columns.filter((column) => column.isNested === isNested).map(({ name }) => name);
    const options = {
      file: bufferOf(file),
      metadata,
      compressors,
      parsers,
      utf8: false,
      columns: names,
      rowStart,
      rowEnd,
    };
    return names.length === 0 ? [] : parquetReadObjects(options).catch(unreadableAs("Parquet", file));
  };

  const flat = await read(false, firstRow, firstRow + count);
  const partition = partitionOf(file, columns);
  const makeRow = rowMaker([...columns.map(({ name }) => name), ...Object.keys(partition)]);
  const shared = Object.values(partition);
  let groupStart = 0;
  for (const group of metadata.row_groups) {
    const start = groupStart;
    const end = (groupStart += Number(group.num_rows));
    if (end <= firstRow || start >= firstRow + count) continue;
    // The library can skip the pages of a flat column, but decodes a nested one for its whole row group.
    const nested = await nestedGroups.get([file, content.options, start], () => read(true, start, end));
    for (let index = Math.max(start, firstRow); index < Math.min(end, firstRow + count); index++) {
      const values = columns.map(({ name, isNested }) =>
        isNested ? withNulls(nested[index - start]?.[name]) : (flat[index - firstRow]?.[name] ?? null),
      );
      const row = makeRow([...values, ...shared]);
      for (const { name, scale } of longDecimals) {
        if (row[name] !== null) row[name] = decimalText(unscaled(row[name]), scale);
      }
      sink.row(row, index + 1);
    }
  }
}

const nestedGroups = new LatestOnly<Record<string, unknown>[]>();
const footers = new LatestOnly<Footer>();

/** A partitioned dataset keeps some columns only in its folders' names, as in `year=2030/part-0.parquet`. */
function partitionOf({ name: path }: InputFile, columns: Footer["columns"]): Record<string, string | null> {
  const pairs = [...path.matchAll(/([^\\/=]+)=([^\\/]*)(?=[\\/])/g)].filter(
    ([, key]) => !columns.some(({ name }) => name === key),
  );
  return Object.fromEntries(
    pairs.map(([, key = "", value = ""]) => [key, value === "__HIVE_DEFAULT_PARTITION__" ? null : unescape(value)]),
  );
}

interface Footer {
  readonly metadata: FileMetaData;
  readonly columns: readonly { readonly name: string; readonly isNested: boolean }[];
  /** The columns whose decimals a number cannot hold. Their annotation has been removed, so that they are read raw. */
  readonly longDecimals: readonly { readonly name: string; readonly scale: number }[];
}

function footerOf(file: InputFile): Promise<Footer> {
  return footers.get(file, () => readFooter(file));
}

async function readFooter(file: InputFile): Promise<Footer> {
  const { parquetMetadataAsync, parquetSchema } = await import("hyparquet");
  const metadata = await parquetMetadataAsync(bufferOf(file)).catch(unreadableAs("Parquet", file));
  const { children } = parquetSchema(metadata);
  const columns = children.map(({ element, children: inner }) => ({
    name: element.name,
    isNested: inner.length > 0 || element.repetition_type === "REPEATED",
  }));
  const longDecimals = children.flatMap(({ element }) => {
    if (element.converted_type !== "DECIMAL" || (element.precision ?? 0) <= MAX_EXACT_DIGITS) return [];
    element.converted_type = element.logical_type = undefined;
    return { name: element.name, scale: element.scale ?? 0 };
  });
  return { metadata, columns, longDecimals };
}

function bufferOf(file: InputFile): AsyncBuffer {
  return {
    byteLength: file.size,
    slice: async (start, end = file.size) => (await readRange(file, { start, end })).buffer,
  };
}

function unscaled(raw: unknown): bigint {
  if (!(raw instanceof Uint8Array)) return BigInt(raw as bigint | number);
  return BigInt.asIntN(8 * raw.length, BigInt(`0x0${Buffer.from(raw).toString("hex")}`));
}
