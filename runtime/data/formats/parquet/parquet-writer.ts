import { gzipSync } from "node:zlib";
import type { CompressionCodec } from "hyparquet";
import type { WriteOptions } from "../../../contracts/options/types";
import { conformed, schemaOf, type Shape } from "../parquet-shape";

type Compression = NonNullable<WriteOptions["compression"]>;

const CODECS: Record<Compression, CompressionCodec> = {
  snappy: "SNAPPY",
  zstd: "ZSTD",
  gzip: "GZIP",
  none: "UNCOMPRESSED",
};
const GROUP_ROWS = 100_000;
const GROUP_BYTES = 16 * 2 ** 20;

/** Writes blocks of rows that all fit `shape`, holding one row group at a time. */
export async function writeParquet(
  path: string,
  blocks: AsyncIterable<{ rows: Record<string, unknown>[]; bytes: number }>,
  shape: Shape,
  compression: Compression,
): Promise<void> {
  const { fileWriter, ParquetWriter } = await import("hyparquet-writer");
  // A file needs a column even if it has no rows.
  const fields: [string, Shape][] =
    typeof shape === "object" && "fields" in shape && shape.fields.length > 0 ? shape.fields : [["value", "null"]];
  const schema = [{ name: "schema", num_children: fields.length }, ...fields.flatMap((field) => schemaOf(...field))];
  const writer = new ParquetWriter({
    writer: fileWriter(path),
    schema,
    codec: CODECS[compression],
    compressors: await compressorsFor(compression),
  });

  const group = { columns: fields.map((): unknown[] => []), rows: 0, bytes: 0 };
  const flush = async (): Promise<void> => {
    const columnData = fields.map(([name], index) => ({ name, data: group.columns[index] ?? [] }));
    if (group.rows > 0) await writer.write({ columnData, rowGroupSize: group.rows });
    Object.assign(group, { columns: fields.map(() => []), rows: 0, bytes: 0 });
  };
  for await (const { rows, bytes } of blocks) {
    fields.forEach(([name, inner], index) => {
      for (const row of rows) group.columns[index]?.push(conformed(Object.hasOwn(row, name) ? row[name] : null, inner));
    });
    group.rows += rows.length;
    group.bytes += bytes;
    if (group.rows >= GROUP_ROWS || group.bytes >= GROUP_BYTES) await flush();
  }
  await flush();
  await writer.finish();
}

let zstdStarted: Promise<void> | undefined;

async function compressorsFor(
  compression: Compression,
): Promise<Partial<Record<CompressionCodec, (bytes: Uint8Array) => Uint8Array>>> {
  if (compression !== "zstd") return { GZIP: (bytes) => gzipSync(bytes) };
  const { compress, init } = await import("@bokuweb/zstd-wasm");
  await (zstdStarted ??= init());
  return { ZSTD: (bytes) => compress(bytes, 3) };
}
