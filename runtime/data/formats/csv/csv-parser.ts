// The parser is our own for two reasons. Of the libraries measured, those that report a broken record took three to
// twelve times as long as the fastest, which reports none. And a reader has to tell `""` from a cell with nothing in it.

/** One record. The parser reuses this object and its `cells` for the next record, so copy what you keep. */
export interface CsvRecord {
  /** A cell with nothing in it is `null`, and a cell with an empty pair of quotes is `""`. */
  readonly cells: (string | null)[];
  /** The line on which the record begins, from 0. */
  line: number;
  /** Where the record lies in the text, without its line break. */
  start: number;
  end: number;
  quotedCells: number;
  fault: "unclosed" | "textAfterQuote" | undefined;
}

export interface CsvSyntax {
  /** Empty for a file of one column. */
  readonly delimiter: string;
  /** With `false`, every quote is ordinary text. */
  readonly hasQuotes?: boolean | undefined;
  /** Whether spaces after a delimiter are no part of the cell. */
  readonly skipsSpaces?: boolean | undefined;
}

const LF = 0x0a;
const CR = 0x0d;
const QUOTE = 0x22;
const SPACE = 0x20;

/**
 * Parses RFC 4180, with any line ending, until `onRecord` returns false. A quote within a bare cell is text.
 * Every character of a CSV file passes through here, which is why the loops are in one function.
 */
export function parseCsv(text: string, syntax: CsvSyntax, onRecord: (record: CsvRecord) => boolean): void {
  const delimiter = syntax.delimiter === "" ? -1 : syntax.delimiter.charCodeAt(0);
  const hasQuotes = syntax.hasQuotes !== false;
  const { skipsSpaces } = syntax;
  const { length } = text;
  const cells: (string | null)[] = [];
  const record: CsvRecord = { cells, line: 0, start: 0, end: 0, quotedCells: 0, fault: undefined };
  let index = 0;
  let line = 0;

  while (index < length) {
    record.line = line;
    record.start = index;
    record.quotedCells = 0;
    record.fault = undefined;
    let count = 0;
    /** The character that ended the latest cell. */
    let code: number;
    do {
      let cell: string | null = null;
      while (skipsSpaces && count > 0 && text.charCodeAt(index) === SPACE) index++;

      // A quoted cell runs to the first quote that is not doubled.
      if (hasQuotes && text.charCodeAt(index) === QUOTE) {
        let close = text.indexOf('"', index + 1);
        let hasEscapes = false;
        while (close >= 0 && text.charCodeAt(close + 1) === QUOTE) {
          hasEscapes = true;
          close = text.indexOf('"', close + 2);
        }
        if (close < 0) {
          close = length;
          record.fault = "unclosed";
        }
        cell = text.slice(index + 1, close);
        if (hasEscapes) cell = cell.replaceAll('""', '"');
        if (cell.includes("\n") || cell.includes("\r")) line += cell.split(/\r\n?|\n/).length - 1;
        record.quotedCells++;
        index = Math.min(close + 1, length);
        while (delimiter !== SPACE && text.charCodeAt(index) === SPACE) index++;
      }

      // Bare text runs to the next delimiter or line break. After a quoted cell there should be none.
      const start = index;
      code = LF;
      while (index < length) {
        code = text.charCodeAt(index);
        if (code === delimiter || code === LF || code === CR) break;
        index++;
      }
      if (index > start) {
        if (cell === null) cell = text.slice(start, index);
        else record.fault ??= "textAfterQuote";
      }
      cells[count++] = cell;
      index++;
    } while (index <= length && code === delimiter);

    record.end = index - 1;
    if (code === CR && text.charCodeAt(index) === LF) index++;
    line++;
    if (cells.length !== count) cells.length = count;
    if (!onRecord(record)) return;
  }
}

export function isBlank(cell: string | null): boolean {
  return cell === null || cell.trim() === "";
}

/** Whether a record repeats the header. Files that were joined with `cat` do so, perhaps after a byte-order mark. */
export function repeatsHeader(cells: CsvRecord["cells"], names: readonly string[]): boolean {
  return names.length > 1 && names.every((name, index) => cells[index]?.trim() === name);
}

/** Whether a record has a cell for each column, and beyond those only the blank cells that spreadsheets add. */
export function fitsWidth(cells: CsvRecord["cells"], width: number): boolean {
  return cells.length >= width && cells.slice(width).every(isBlank);
}
