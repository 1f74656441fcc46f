import { count } from "../../../base/words";
import type { ReadOptions } from "../../../contracts/options/types";
import { isNumeral } from "../cell-values";
import { badData, type InputFile } from "../part";
import { type CsvSyntax, isBlank, parseCsv } from "./csv-parser";

/** How a CSV file is laid out. */
export interface Dialect extends CsvSyntax {
  readonly names: readonly string[];
  /** Lines above the first row. */
  readonly headLines: number;
  /** What may be wrong with the choice of the header. */
  readonly doubt?: string | undefined;
}

interface Line {
  readonly cells: string[];
  readonly line: number;
  readonly text: string;
  readonly isFaulty: boolean;
}

const DELIMITERS = [",", ";", "\t", "|"];
const SAMPLE_RECORDS = 100;
const MAX_TITLE_LINES = 20;

/** Works out the delimiter and the header from the start of a file, which is its line `firstLine`. */
export function sniffDialect(
  text: string,
  firstLine: number,
  file: InputFile,
  options: ReadOptions,
  isTsv: boolean,
): Dialect {
  // Excel writes and obeys this line.
  const [hint = "", hinted] = /^"?sep=(.)"?(?:\r\n?|\n)/i.exec(text) ?? [];
  const body = text.slice(hint.length);
  const above = hint ? 1 : 0;
  const mayHaveTitle = options.skipLines === undefined && options.header !== false;
  const read = (delimiter: string): Reading => readingOf(body, { delimiter, hasQuotes: options.quotes }, mayHaveTitle);
  const known = options.delimiter ?? hinted;
  const plain = known === undefined ? bestReading(read, isTsv, file) : read(known);
  const later = plain.lines[plain.headerAt]?.cells.slice(1) ?? [];
  const skipsSpaces = later.length > 0 && later.every((cell) => cell.startsWith(" "));
  const syntax = { delimiter: plain.delimiter, hasQuotes: options.quotes, skipsSpaces };
  const { lines, headerAt } = skipsSpaces ? readingOf(body, syntax, mayHaveTitle) : plain;

  const header = lines[headerAt];
  if (!header) return { ...syntax, names: options.columns ?? [], headLines: above };
  const refuse = (problem: string): Error => badData(file, firstLine + above + header.line, problem);
  const cells = options.header === false ? header.cells : withoutPadding(header.cells, lines.slice(headerAt + 1));
  if (options.columns && options.columns.length !== cells.length) {
    throw refuse(`this line has ${count(cells.length, "cell")}, but "columns" names ${options.columns.length}.`);
  }
  const names =
    options.columns ?? cells.map((cell, index) => (options.header !== false && cell.trim()) || `column${index + 1}`);
  const twice = names.find((name, index) => names.indexOf(name) !== index);
  if (twice !== undefined) {
    throw refuse(`two columns are named "${twice}". Rename one, or name them all with "columns".`);
  }
  if (options.header === false) return { ...syntax, names, headLines: above };

  if (header.isFaulty) throw refuse("a quote in the header is not closed where its cell ends.");
  if (options.header === undefined && cells.every(isNumeral)) {
    throw refuse('this line holds only numbers, so it may be a row and not the header. Say which with "header".');
  }
  const headLines = above + header.line + header.text.split(/\r\n?|\n/).length;
  const numeral = options.header ? undefined : cells.find((cell) => isNumeral(cell) && !/^\d{4}$/.test(cell));
  const doubts = [
    headerAt > 0 &&
      `${JSON.stringify(lines[0]?.text.slice(0, 60))} was taken for a title, and left out with all above the header. Set "skipLines" to decide.`,
    numeral &&
      `line ${firstLine + above + header.line} was taken for the header, although it holds the number ${numeral}. Set "header" to decide.`,
  ];
  return { ...syntax, names, headLines, doubt: doubts.find((doubt): doubt is string => Boolean(doubt)) };
}

/** What the start of the file is, if this is its delimiter. */
interface Reading {
  readonly delimiter: string;
  readonly lines: readonly Line[];
  readonly headerAt: number;
  readonly width: number;
  /** Whether its header holds another character that could be a delimiter. */
  readonly hasRival: boolean;
  /** Higher when more lines agree with the header. */
  readonly score: number;
}

function bestReading(read: (delimiter: string) => Reading, isTsv: boolean, file: InputFile): Reading {
  const tabs = read("\t");
  if (isTsv && tabs.width > 1) return tabs;
  const readings = DELIMITERS.map(read).filter(({ width }) => width > 1);
  const [best, second] = readings.sort((a, b) => b.score - a.score || b.width - a.width);
  if (!best || second?.score !== best.score || (second.width !== best.width && !best.hasRival)) return best ?? read("");
  if (best.delimiter === "\t" || second.delimiter === "\t") return tabs;
  throw badData(
    file,
    1,
    `"${best.delimiter}" and "${second.delimiter}" would both fit as the delimiter. Say which with "delimiter".`,
  );
}

function readingOf(text: string, syntax: CsvSyntax, mayHaveTitle: boolean): Reading {
  const { delimiter } = syntax;
  const lines: Line[] = [];
  parseCsv(text, syntax, ({ cells, line, start, end, fault }) => {
    if (!cells.every(isBlank)) {
      lines.push({
        cells: cells.map((cell) => cell ?? ""),
        line,
        text: text.slice(start, end),
        isFaulty: Boolean(fault),
      });
    }
    return lines.length < SAMPLE_RECORDS;
  });
  const headerAt = mayHaveTitle ? findHeader(lines) : 0;
  const header = lines[headerAt];
  const width = header?.cells.length ?? 0;
  const agrees = ({ cells, isFaulty }: Line): boolean =>
    !isFaulty && cells.length >= width && cells.slice(width).every(isBlank);
  const agreement = lines.slice(headerAt).reduce((sum, line) => sum + (agrees(line) ? 1 : -0.5), 0);
  const hasRival = DELIMITERS.some(
    (other) => other !== delimiter && header?.cells.some((cell) => cell.includes(other)),
  );
  return { delimiter, lines, headerAt, width, hasRival, score: agreement - Number(hasRival) };
}

/** Lines count as a title only if they are narrower than the table, and what follows them looks like a header. */
function findHeader(lines: readonly Line[]): number {
  // One such line may be the header itself.
  const comments = lines.findIndex(({ text }) => !text.startsWith("#"));
  if (comments > 1) return comments;
  const tally = new Map<number, number>();
  for (const { cells } of lines) tally.set(cells.length, (tally.get(cells.length) ?? 0) + 1);
  const [width = 0] = [...tally].sort((a, b) => b[1] - a[1] || b[0] - a[0])[0] ?? [];
  const isOneCell = ({ cells }: Line): boolean => cells.slice(1).every(isBlank);
  const isPadded = (line: Line): boolean => isBlank(line.cells.at(-1) ?? "") && isBlank(line.cells.at(-2) ?? "");
  const at = lines.findIndex((line) => line.cells.length >= width && !isOneCell(line) && !isPadded(line));
  const candidate = lines[at]?.cells;
  if (!candidate || at > MAX_TITLE_LINES || at === lines.length - 1) return 0;
  const isName = (cell: string): boolean => !isBlank(cell) && !isNumeral(cell);
  // Under a plain title a header may hold years. Under a line that could be a header itself, it must leave no doubt.
  const isHeader = lines.slice(0, at).every(isOneCell)
    ? !isNumeral(candidate[0] ?? "")
    : candidate.every(isName) &&
      (lines.slice(0, at).some(isOneCell) || lines.slice(at + 1).some(({ cells }) => cells.some(isNumeral)));
  return isHeader ? at : 0;
}

/** Spreadsheets add empty columns on the right. */
function withoutPadding(header: readonly string[], rows: readonly Line[]): string[] {
  const isUsed = (cell: string, index: number): boolean =>
    !isBlank(cell) || rows.some(({ cells }) => !isBlank(cells[index] ?? null));
  return header.slice(0, header.findLastIndex(isUsed) + 1);
}
