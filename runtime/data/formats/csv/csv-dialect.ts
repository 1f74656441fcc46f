import { count } from "../../../base/words";
import type { ReadOptions } from "../../../contracts/options/types";
import { badData, type FileInput } from "../part";
import { LINE_BREAK } from "../text/part-text";
import { type CsvSyntax, fitsWidth, isBlank, parseCsv } from "./csv-parser";
import { isNumeral } from "./type-guess";

/** How a CSV file is laid out. */
export interface Dialect extends CsvSyntax {
  readonly names: readonly string[];
  /** How many lines stand above the first row. */
  readonly headLines: number;
  /** A warning for the user, if the header may have been chosen wrongly. */
  readonly doubt?: string | undefined;
}

/** The start of the file, parsed on the assumption of one delimiter. */
interface TrialParse {
  readonly delimiter: string;
  /** The records that are not blank. */
  readonly records: readonly SampledRecord[];
  readonly headerIndex: number;
  /** How many cells the header has. */
  readonly width: number;
  /** Whether the header holds another character that could be the delimiter. */
  readonly hasRival: boolean;
  /** Higher when more records have the header's width. */
  readonly score: number;
}

interface SampledRecord {
  readonly cells: string[];
  /** The line on which the record begins, from 0. */
  readonly line: number;
  readonly text: string;
  readonly isFaulty: boolean;
}

const DELIMITERS = [",", ";", "\t", "|"];
const SAMPLE_RECORDS = 100;
const MAX_TITLE_LINES = 20;
/** A first line such as `sep=;`, which Excel writes and obeys. */
const DELIMITER_HINT = /^"?sep=(.)"?(?:\r\n?|\n)/i;

/** Works out the delimiter and the header from `text`, the start of a file from its line `firstLine` on. */
export function sniffDialect(text: string, firstLine: number, input: FileInput): Dialect {
  const { file, options } = input;
  const hint = DELIMITER_HINT.exec(text);
  const hintLines = hint ? 1 : 0;
  const body = text.slice(hint?.[0].length ?? 0);
  const { syntax, parsed } = sniffSyntax(body, options.delimiter ?? hint?.[1], input);
  const { records, headerIndex } = parsed;

  // In a file without a header, this is the first row, which still tells how many columns there are.
  const header = records[headerIndex];
  if (!header) return { ...syntax, names: options.columns ?? [], headLines: hintLines };
  const headerLine = firstLine + hintLines + header.line;
  const refuse = (problem: string): Error => badData(file, headerLine, problem);
  if (options.header === false) {
    const unnamed = header.cells.map(() => "");
    return { ...syntax, names: columnNames(unnamed, options, refuse), headLines: hintLines };
  }

  const cells = withoutPadding(header.cells, records.slice(headerIndex + 1));
  const names = columnNames(cells, options, refuse);
  if (header.isFaulty) throw refuse("a quote in the header is not closed where its cell ends.");
  if (options.header === undefined && cells.every(isNumeral)) {
    throw refuse('this line holds only numbers, so it may be a row and not the header. Say which with "header".');
  }
  const headLines = hintLines + header.line + header.text.split(LINE_BREAK).length;
  const doubt = titleDoubt(parsed) ?? (options.header ? undefined : numberDoubt(cells, headerLine));
  return { ...syntax, names, headLines, doubt };
}

function sniffSyntax(
  text: string,
  knownDelimiter: string | undefined,
  input: FileInput,
): { syntax: CsvSyntax; parsed: TrialParse } {
  const { options } = input;
  // An unset option stays unset here, because the syntax is part of the digest by which a partial output is resumed.
  const hasQuotes = options.quotes;
  const parseWith = (delimiter: string): TrialParse => trialParse(text, { delimiter, hasQuotes }, options);
  const parsed = knownDelimiter === undefined ? bestParse(parseWith, input) : parseWith(knownDelimiter);
  // People who type a file by hand put a space after each delimiter.
  const laterCells = parsed.records[parsed.headerIndex]?.cells.slice(1) ?? [];
  const skipsSpaces = laterCells.length > 0 && laterCells.every((cell) => cell.startsWith(" "));
  const syntax = { delimiter: parsed.delimiter, hasQuotes, skipsSpaces };
  return { syntax, parsed: skipsSpaces ? trialParse(text, syntax, options) : parsed };
}

/** Tries each delimiter. Throws if two fit equally well, since a wrong guess would misread the file in silence. */
function bestParse(parseWith: (delimiter: string) => TrialParse, { file, format }: FileInput): TrialParse {
  const withTabs = parseWith("\t");
  if (format === "tsv" && withTabs.width > 1) return withTabs;
  const candidates = DELIMITERS.map(parseWith).filter(({ width }) => width > 1);
  const [best, second] = candidates.sort((a, b) => b.score - a.score || b.width - a.width);
  // A file in which no delimiter splits the header has one column.
  if (!best) return parseWith("");
  const isTie = second?.score === best.score && (second.width === best.width || best.hasRival);
  if (!isTie) return best;
  // Cells often hold commas, but hardly ever tabs.
  if (best.delimiter === "\t" || second.delimiter === "\t") return withTabs;
  const problem = `"${best.delimiter}" and "${second.delimiter}" would both fit as the delimiter. Say which with "delimiter".`;
  throw badData(file, 1, problem);
}

function trialParse(text: string, syntax: CsvSyntax, options: ReadOptions): TrialParse {
  const { delimiter } = syntax;
  const records: SampledRecord[] = [];
  parseCsv(text, syntax, ({ cells, line, start, end, fault }) => {
    if (cells.every(isBlank)) return true;
    const texts = cells.map((cell) => cell ?? "");
    records.push({ cells: texts, line, text: text.slice(start, end), isFaulty: fault !== undefined });
    return records.length < SAMPLE_RECORDS;
  });
  const mayHaveTitle = options.skipLines === undefined && options.header !== false;
  const headerIndex = mayHaveTitle ? findHeader(records) : 0;
  const headerCells = records[headerIndex]?.cells ?? [];
  const width = headerCells.length;
  const hasRival = DELIMITERS.some((other) => other !== delimiter && headerCells.some((cell) => cell.includes(other)));
  let score = hasRival ? -1 : 0;
  for (const { cells, isFaulty } of records.slice(headerIndex)) {
    score += !isFaulty && fitsWidth(cells, width) ? 1 : -0.5;
  }
  return { delimiter, records, headerIndex, width, hasRival, score };
}

/**
 * The index of the header, below any comments or title. Lines count as a title only if they are narrower than the
 * table, and what follows them looks like a header.
 */
function findHeader(records: readonly SampledRecord[]): number {
  // A single line that begins with "#" may be the header itself.
  const commentLines = records.findIndex(({ text }) => !text.startsWith("#"));
  if (commentLines > 1) return commentLines;

  const width = commonestWidth(records);
  const index = records.findIndex((record) => record.cells.length >= width && !isOneCell(record) && !isPadded(record));
  const candidate = records[index]?.cells;
  if (!candidate || index > MAX_TITLE_LINES || index === records.length - 1) return 0;

  // Under a plain title, a header may hold numbers such as years, except in its first cell.
  const above = records.slice(0, index);
  if (above.every(isOneCell)) return isNumeral(candidate[0] ?? "") ? 0 : index;
  // Under a line that could be a header itself, the candidate must leave no doubt.
  const hasOnlyNames = candidate.every((cell) => !isBlank(cell) && !isNumeral(cell));
  const hasNumbersBelow = records.slice(index + 1).some(({ cells }) => cells.some(isNumeral));
  return hasOnlyNames && (above.some(isOneCell) || hasNumbersBelow) ? index : 0;
}

/** Of two widths that are equally common, this gives the greater. */
function commonestWidth(records: readonly SampledRecord[]): number {
  const counts = new Map<number, number>();
  for (const { cells } of records) counts.set(cells.length, (counts.get(cells.length) ?? 0) + 1);
  const ranked = [...counts].sort(([widthA, countA], [widthB, countB]) => countB - countA || widthB - widthA);
  return ranked[0]?.[0] ?? 0;
}

function isOneCell({ cells }: SampledRecord): boolean {
  return cells.slice(1).every(isBlank);
}

/** A spreadsheet fills the lines of a title with empty cells, up to the width of the table. */
function isPadded({ cells }: SampledRecord): boolean {
  return cells.slice(-2).every(isBlank);
}

/** Drops the columns that spreadsheets add on the right, which have neither a name nor a value. */
function withoutPadding(header: readonly string[], rows: readonly SampledRecord[]): string[] {
  const isUsed = (cell: string, index: number): boolean =>
    !isBlank(cell) || rows.some(({ cells }) => !isBlank(cells[index] ?? null));
  return header.slice(0, header.findLastIndex(isUsed) + 1);
}

/** The names from the `columns` option or else from the header, where a blank cell gives a name such as `column3`. */
function columnNames(
  header: readonly string[],
  { columns }: ReadOptions,
  refuse: (problem: string) => Error,
): string[] {
  if (columns && columns.length !== header.length) {
    throw refuse(`this line has ${count(header.length, "cell")}, but "columns" names ${columns.length}.`);
  }
  const names = columns ?? header.map((cell, index) => cell.trim() || `column${index + 1}`);
  const repeated = names.find((name, index) => names.indexOf(name) !== index);
  if (repeated !== undefined) {
    throw refuse(`two columns are named "${repeated}". Rename one, or name them all with "columns".`);
  }
  return names;
}

function titleDoubt({ records, headerIndex }: TrialParse): string | undefined {
  if (headerIndex === 0) return undefined;
  const title = JSON.stringify(records[0]?.text.slice(0, 60));
  return `${title} was taken for a title, and left out with all above the header. Set "skipLines" to decide.`;
}

/** A number in the header suggests that it is a row, unless the number could be a year. */
function numberDoubt(header: readonly string[], line: number): string | undefined {
  const numeral = header.find((cell) => isNumeral(cell) && !/^\d{4}$/.test(cell));
  if (numeral === undefined) return undefined;
  return `line ${line} was taken for the header, although it holds the number ${numeral}. Set "header" to decide.`;
}
