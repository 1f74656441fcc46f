import { badData, type FileInput, type InputFile, type Part } from "../part";
import { TextCutter } from "../text/text-cutter";
import { textParts } from "../text/text-parts";
import { ELEMENT_END, parseRecord } from "./json-reader";

/** Cuts a JSON array or JSON Lines. People use the extensions loosely, so the content decides which the file is. */
export async function* jsonParts(input: FileInput): AsyncGenerator<Part> {
  const { file } = input;
  const cutter = await TextCutter.open(input);
  const { stream } = cutter;
  try {
    if (isJsonArray(stream.bytes, file, input.format === "jsonl")) {
      stream.transform((chunks) => markElements(chunks, file));
      yield* textParts(cutter, input, { layout: { format: "json" }, framing: { separator: ELEMENT_END } });
      return;
    }
    for await (const part of textParts(cutter, input, { layout: { format: "jsonl" }, framing: {} })) {
      const isWholeFile = part.content.line === 1 && stream.isAtEnd && stream.bytes.length === 0;
      if (isWholeFile && part.records === 1 && /\.json$/i.test(file.path)) {
        input.warn("one value", `${file.name} holds one JSON value and no array, so it is one row.`);
      }
      yield part;
    }
  } finally {
    cutter.close();
  }
}

/** A first line that opens an array, of objects if of anything yet, and does not close it. */
const OPEN_ARRAY = /^\[\s*(\{.*[^\]])?\s*$/;

/** Whether a file that begins with `head` is one JSON array, and not one value to a line. Refuses an indented object. */
function isJsonArray(head: Buffer, file: InputFile, isNamedJsonLines: boolean): boolean {
  const text = head.toString("latin1").trimStart();
  const [firstLine = "", ...nextLines] = text.split(/[\r\n]+/, 3);
  if (isNamedJsonLines) return OPEN_ARRAY.test(firstLine);
  if (/^\{\s*$/.test(firstLine)) {
    const problem = "this file holds an object. Rows are read from a JSON array, or from one JSON value on each line.";
    throw badData(file, 1, problem);
  }
  if (!firstLine.startsWith("[")) return false;
  // A whole array with more lines below it is the first row of JSON Lines.
  const isWholeArray = !parseRecord(firstLine).problem;
  return !isWholeArray || nextLines.join("").trim() === "";
}

/** Where `markChunk` stands in the array when one chunk ends and the next begins. */
interface ArrayPosition {
  depth: number;
  line: number;
  isInString: boolean;
  isEscaped: boolean;
  isClosed: boolean;
}

/**
 * Rewrites a JSON array so that it can be cut between its elements without parsing them. The outer brackets become
 * spaces, and each comma between two elements becomes `ELEMENT_END`.
 */
async function* markElements(chunks: AsyncIterable<Buffer>, file: InputFile): AsyncGenerator<Buffer> {
  const at: ArrayPosition = { depth: 0, line: 1, isInString: false, isEscaped: false, isClosed: false };
  for await (const chunk of chunks) {
    markChunk(chunk, at, file);
    yield chunk;
  }
  if (!at.isClosed) throw badData(file, at.line, "the JSON array is never closed. The file may be cut short.");
}

const LF = 0x0a;
const SPACE = 0x20;
const QUOTE = 0x22;
const COMMA = 0x2c;
const OPEN_BRACKET = 0x5b;
const BACKSLASH = 0x5c;
const CLOSE_BRACKET = 0x5d;
const OPEN_BRACE = 0x7b;
const CLOSE_BRACE = 0x7d;

function markChunk(bytes: Buffer, at: ArrayPosition, file: InputFile): void {
  for (let index = 0; index < bytes.length; index++) {
    const byte = bytes[index] as number;
    if (byte === LF) {
      at.line++;
      // A string cannot span lines, so a missing quote spoils one element and not all that follow.
      at.isInString = false;
    } else if (at.isInString) {
      if (byte === QUOTE && !at.isEscaped) at.isInString = false;
      at.isEscaped = byte === BACKSLASH && !at.isEscaped;
    } else if (at.isClosed) {
      if (byte > SPACE) throw badData(file, at.line, "more follows the end of the JSON array. Check its brackets.");
    } else if (byte === QUOTE) {
      at.isInString = true;
    } else if (byte === OPEN_BRACKET || byte === OPEN_BRACE) {
      if (at.depth === 0) bytes[index] = SPACE;
      at.depth++;
    } else if (byte === CLOSE_BRACKET || byte === CLOSE_BRACE) {
      at.depth--;
      at.isClosed = at.depth === 0;
      if (at.isClosed) bytes[index] = SPACE;
    } else if (byte === COMMA && at.depth === 1) {
      bytes[index] = ELEMENT_END;
    }
  }
}
