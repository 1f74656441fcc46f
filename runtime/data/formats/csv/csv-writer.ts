import { types } from "node:util";
import type { CsvOutput } from "../file-formats";
import { asRecord, type EncodedBlock, type FormatWriter, writeTextFile } from "../format-writer";
import { rowJson } from "../json/json-writer";
import { type ColumnShape, fieldsOf } from "../parquet/column-shape";
import { parseCsv } from "./csv-parser";

/** Each block is encoded with the columns that its own rows have, and is rewritten at the end if the file has others. */
export const csvWriter: FormatWriter<CsvOutput> = {
  encode(rows, output) {
    const records = rows.map(asRecord);
    const columns = columnsIn(records);
    const lines = records.map((record) => {
      const cells = columns.map((name) => cellOf(Object.hasOwn(record, name) ? record[name] : null, output));
      return lineOf(cells, output);
    });
    return { bytes: Buffer.from(lines.join("")), shape: { fields: columns.map((name) => [name, "null"]) } };
  },
  assemble: (path, output, shape, blocks) => writeTextFile(path, piecesOf(blocks, shape, output), output.isGzip),
};

/** Text that a spreadsheet would run as a formula. Spreadsheets pass over leading white space. */
const FORMULA = /^(?:[\t\r]|\s*[=+\-@＝＋－＠])/;
/** A plain number, such as -5, is no formula. */
const PLAIN_NUMBER = /^[-+]?\d+(?:[.,]\d+)?$/;
/** Text that would not be read back as it is. That includes the delimiters at which another country's Excel splits. */
const NEEDS_QUOTES = /^$|^\s|\s$|[",;\t\r\n]/;

/** The columns of these rows, in the order in which they first appear. */
function columnsIn(records: readonly Record<string, unknown>[]): string[] {
  const names = new Set<string>();
  for (const record of records) {
    for (const name of Object.keys(record)) names.add(name);
  }
  // An object lists names such as "2030" first, whatever their order was, and in a table they tend to come last.
  return [...names].sort((a, b) => Number(/^\d+$/.test(a)) - Number(/^\d+$/.test(b)));
}

async function* piecesOf(
  blocks: AsyncIterable<EncodedBlock>,
  fileShape: ColumnShape,
  output: CsvOutput,
): AsyncGenerator<Uint8Array | string> {
  const columns = fieldsOf(fileShape).map(([name]) => name);
  const header = columns.map((name) => cellOf(name, output));
  yield columns.length > 0 ? lineOf(header, output) : "";
  for await (const { bytes, shape } of blocks) {
    const own = fieldsOf(shape).map(([name]) => name);
    const hasFileColumns = own.length === columns.length && own.every((name, index) => name === columns[index]);
    // A block of one column is always rewritten, because its missing values are blank lines.
    yield hasFileColumns && own.length > 1 ? bytes : withColumns(Buffer.from(bytes).toString(), own, columns, output);
  }
}

/** Rewrites lines that were written for the columns `from` so that they have the columns `to`. */
function withColumns(text: string, from: readonly string[], to: readonly string[], output: CsvOutput): string {
  const indexes = to.map((name) => from.indexOf(name));
  let result = "";
  parseCsv(text, output, ({ cells }) => {
    const rearranged = indexes.map((index) => (typeof cells[index] === "string" ? quoted(cells[index], output) : ""));
    const line = lineOf(rearranged, output);
    // A reader would pass over a line with nothing on it, and its row would be lost.
    result += line === "\n" ? '""\n' : line;
    return true;
  });
  return result;
}

function lineOf(cells: readonly string[], { delimiter }: CsvOutput): string {
  return `${cells.join(delimiter)}\n`;
}

function cellOf(value: unknown, output: CsvOutput): string {
  if (value === null || value === undefined) return "";
  if (typeof value === "number" || typeof value === "bigint" || typeof value === "boolean") {
    const text = scalarText(value);
    return text.includes(output.delimiter) ? `"${text}"` : text;
  }
  const text = typeof value === "string" ? value : objectText(value);
  const needsEscape = output.escapeFormulas && FORMULA.test(text) && !PLAIN_NUMBER.test(text);
  return quoted(needsEscape ? `'${text}` : text, output);
}

/** Infinity is spelled as Python spells it. */
function scalarText(value: number | bigint | boolean): string {
  if (value === Infinity) return "inf";
  if (value === -Infinity) return "-inf";
  return String(value);
}

/** An object's JSON or, where that is a string, as for a date or a URL, the string itself. An invalid date is empty. */
function objectText(value: unknown): string {
  const json = rowJson(value);
  if (json.startsWith('"')) return JSON.parse(json) as string;
  return types.isDate(value) ? "" : json;
}

function quoted(text: string, { delimiter }: CsvOutput): string {
  return NEEDS_QUOTES.test(text) || text.includes(delimiter) ? `"${text.replaceAll('"', '""')}"` : text;
}
