import type { AsyncBuffer, FileMetaData } from "hyparquet";
import { messageOf, TroupeError } from "../../../protocol/errors";
import type { ReadOptions } from "../options";
import { readRange } from "./input-files";
import { badData, type InputFile, type Part, partSize, type RowSink, type TableContent, type Wanted } from "./part";
import { decimalText, MAX_EXACT_DIGITS, timestampReader, withNulls } from "./table-values";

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
  const [{ parquetReadObjects }, { compressors }, { metadata, longDecimals }] = await Promise.all([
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
  const range = { rowStart: firstRow, rowEnd: firstRow + count };
  const rows = await parquetReadObjects({
    file: bufferOf(file),
    metadata,
    compressors,
    parsers,
    utf8: false,
    ...range,
  }).catch(damaged(file));
  rows.forEach((row: Record<string, unknown>, index) => {
    for (const { name, scale } of longDecimals)
      if (row[name] != null) row[name] = decimalText(unscaled(row[name]), scale);
    sink.row(withNulls(row), firstRow + index + 1);
  });
}

interface Footer {
  readonly metadata: FileMetaData;
  /** The columns whose decimals a number cannot hold. Their annotation has been removed, so that they are read raw. */
  readonly longDecimals: readonly { readonly name: string; readonly scale: number }[];
}

let latest: { readonly key: string; readonly footer: Footer } | undefined;

async function footerOf(file: InputFile): Promise<Footer> {
  const key = JSON.stringify(file);
  if (latest?.key === key) return latest.footer;
  const { parquetMetadataAsync, parquetSchema } = await import("hyparquet");
  const metadata = await parquetMetadataAsync(bufferOf(file)).catch(damaged(file));
  const longDecimals = parquetSchema(metadata).children.flatMap(({ element }) => {
    if (element.converted_type !== "DECIMAL" || (element.precision ?? 0) <= MAX_EXACT_DIGITS) return [];
    element.converted_type = element.logical_type = undefined;
    return { name: element.name, scale: element.scale ?? 0 };
  });
  return (latest = { key, footer: { metadata, longDecimals } }).footer;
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

function damaged(file: InputFile): (error: unknown) => never {
  return (error) => {
    if (error instanceof TroupeError) throw error;
    throw badData(
      file,
      undefined,
      `this cannot be read as Parquet (${messageOf(error)}). It may be cut short, or of another format.`,
    );
  };
}
