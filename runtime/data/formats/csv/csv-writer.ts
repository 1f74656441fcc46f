import { types } from "node:util";
import { rowJson } from "../json-writer";
import { parseCsv } from "./csv-parser";

export interface CsvStyle {
  readonly delimiter: string;
  readonly escapeFormulas: boolean;
}

/** Spreadsheets pass over leading white space. A plain number, such as -5, is no formula. */
const FORMULA = /^(?:[\t\r]|\s*[=+\-@＝＋－＠])/;
const PLAIN_NUMBER = /^[-+]?\d+(?:[.,]\d+)?$/;
/** Besides the file's own delimiter, those that a spreadsheet of another country would split at. */
const NEEDS_QUOTES = /^$|^\s|\s$|[",;\t\r\n]/;

/** The lines of these rows, with the columns in the order in which they first appear. */
export function csvLines(
  rows: readonly Record<string, unknown>[],
  style: CsvStyle,
): { text: string; columns: string[] } {
  const names = new Set<string>();
  for (const row of rows) for (const name of Object.keys(row)) names.add(name);
  // An object lists names such as "2030" first, whatever their order was, and in a table they tend to come last.
  const columns = [...names].sort((a, b) => Number(/^\d+$/.test(a)) - Number(/^\d+$/.test(b)));
  const lines = rows.map((row) =>
    lineOf(
      columns.map((name) => cellOf(Object.hasOwn(row, name) ? row[name] : null, style)),
      style,
    ),
  );
  return { text: lines.join(""), columns };
}

export function csvHeader(columns: readonly string[], style: CsvStyle): string {
  return columns.length > 0
    ? lineOf(
        columns.map((name) => cellOf(name, style)),
        style,
      )
    : "";
}

/** Rewrites lines that were written for the columns `from` so that they have the columns `to`. */
export function withColumns(text: string, from: readonly string[], to: readonly string[], style: CsvStyle): string {
  const places = to.map((name) => from.indexOf(name));
  let result = "";
  parseCsv(text, style, ({ cells }) => {
    const line = lineOf(
      places.map((place) => (typeof cells[place] === "string" ? quoted(cells[place], style) : "")),
      style,
    );
    // A line with nothing on it would be passed over as blank, and its row lost.
    result += line === "\n" ? '""\n' : line;
    return true;
  });
  return result;
}

function lineOf(cells: readonly string[], { delimiter }: CsvStyle): string {
  return `${cells.join(delimiter)}\n`;
}

function cellOf(value: unknown, style: CsvStyle): string {
  if (value === null || value === undefined) return "";
  if (typeof value === "number" || typeof value === "bigint" || typeof value === "boolean") {
    const text = value === -Infinity ? "-inf" : value === Infinity ? "inf" : String(value);
    return text.includes(style.delimiter) ? `"${text}"` : text;
  }
  const text = typeof value === "string" ? value : textOf(value);
  return quoted(style.escapeFormulas && FORMULA.test(text) && !PLAIN_NUMBER.test(text) ? `'${text}` : text, style);
}

function textOf(value: unknown): string {
  const json = rowJson(value);
  return json.startsWith('"') ? (JSON.parse(json) as string) : types.isDate(value) ? "" : json;
}

function quoted(text: string, { delimiter }: CsvStyle): string {
  return NEEDS_QUOTES.test(text) || text.includes(delimiter) ? `"${text.replaceAll('"', '""')}"` : text;
}
