import type { DataType, Table } from "@uwdata/flechette";
import type { ReadOptions } from "../../../contracts/options/types";
import { rowMaker } from "../../batching/row-maker";
import { LatestOnly } from "../columnar/latest-only";
import { decimalText, MAX_EXACT_DIGITS, timestampReader } from "../columnar/table-values";
import { readRange } from "../input-files";
import { tablePart } from "../parquet/parquet-reader";
import {
  type ByteRange,
  type InputFile,
  type Part,
  partSize,
  type RowSink,
  type TableContent,
  unreadableAs,
  type Wanted,
} from "../part";

const FILE_MARK = "ARROW1";
const MessageType = { schema: 1, dictionary: 2, records: 3 };

/** Walks the messages of an Arrow IPC file or stream. The library decodes them, but only from memory. */
export async function* arrowParts(file: InputFile, options: ReadOptions, wanted: () => Wanted): AsyncGenerator<Part> {
  const isFile = file.size >= 8 && (await readRange(file, { start: 0, end: 6 })).toString() === FILE_MARK;
  let needed: (ByteRange & { readonly dictionary: number | undefined })[] = [];
  let firstRow = 0;
  for (
    let start = isFile ? 8 : 0, message;
    (message = await messageAt(file, start).catch(unreadableAs("Arrow IPC", file)));
    start = message.end
  ) {
    const { type, rows: batchRows, end, dictionary, isDelta } = message;
    if (type === MessageType.dictionary && !isDelta) {
      needed = needed.filter((earlier) => earlier.dictionary !== dictionary);
    }
    if (type !== MessageType.records) needed.push({ start, end, dictionary });
    const batch = { messages: [...needed, { start, end }], firstRow };
    for (let left = batchRows; left > 0;) {
      const size = wanted();
      const rows = partSize(size, left, Math.ceil((size.maxBytes * batchRows) / (end - start)));
      left -= rows;
      yield tablePart(
        { kind: "arrow", file, options, firstRow, rows, batch },
        size,
        (end - ((end - start) * left) / batchRows) / file.size,
      );
      firstRow += rows;
    }
  }
  if (needed.length === 0) unreadableAs("Arrow IPC", file)(new Error("it has no schema"));
}

interface Message {
  readonly type: number;
  readonly end: number;
  readonly rows: number;
  /** Which dictionary it replaces or, as a delta, adds to. */
  readonly dictionary?: number;
  readonly isDelta?: boolean;
}

/** A message is its header's length, a FlatBuffers table that says what it is and how long its body is, and the body. */
async function messageAt(file: InputFile, start: number): Promise<Message | undefined> {
  const read = (from: number, size: number): Promise<Buffer> => {
    if (size < 0 || from + size > file.size) throw new Error("a message runs past its end");
    return readRange(file, { start: from, end: from + size });
  };
  if (start === file.size) return undefined;
  const headerStart = start + ((await read(start, 4)).readInt32LE() === -1 ? 8 : 4);
  const header = await read(headerStart, (await read(headerStart - 4, 4)).readInt32LE());
  if (header.length === 0) return undefined;

  const fieldOf = (table: number, slot: number): number | undefined => {
    const slots = table - header.readInt32LE(table);
    const offset = 4 + 2 * slot < header.readUInt16LE(slots) ? header.readUInt16LE(slots + 4 + 2 * slot) : 0;
    return offset === 0 ? undefined : table + offset;
  };
  const longAt = (at: number | undefined): number => (at === undefined ? 0 : Number(header.readBigInt64LE(at)));
  const root = header.readUInt32LE(0);
  const [typeAt = 0, contentAt = 0, bodyLengthAt] = [1, 2, 3].map((slot) => fieldOf(root, slot));
  const type = header.readUInt8(typeAt);
  const end = headerStart + header.length + longAt(bodyLengthAt);
  if (end > file.size || end <= start || !Object.values(MessageType).includes(type)) {
    throw new Error("a message is not whole");
  }
  const content = contentAt + header.readUInt32LE(contentAt);
  if (type === MessageType.schema) return { type, end, rows: 0 };
  if (type === MessageType.records) return { type, end, rows: longAt(fieldOf(content, 0)) };
  return {
    type,
    end,
    rows: 0,
    dictionary: longAt(fieldOf(content, 0)),
    isDelta: header[fieldOf(content, 2) ?? -1] === 1,
  };
}

const tables = new LatestOnly<Table>();

export async function readArrow(content: TableContent, sink: RowSink): Promise<void> {
  const { file, firstRow, rows, batch = { messages: [], firstRow } } = content;
  const table = await tables.get([file, batch], () =>
    decode(file, batch.messages).catch(unreadableAs("Arrow IPC", file)),
  );

  const { Type } = await import("@uwdata/flechette");
  const timestamp = timestampReader(content, sink);
  const converterOf = (type: DataType): ((value: unknown) => unknown) => {
    const convert = ((): ((value: never) => unknown) => {
      if (type.typeId === Type.Dictionary) return converterOf(type.dictionary);
      if (type.typeId === Type.Timestamp) return (value: bigint) => timestamp(value * 1000n ** BigInt(3 - type.unit));
      if (type.typeId === Type.Decimal) {
        const text = (value: bigint | number): string => decimalText(BigInt(value), type.scale);
        return type.precision > MAX_EXACT_DIGITS ? text : (value: bigint) => Number(text(value));
      }
      // A view would keep the whole record batch in memory.
      if (!("children" in type)) {
        return (value: unknown) => (value instanceof Uint8Array ? Uint8Array.from(value) : value);
      }
      const children = type.children.map(({ name, type: inner }) => [name, converterOf(inner)] as const);
      if (type.typeId === Type.Struct) {
        return (value: Record<string, unknown>) =>
          Object.fromEntries(children.map(([name, each]) => [name, each(value[name])]));
      }
      if (type.typeId === Type.Map) {
        return (entries: [string, unknown][]) =>
          Object.fromEntries(
            entries.map(
              ([name, value]) => Object.values(children[0]?.[1]({ key: name, value }) as object) as [string, unknown],
            ),
          );
      }
      if (type.typeId === Type.Union || type.typeId === Type.RunEndEncoded) return (value) => value;
      return (items: ArrayLike<unknown>) => Array.from(items, (item) => children[0]?.[1](item));
    })();
    return (value) => (value === null || value === undefined ? null : convert(value as never));
  };

  const columns = table.schema.fields.map(({ name, type }, index) => ({
    name,
    values: table.getChildAt(index),
    convert: converterOf(type),
  }));
  const makeRow = rowMaker(columns.map(({ name }) => name));
  for (let index = firstRow; index < firstRow + rows; index++) {
    sink.row(makeRow(columns.map(({ values, convert }) => convert(values.at(index - batch.firstRow)))), index + 1);
  }
}

async function decode(file: InputFile, messages: readonly ByteRange[]): Promise<Table> {
  const [{ CompressionType, setCompressionCodec, tableFromIPC }, { decompressZstd }, lz4] = await Promise.all([
    import("@uwdata/flechette"),
    import("hyparquet-compressors"),
    import("lz4js"),
  ]);
  const encode = (bytes: Uint8Array): Uint8Array => bytes;
  // Columns are views of what this gives, so it must begin where a 64-bit number can.
  setCompressionCodec(CompressionType.ZSTD, { encode, decode: (bytes) => decompressZstd(bytes).slice() });
  setCompressionCodec(CompressionType.LZ4_FRAME, { encode, decode: (bytes, size) => lz4.decompress(bytes, size) });
  const buffers = await Promise.all(
    messages.map(async (range) => new Uint8Array((await readRange(file, range)).buffer)),
  );
  return tableFromIPC(buffers, { useBigInt: true, useBigIntTimestamp: true, useDate: true, useDecimalInt: true });
}
