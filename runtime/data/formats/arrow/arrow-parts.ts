import { rowsInPart, tablePart } from "../columnar/table-part";
import { readRange } from "../input-files";
import { type ByteRange, type FileInput, type InputFile, type Part, unreadableAs } from "../part";

/** An Arrow file is an Arrow stream with this mark, padded to eight bytes, before it and a footer after it. */
const FILE_MARK = "ARROW1";
const PADDED_MARK_BYTES = 8;
/** All but the oldest writers put this number before the length of a message's header. */
const CONTINUATION = -1;

// These numbers are from Arrow's Message.fbs. A slot is the index of a field in a FlatBuffers table.
const MessageType = { schema: 1, dictionary: 2, records: 3 };
const MessageSlot = { type: 1, content: 2, bodyLength: 3 };
const RecordsSlot = { rows: 0 };
const DictionarySlot = { id: 0, isDelta: 2 };

interface IpcMessage {
  readonly type: number;
  readonly start: number;
  readonly end: number;
  readonly rows: number;
  /** The id of the dictionary that this message replaces or, as a delta, adds to. */
  readonly dictionary?: number;
  readonly isDelta?: boolean;
}

/**
 * Cuts each record batch of an Arrow IPC file or stream into parts. The library decodes only from memory, so the
 * messages are found here, and a part names the few that it needs.
 */
export async function* arrowParts({ file, options, nextSize }: FileInput): AsyncGenerator<Part> {
  // The schema and the dictionaries that are in force, without which a record batch cannot be decoded.
  let definitions: (ByteRange & Pick<IpcMessage, "dictionary">)[] = [];
  let firstRow = 0;
  for await (const message of messagesOf(file)) {
    const { type, start, end, dictionary } = message;
    if (type === MessageType.dictionary && !message.isDelta) {
      definitions = definitions.filter((earlier) => earlier.dictionary !== dictionary);
    }
    if (type !== MessageType.records) {
      definitions.push({ start, end, dictionary });
      continue;
    }
    const batch = { messages: [...definitions, { start, end }], firstRow };
    const bytes = end - start;
    let rowsLeft = message.rows;
    while (rowsLeft > 0) {
      const size = nextSize();
      const rows = rowsInPart(size, rowsLeft, { rows: message.rows, bytes });
      rowsLeft -= rows;
      const progress = (end - (bytes * rowsLeft) / message.rows) / file.size;
      yield tablePart({ kind: "arrow", file, options, firstRow, rows, batch }, size, progress);
      firstRow += rows;
    }
  }
  if (definitions.length === 0) unreadableAs("Arrow IPC", file)(new Error("it has no schema"));
}

async function* messagesOf(file: InputFile): AsyncGenerator<IpcMessage> {
  let start = (await hasFileMark(file)) ? PADDED_MARK_BYTES : 0;
  while (start < file.size) {
    const message = await messageAt(file, start).catch(unreadableAs("Arrow IPC", file));
    if (!message) return;
    yield message;
    start = message.end;
  }
}

async function hasFileMark(file: InputFile): Promise<boolean> {
  if (file.size < PADDED_MARK_BYTES) return false;
  const head = await readRange(file, { start: 0, end: FILE_MARK.length });
  return head.toString() === FILE_MARK;
}

/**
 * A message is the length of its header, the header, and a body. The header is a FlatBuffers table that says what the
 * message is and how long its body is. An empty header ends the stream, and gives `undefined`.
 */
async function messageAt(file: InputFile, start: number): Promise<IpcMessage | undefined> {
  const read = (from: number, size: number): Promise<Buffer> => {
    if (size < 0 || from + size > file.size) throw new Error("a message runs past its end");
    return readRange(file, { start: from, end: from + size });
  };
  const readInt32 = async (from: number): Promise<number> => (await read(from, 4)).readInt32LE();
  const lengthAt = (await readInt32(start)) === CONTINUATION ? start + 4 : start;
  const headerStart = lengthAt + 4;
  const header = await read(headerStart, await readInt32(lengthAt));
  if (header.length === 0) return undefined;

  const root = header.readUInt32LE(0);
  const typeAt = fieldOffset(header, root, MessageSlot.type) ?? 0;
  const contentAt = fieldOffset(header, root, MessageSlot.content) ?? 0;
  const type = header.readUInt8(typeAt);
  const end = headerStart + header.length + longField(header, root, MessageSlot.bodyLength);
  if (end > file.size || end <= start || !Object.values(MessageType).includes(type)) {
    throw new Error("a message is not whole");
  }
  const content = contentAt + header.readUInt32LE(contentAt);
  if (type === MessageType.schema) return { type, start, end, rows: 0 };
  if (type === MessageType.records) return { type, start, end, rows: longField(header, content, RecordsSlot.rows) };
  const dictionary = longField(header, content, DictionarySlot.id);
  const isDeltaAt = fieldOffset(header, content, DictionarySlot.isDelta);
  return { type, start, end, rows: 0, dictionary, isDelta: isDeltaAt !== undefined && header[isDeltaAt] === 1 };
}

/**
 * Where a field of the FlatBuffers table at `table` lies, or `undefined` if it was left out. A table begins with the
 * distance back to its vtable, which holds its own size, the table's size, and then an offset for each slot.
 */
function fieldOffset(bytes: Buffer, table: number, slot: number): number | undefined {
  const vtable = table - bytes.readInt32LE(table);
  const slotAt = 4 + 2 * slot;
  const offset = slotAt < bytes.readUInt16LE(vtable) ? bytes.readUInt16LE(vtable + slotAt) : 0;
  return offset === 0 ? undefined : table + offset;
}

function longField(bytes: Buffer, table: number, slot: number): number {
  const offset = fieldOffset(bytes, table, slot);
  return offset === undefined ? 0 : Number(bytes.readBigInt64LE(offset));
}
