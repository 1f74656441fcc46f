import type { DataType, Table, Type } from "@uwdata/flechette";
import { rowMaker } from "../../batching/row-maker";
import { LatestOnly } from "../columnar/latest-only";
import { decimalText, MAX_EXACT_DIGITS, timestampReader, type TimestampReader } from "../columnar/table-values";
import { readRange } from "../input-files";
import { type ByteRange, type InputFile, type RowSink, type TableContent, unreadableAs } from "../part";

const recordBatches = new LatestOnly<Table>();

export async function readArrow(content: TableContent, sink: RowSink): Promise<void> {
  const { file, firstRow, rows, batch = { messages: [], firstRow } } = content;
  const table = await recordBatches.get([file, batch], () =>
    decodeBatch(file, batch.messages).catch(unreadableAs("Arrow IPC", file)),
  );
  const { Type: typeIds } = await import("@uwdata/flechette");
  const context = { typeIds, timestamp: timestampReader(content, sink) };
  const columns = table.schema.fields.map(({ name, type }, index) => ({
    name,
    values: table.getChildAt(index),
    convert: converterOf(type, context),
  }));
  const makeRow = rowMaker(columns.map(({ name }) => name));
  for (let index = firstRow; index < firstRow + rows; index++) {
    const cells = columns.map(({ values, convert }) => convert(values.at(index - batch.firstRow)));
    sink.row(makeRow(cells), index + 1);
  }
}

async function decodeBatch(file: InputFile, messages: readonly ByteRange[]): Promise<Table> {
  const [{ CompressionType, setCompressionCodec, tableFromIPC }, { decompressZstd }, lz4] = await Promise.all([
    import("@uwdata/flechette"),
    import("hyparquet-compressors"),
    import("lz4js"),
  ]);
  // A codec must have an encoder, although Troupe writes no Arrow.
  const encode = (bytes: Uint8Array): Uint8Array => bytes;
  // Columns are views of the unpacked bytes, so those are copied to where a 64-bit number can begin.
  setCompressionCodec(CompressionType.ZSTD, { encode, decode: (bytes) => decompressZstd(bytes).slice() });
  setCompressionCodec(CompressionType.LZ4_FRAME, { encode, decode: (bytes, size) => lz4.decompress(bytes, size) });
  const buffers = await Promise.all(messages.map((range) => readRange(file, range)));
  const arrays = buffers.map(({ buffer }) => new Uint8Array(buffer));
  return tableFromIPC(arrays, { useBigInt: true, useBigIntTimestamp: true, useDate: true, useDecimalInt: true });
}

/** Turns a value as the library gives it into the value that a row holds. */
type ValueConverter = (value: unknown) => unknown;

interface ConversionContext {
  /** The library's ids of types. They are passed along because the library is loaded on first use. */
  readonly typeIds: typeof Type;
  readonly timestamp: TimestampReader;
}

function converterOf(type: DataType, context: ConversionContext): ValueConverter {
  const convert = nonNullConverterOf(type, context);
  return (value) => (value === null || value === undefined ? null : convert(value as never));
}

function nonNullConverterOf(type: DataType, context: ConversionContext): (value: never) => unknown {
  const { typeIds, timestamp } = context;
  if (type.typeId === typeIds.Dictionary) return converterOf(type.dictionary, context);
  if (type.typeId === typeIds.Timestamp) {
    // The units run from 0 for seconds to 3 for nanoseconds.
    return (value: bigint) => timestamp(value * 1000n ** BigInt(3 - type.unit));
  }
  if (type.typeId === typeIds.Decimal) {
    const toText = (value: bigint | number): string => decimalText(BigInt(value), type.scale);
    return type.precision > MAX_EXACT_DIGITS ? toText : (value: bigint) => Number(toText(value));
  }
  if (!("children" in type)) {
    // Bytes are copied, because a view would keep the whole record batch in memory.
    return (value: unknown) => (value instanceof Uint8Array ? Uint8Array.from(value) : value);
  }
  if (type.typeId === typeIds.Union || type.typeId === typeIds.RunEndEncoded) return (value) => value;

  const children = type.children.map((child) => ({ name: child.name, convert: converterOf(child.type, context) }));
  if (type.typeId === typeIds.Struct) {
    return (struct: Record<string, unknown>) =>
      Object.fromEntries(children.map(({ name, convert }) => [name, convert(struct[name])]));
  }
  // What is left are lists and maps. Each has one child: the type of its items, or a struct of a key and a value.
  const convertItem = children[0]?.convert;
  if (type.typeId === typeIds.Map) {
    const convertEntry = ([key, value]: [string, unknown]): [string, unknown] =>
      Object.values(convertItem?.({ key, value }) as object) as [string, unknown];
    return (entries: [string, unknown][]) => Object.fromEntries(entries.map(convertEntry));
  }
  return (items: ArrayLike<unknown>) => Array.from(items, (item) => convertItem?.(item));
}
