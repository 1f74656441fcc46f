import { gzipSync } from "node:zlib";
import type { CompressionCodec } from "hyparquet";
import { decodeValue } from "../../../contracts/values/value-reader";
import { encodeValue } from "../../../contracts/values/value-writer";
import type { ParquetOutput } from "../file-formats";
import { asRecord, type EncodedBlock, type FormatWriter } from "../format-writer";
import { type ColumnShape, conformed, type Field, fieldsOf, schemaOf, widened } from "./column-shape";

/**
 * No page can be written before the types of all rows are known. So a block holds its rows in Troupe's own value
 * encoding, together with their shape, and becomes Parquet only when the file is assembled.
 */
export const parquetWriter: FormatWriter<ParquetOutput> = {
  encode(rows) {
    const records = rows.map(asRecord);
    const shape = records.reduce<ColumnShape>((shapeSoFar, record) => widened(shapeSoFar, record, ""), "null");
    return { shape, bytes: Buffer.from(encodeValue(records, "rows")) };
  },
  assemble: writeParquet,
};

type Compression = ParquetOutput["compression"];

const CODECS: Record<Compression, CompressionCodec> = {
  snappy: "SNAPPY",
  zstd: "ZSTD",
  gzip: "GZIP",
  none: "UNCOMPRESSED",
};
/** A row group is written once it has this many rows or bytes. Only one group is in memory at a time. */
const GROUP_ROWS = 100_000;
const GROUP_BYTES = 16 * 2 ** 20;

async function writeParquet(
  path: string,
  { compression }: ParquetOutput,
  shape: ColumnShape,
  blocks: AsyncIterable<EncodedBlock>,
): Promise<void> {
  const { fileWriter, ParquetWriter } = await import("hyparquet-writer");
  // A file needs a column even if it has no rows.
  const fields: Field[] = fieldsOf(shape).length > 0 ? fieldsOf(shape) : [["value", "null"]];
  const schema = [{ name: "schema", num_children: fields.length }, ...fields.flatMap((field) => schemaOf(...field))];
  const writer = new ParquetWriter({
    writer: fileWriter(path),
    schema,
    codec: CODECS[compression],
    compressors: await compressorsFor(compression),
  });

  let group = emptyGroup(fields);
  const flush = async (): Promise<void> => {
    const columnData = group.columns.map(({ name, data }) => ({ name, data }));
    if (group.rows > 0) await writer.write({ columnData, rowGroupSize: group.rows });
    group = emptyGroup(fields);
  };
  for await (const { bytes } of blocks) {
    const rows = decodeValue(bytes) as Record<string, unknown>[];
    for (const { name, shape: columnShape, data } of group.columns) {
      for (const row of rows) data.push(conformed(Object.hasOwn(row, name) ? row[name] : null, columnShape));
    }
    group.rows += rows.length;
    group.bytes += bytes.length;
    if (group.rows >= GROUP_ROWS || group.bytes >= GROUP_BYTES) await flush();
  }
  await flush();
  await writer.finish();
}

interface RowGroup {
  readonly columns: readonly { readonly name: string; readonly shape: ColumnShape; readonly data: unknown[] }[];
  rows: number;
  bytes: number;
}

function emptyGroup(fields: readonly Field[]): RowGroup {
  return { columns: fields.map(([name, shape]) => ({ name, shape, data: [] })), rows: 0, bytes: 0 };
}

let zstdStarted: Promise<void> | undefined;

/** The library brings only Snappy with it. */
async function compressorsFor(
  compression: Compression,
): Promise<Partial<Record<CompressionCodec, (bytes: Uint8Array) => Uint8Array>>> {
  if (compression !== "zstd") return { GZIP: (bytes) => gzipSync(bytes) };
  const { compress, init } = await import("@bokuweb/zstd-wasm");
  zstdStarted ??= init().catch((error: unknown) => {
    // The fault may pass, as a lack of descriptors does, so the next write tries again.
    zstdStarted = undefined;
    throw error;
  });
  await zstdStarted;
  return { ZSTD: (bytes) => compress(bytes, 3) };
}
