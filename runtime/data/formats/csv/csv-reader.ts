import { count } from "../../../base/words";
import { rowMaker } from "../../batching/row-maker";
import { converterFor, notOfType } from "../cell-values";
import { badData, type CsvColumn, type CsvLayout, type RowSink, type TextContent } from "../part";
import { LINE_BREAK, partText } from "../text/part-text";
import { type CsvRecord, fitsWidth, isBlank, parseCsv, repeatsHeader } from "./csv-parser";

export async function readCsv(content: TextContent<CsvLayout>, sink: RowSink): Promise<void> {
  readRecords(await partText(content, sink), content, sink);
}

function readRecords(text: string, content: TextContent<CsvLayout>, sink: RowSink): void {
  const { file, options, layout, line: firstLine } = content;
  const { columns, delimiter, isEmptyTextNull } = layout;
  const names = columns.map(({ name }) => name);
  const converters = columns.map((column) => (column.type === "text" ? undefined : converterFor(column)));
  const nulls = options.nullValues && new Set(options.nullValues);
  const makeRow = rowMaker(names);
  const values = names.map((): unknown => null);
  const rowsEnd = content.isLast && !options.keepBlankLines ? paddingStart(text, delimiter) : text.length;
  const warn = (key: string, line: number, problem: string): void => sink.warn(key, `${file.name}:${line}: ${problem}`);

  /** Like the callback of `parseCsv`, this and `readRow` return whether to go on. */
  function reportBroken(record: CsvRecord, line: number): boolean {
    if (record.fault === "unclosed") throw badData(file, line, "a quote opens on this line and is never closed.");
    const raw = text.slice(record.start, record.end);
    const lines = raw.split(LINE_BREAK).length;
    if (lines > 1) {
      const advice = 'If quotes are ordinary text here, turn "quotes" off.';
      warn("long record", line, `a quote makes this broken record run over ${lines} lines. ${advice}`);
    }
    return sink.broken(raw, line, problemOf(record, names.length, delimiter));
  }

  function readRow({ cells, start, end }: CsvRecord, line: number): boolean {
    for (let index = 0; index < names.length; index++) {
      const cell = cells[index] as string | null;
      const convert = converters[index];
      let value: unknown;
      if (cell === null || nulls?.has(cell)) {
        value = null;
      } else if (!convert) {
        value = cell === "" && isEmptyTextNull ? null : cell;
      } else {
        value = convert(cell);
        // Few cells have spaces around them, so trimming is left to a second try.
        if (value === undefined) value = isBlank(cell) ? null : convert(cell.trim());
      }
      if (value === undefined) {
        const { name, type, isGuess } = columns[index] as CsvColumn;
        const problem = notOfType(cell, name, type);
        if (!isGuess) return sink.broken(text.slice(start, end), line, `${problem}.`);
        const advice = 'Such cells stay text. Set "types" or "nullValues" to decide.';
        warn(`type ${name}`, line, `${problem} like those above it. ${advice}`);
        value = cell;
      }
      values[index] = value;
    }
    sink.row(makeRow(values), line);
    return true;
  }

  parseCsv(text, layout, (record) => {
    const { cells, start } = record;
    const line = firstLine + record.line;
    if (start >= rowsEnd) {
      if (delimiter && text.includes(delimiter, start)) {
        const advice = 'To keep them, set "keepBlankLines".';
        warn("padding", line, `the lines from here on hold only delimiters, and were left out. ${advice}`);
      }
      return false;
    }
    // The look at the first cell is a quick test that spares most rows the comparison with the whole header.
    if (cells[0]?.endsWith(names[0] as string) && options.header !== false && repeatsHeader(cells, names)) {
      warn("second header", line, "the header is repeated here, and was left out.");
      return true;
    }
    const isBlankLine = cells.length === 1 && record.quotedCells === 0 && isBlank(cells[0] ?? null);
    if (isBlankLine) {
      if (options.keepBlankLines) sink.row(makeRow(values.fill(null)), line);
      return true;
    }
    const fits = cells.length === names.length || fitsWidth(cells, names.length);
    return fits && !record.fault ? readRow(record, line) : reportBroken(record, line);
  });
}

/** Where the rows end. A spreadsheet saves the empty rows below its table as lines of nothing but delimiters. */
function paddingStart(text: string, delimiter: string): number {
  const padding = `\r\n ${delimiter}`;
  let end = text.length;
  while (end > 0 && padding.includes(text.charAt(end - 1))) end--;
  return end;
}

function problemOf({ cells, fault }: CsvRecord, width: number, delimiter: string): string {
  if (fault) return 'text follows a closing quote. Within a quoted cell, write a quote as "".';
  const advice = cells.length > width ? ` Put quotes around a cell that holds ${JSON.stringify(delimiter)}.` : "";
  return `this line has ${count(cells.length, "cell")}, but the file has ${count(width, "column")}.${advice}`;
}
