import { createScanner } from "jsonc-parser";
import { parseJsonInput } from "../../../runtime/base/json-input";

const EXAMPLE = 'Write one row, an array of rows, or several in a line, such as {"n": 1} {"n": 2}.';

/**
 * Reads rows that a person typed, or says in a sentence what is wrong with them. An array on its own holds the rows.
 * Otherwise each value is a row: an input box turns pasted JSON Lines into values with spaces between them.
 */
export function parseTypedRows(text: string): unknown[] | string {
  const starts = startsOfValues(text);
  const values: unknown[] = [];
  for (const [index, start] of starts.entries()) {
    const parsed = parseJsonInput(text.slice(start, starts[index + 1]));
    if (parsed.problem) {
      return `This is not valid JSON at column ${start + parsed.problem.column}: ${parsed.problem.text}. ${EXAMPLE}`;
    }
    values.push(parsed.value);
  }
  const [first] = values;
  const rows = values.length === 1 && Array.isArray(first) ? (first as unknown[]) : values;
  return rows.length > 0 ? rows : `Give at least one row. ${EXAMPLE}`;
}

/** The offsets at which the values begin that stand outside all brackets. */
function startsOfValues(text: string): number[] {
  const scanner = createScanner(text, true);
  const starts: number[] = [];
  let depth = 0;
  for (scanner.scan(); scanner.getTokenOffset() < text.length; scanner.scan()) {
    const offset = scanner.getTokenOffset();
    const character = text.charAt(offset);
    // Digits that touch, as in 007, are one bad value and not three rows.
    const isApart = /[\s}\]]/.test(text.charAt(offset - 1));
    if (starts.length === 0) starts.push(0);
    else if (depth === 0 && isApart && character !== ",") starts.push(offset);
    if ("{[".includes(character)) depth++;
    if ("}]".includes(character)) depth--;
  }
  return starts;
}
