import { type JsonProblem, parseJsonInput } from "../../../base/json-input";
import { MAX_VALUE_DEPTH } from "../../../contracts/limits";
import type { RowSink, TextContent } from "../part";
import { LINE_BREAK, partText } from "../text/part-text";

/** The byte that stands between the elements of a JSON array in a part. JSON itself cannot hold it. */
export const ELEMENT_END = 0x1e;

/** Reads JSON Lines, or the elements of an array with `ELEMENT_END` between them. */
export async function readJson(content: TextContent, sink: RowSink): Promise<void> {
  readRecords(await partText(content, sink), content, sink);
}

function readRecords(text: string, { line: firstLine, layout }: TextContent, sink: RowSink): void {
  const isArray = layout.format === "json";
  let nextLine = firstLine;
  for (const record of text.split(isArray ? String.fromCharCode(ELEMENT_END) : LINE_BREAK)) {
    // Files that were joined with `cat` have their byte-order marks in the middle, and `trim` removes those too.
    const json = record.trim();
    const line = isArray ? nextLine + lineBreaksIn(record.slice(0, record.indexOf(json))) : nextLine;
    nextLine += isArray ? lineBreaksIn(record) : 1;
    if (json === "") continue;
    if (json.length > 2 * MAX_VALUE_DEPTH && isTooDeep(json)) {
      if (sink.broken(json, line, `this row is nested more than ${MAX_VALUE_DEPTH} levels deep.`)) continue;
      return;
    }
    const { value, problem } = parseRecord(json);
    if (problem) {
      const message = `this is not valid JSON (${problem.text} at column ${problem.column}).`;
      const goesOn = sink.broken(json, line + problem.line - 1, message);
      if (!goesOn) return;
    } else {
      sink.row(value, line);
    }
  }
}

/** This is asked before the record is parsed, which takes about a hundred bytes for each level. */
function isTooDeep(json: string): boolean {
  // Searching is much quicker than the loop below, and settles the question for nearly every record.
  if (countUpToLimit(json, "[") + countUpToLimit(json, "{") <= MAX_VALUE_DEPTH) return false;
  let depth = 0;
  let isInString = false;
  for (let index = 0; index < json.length && depth <= MAX_VALUE_DEPTH; index++) {
    const character = json[index];
    if (character === '"') isInString = !isInString;
    else if (isInString) index += character === "\\" ? 1 : 0;
    else if (character === "[" || character === "{") depth++;
    else if (character === "]" || character === "}") depth--;
  }
  return depth > MAX_VALUE_DEPTH;
}

function countUpToLimit(text: string, character: string): number {
  let count = 0;
  let at = text.indexOf(character);
  while (at >= 0 && count <= MAX_VALUE_DEPTH) {
    count++;
    at = text.indexOf(character, at + 1);
  }
  return count;
}

/** A quick test that spares nearly every record the slow path of `parseRecord`. */
const MAY_HAVE_SPECIAL_NUMBER = /(?<![.\d"])\d{16}|NaN|Infinity/;
/** Strings are matched too, so that the digits within them are passed over. */
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?(?:\d[\d.eE+-]*|Infinity)|NaN/g;
const SPECIAL_NUMBER = /^-?([1-9]\d{15,}|Infinity|NaN)$/;
/** Begins a string that stands in for a number. No JSON that people write holds it, since a lone surrogate is not text. */
const NUMBER_MARK = "\udfff";

/**
 * Parses one JSON value. Unlike `JSON.parse`, it gives a bigint for an integer that a number would round, and it takes
 * the `NaN` and `Infinity` that Python writes. Such numbers pass through `JSON.parse` as marked strings.
 */
export function parseRecord(json: string): { value?: unknown; problem?: JsonProblem } {
  try {
    if (!MAY_HAVE_SPECIAL_NUMBER.test(json)) return { value: JSON.parse(json) };
    const marked = json.replace(STRING_OR_NUMBER, markSpecialNumber);
    return { value: marked === json ? JSON.parse(json) : JSON.parse(marked, reviveSpecialNumber) };
  } catch {
    return { problem: parseJsonInput(json).problem ?? { line: 1, column: 1, text: "invalid value" } };
  }
}

function markSpecialNumber(token: string): string {
  const isSpecial = SPECIAL_NUMBER.test(token) && !Number.isSafeInteger(Number(token));
  return isSpecial ? `"${NUMBER_MARK}${token}"` : token;
}

function reviveSpecialNumber(_key: string, value: unknown): unknown {
  if (typeof value !== "string" || !value.startsWith(NUMBER_MARK)) return value;
  const token = value.slice(NUMBER_MARK.length);
  return /\d$/.test(token) ? BigInt(token) : Number(token);
}

function lineBreaksIn(text: string): number {
  return text.match(/\r\n?|\n/g)?.length ?? 0;
}
