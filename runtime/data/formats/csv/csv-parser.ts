/** One record. A cell with nothing in it is `null`, and one with an empty pair of quotes is `""`. */
export interface CsvRecord {
  /** Reused for the next record. */
  readonly cells: (string | null)[];
  /** The line on which it begins, from 0. */
  line: number;
  start: number;
  end: number;
  quotedCells: number;
  fault: "unclosed" | "textAfterQuote" | undefined;
}

export interface CsvSyntax {
  /** Empty for a file of one column. */
  readonly delimiter: string;
  readonly hasQuotes?: boolean | undefined;
  /** Whether spaces after a delimiter are no part of the cell. */
  readonly skipsSpaces?: boolean | undefined;
}

const LF = 0x0a;
const CR = 0x0d;
const QUOTE = 0x22;
const SPACE = 0x20;

/** Parses RFC 4180, with any line ending, until `onRecord` returns false. A quote within a bare cell is text. */
export function parseCsv(
  text: string,
  { delimiter: delimiterText, hasQuotes = true, skipsSpaces }: CsvSyntax,
  onRecord: (record: CsvRecord) => boolean,
): void {
  const delimiter = delimiterText === "" ? -1 : delimiterText.charCodeAt(0);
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
    let code: number;
    do {
      let cell: string | null = null;
      while (skipsSpaces && count > 0 && text.charCodeAt(index) === SPACE) index++;
      if (hasQuotes && text.charCodeAt(index) === QUOTE) {
        let close = text.indexOf('"', index + 1);
        let hasEscapes = false;
        while (close >= 0 && text.charCodeAt(close + 1) === QUOTE) {
          hasEscapes = true;
          close = text.indexOf('"', close + 2);
        }
        if (close < 0) [close, record.fault] = [length, "unclosed"];
        cell = text.slice(index + 1, close);
        if (hasEscapes) cell = cell.replaceAll('""', '"');
        if (cell.includes("\n") || cell.includes("\r")) line += cell.split(/\r\n?|\n/).length - 1;
        record.quotedCells++;
        index = Math.min(close + 1, length);
        while (delimiter !== SPACE && text.charCodeAt(index) === SPACE) index++;
      }
      const start = index;
      code = LF;
      while (index < length && (code = text.charCodeAt(index)) !== delimiter && code !== LF && code !== CR) index++;
      if (index > start) {
        if (cell === null) cell = text.slice(start, index);
        else record.fault ??= "textAfterQuote";
      }
      cells[count++] = cell;
    } while (index++ < length && code === delimiter);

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
