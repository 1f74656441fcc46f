import { parseJsonInput } from "../../../base/json-input";
import { badData, type InputFile, type RowSink, type TextContent } from "../part";
import { ELEMENT_END } from "../text/text-cutter";

/** Whether a file that begins with these bytes is one JSON array, and not one value to a line. */
export function isJsonArray(head: Buffer, file: InputFile, isNamedJsonLines: boolean): boolean {
  const [first = "", ...others] = head
    .toString("latin1")
    .trimStart()
    .split(/[\r\n]+/, 3);
  const isWhole = !parseLine(first).problem;
  if (first.startsWith("[")) {
    return isNamedJsonLines ? /^\[\s*(\{.*[^\]])?\s*$/.test(first) : !isWhole || others.join("").trim() === "";
  }
  if (!isNamedJsonLines && /^\{\s*$/.test(first)) {
    throw badData(
      file,
      1,
      "this file holds an object. Rows are read from a JSON array, or from one JSON value on each line.",
    );
  }
  return false;
}

/** Rewrites a JSON array so that its elements can be told apart without parsing: the outer brackets and commas go. */
export async function* markElements(chunks: AsyncIterable<Buffer>, file: InputFile): AsyncGenerator<Buffer> {
  const state = { depth: 0, line: 1, isInString: false, isEscaped: false, isClosed: false };
  for await (const chunk of chunks) yield mark(chunk, state, file);
  if (!state.isClosed) throw badData(file, state.line, "the JSON array is never closed. The file may be cut short.");
}

function mark(
  bytes: Buffer,
  state: { depth: number; line: number; isInString: boolean; isEscaped: boolean; isClosed: boolean },
  file: InputFile,
): Buffer {
  for (let index = 0; index < bytes.length; index++) {
    const byte = bytes[index] as number;
    if (byte === 0x0a) {
      state.line++;
      // A string cannot span lines, so a missing quote spoils one element and not all that follow.
      state.isInString = false;
    } else if (state.isInString) {
      if (byte === 0x22 && !state.isEscaped) state.isInString = false;
      state.isEscaped = byte === 0x5c && !state.isEscaped;
    } else if (state.isClosed) {
      if (byte > 0x20) throw badData(file, state.line, "more follows the end of the JSON array. Check its brackets.");
    } else if (byte === 0x22) state.isInString = true;
    else if (byte === 0x5b || byte === 0x7b) {
      if (state.depth++ === 0) bytes[index] = 0x20;
    } else if (byte === 0x5d || byte === 0x7d) {
      state.isClosed = --state.depth === 0;
      if (state.isClosed) bytes[index] = 0x20;
    } else if (byte === 0x2c && state.depth === 1) bytes[index] = ELEMENT_END;
  }
  return bytes;
}

/** Reads JSON Lines, or the elements that `markElements` has marked. */
export function readJson(text: string, { line: firstLine, layout }: TextContent, sink: RowSink): void {
  const isArray = layout.format === "json";
  let line = firstLine;
  for (const record of text.split(isArray ? String.fromCharCode(ELEMENT_END) : /\r\n?|\n/)) {
    // Files that were joined with `cat` have their byte-order marks in the middle, and `trim` removes those too.
    const json = record.trim();
    const start = isArray ? line + lineBreaksIn(record.slice(0, record.indexOf(json))) : line;
    line += isArray ? lineBreaksIn(record) : 1;
    if (json === "") continue;
    const { value, problem } = parseLine(json);
    if (!problem) sink.row(value, start);
    else if (
      !sink.broken(
        json,
        start + problem.line - 1,
        `this is not valid JSON (${problem.text} at column ${problem.column}).`,
      )
    ) {
      return;
    }
  }
}

/** No JSON that people write holds this, since a lone surrogate is not text. */
const EXACT = "\udfff";
/** Strings are matched so as to be passed over. Python writes `NaN` and `Infinity`, although JSON has neither. */
const SPECIAL_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?(?:\d[\d.eE+-]*|Infinity)|NaN/g;

function parseLine(json: string): { value?: unknown; problem?: { line: number; column: number; text: string } } {
  try {
    if (!/(?<![.\d"])\d{16}|NaN|Infinity/.test(json)) return { value: JSON.parse(json) };
    const quoted = json.replace(SPECIAL_NUMBER, (token) =>
      /^-?([1-9]\d{15,}|Infinity|NaN)$/.test(token) && !Number.isSafeInteger(Number(token))
        ? `"${EXACT}${token}"`
        : token,
    );
    return { value: quoted === json ? JSON.parse(json) : JSON.parse(quoted, reviveExact) };
  } catch {
    return { problem: parseJsonInput(json).problem ?? { line: 1, column: 1, text: "invalid value" } };
  }
}

function reviveExact(_key: string, value: unknown): unknown {
  if (typeof value !== "string" || !value.startsWith(EXACT)) return value;
  return /\d$/.test(value) ? BigInt(value.slice(1)) : Number(value.slice(1));
}

function lineBreaksIn(text: string): number {
  return text.match(/\r\n?|\n/g)?.length ?? 0;
}
