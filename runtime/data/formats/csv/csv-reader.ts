import { didYouMean } from "../../../base/nearest";
import { count } from "../../../base/words";
import type { ColumnType, ReadOptions } from "../../../contracts/options/types";
import { rowMaker } from "../../batching/row-maker";
import { converterFor, notOfType, TypeGuess } from "../cell-values";
import { badData, type CsvColumn, type CsvLayout, type InputFile, type RowSink, type TextContent } from "../part";
import type { Dialect } from "./csv-dialect";
import { type CsvRecord, isBlank, parseCsv } from "./csv-parser";

/** Infers the types of columns from samples of one or more files, so that a column has one type in all of them. */
export class CsvSchema {
  readonly #guesses = new Map<string, TypeGuess>();
  /** Once a file has been given its layout, the guesses for its columns stay as they are. */
  readonly #settled = new Set<string>();
  readonly #quotesEverything = new Set<number>();

  constructor(private readonly options: ReadOptions) {}

  sample(text: string, dialect: Dialect, file: InputFile): void {
    const { names } = dialect;
    const nulls = new Set(this.options.nullValues);
    const guesses = names.map((name) => (this.#settled.has(name) ? undefined : this.#guessFor(name)));
    let bareCells = 0;
    parseCsv(text, dialect, ({ cells, quotedCells, fault }) => {
      if (fault || isHeader(cells, names) || cells.length < names.length || !cells.slice(names.length).every(isBlank)) {
        return true;
      }
      bareCells += cells.length - quotedCells;
      cells.forEach((cell, index) => cell && !isBlank(cell) && !nulls.has(cell) && guesses[index]?.see(cell));
      return true;
    });
    if (bareCells === 0) this.#quotesEverything.add(file.index);
  }

  layoutOf({ delimiter, hasQuotes, skipsSpaces, names }: Dialect, file: InputFile, warn: RowSink["warn"]): CsvLayout {
    const { types = {}, decimal: given } = this.options;
    const unknown =
      types === "text" || file.index > 0 ? undefined : Object.keys(types).find((name) => !names.includes(name));
    if (unknown !== undefined && names.length > 0) {
      throw badData(
        file,
        undefined,
        `"types" names the column "${unknown}", which this file does not have.${didYouMean(unknown, names)}`,
      );
    }

    const statedType = (name: string): ColumnType | undefined =>
      types === "text" ? types : Object.hasOwn(types, name) ? types[name] : undefined;
    const guesses = names
      .filter((name) => (statedType(name) ?? "number") === "number")
      .map((name) => this.#guessFor(name));
    // Semicolons are used where the comma is taken by decimals.
    const expectsCommas = delimiter === ";" && !guesses.some((guess) => guess.hasDecimalPoint);
    const decimal =
      given ??
      (guesses.some((guess) => guess.hasDecimalComma || (expectsCommas && guess.isAmbiguous)) ? "," : undefined);
    const columns = names.map((name): CsvColumn => {
      this.#settled.add(name);
      const stated = statedType(name);
      const guess = this.#guessFor(name);
      const hasCommas = given ? given === "," : decimal === "," && guess.sawComma;
      const type =
        stated === "number" && hasCommas ? "commaNumber" : (stated ?? guess.typeWith(decimal, given !== undefined));
      const note = (text: string): void => warn(`column ${name}`, `${file.name}: the column "${name}" ${text}`);
      if (!given && type === "number" && guess.hasPointOrThousands && (expectsCommas || decimal === ",")) {
        note('was read with decimal points, which could also mark thousands. Say which with "decimal".');
      }
      if (!given && !stated && type === "text" && (guess.isAmbiguous || guess.hasPointOrThousands)) {
        note('stays text, since its marks could stand for decimals or thousands. Say which with "decimal".');
      }
      if (!stated && guess.oddCell !== undefined) {
        note(
          `has numbers, but stays text because of ${JSON.stringify(guess.oddCell.slice(0, 60))}. Set "nullValues" or "types" to decide.`,
        );
      }
      return { name, type, isGuess: !stated };
    });
    const isEmptyTextNull = this.#quotesEverything.has(file.index) && columns.some(({ type }) => type !== "text");
    return { format: "csv", delimiter, hasQuotes, skipsSpaces, columns, isEmptyTextNull };
  }

  #guessFor(name: string): TypeGuess {
    const guess = this.#guesses.get(name) ?? new TypeGuess();
    this.#guesses.set(name, guess);
    return guess;
  }
}

export function readCsv(text: string, content: TextContent, layout: CsvLayout, sink: RowSink): void {
  const { file, options, line: firstLine, isLast } = content;
  const { columns, delimiter, isEmptyTextNull } = layout;
  const names = columns.map(({ name }) => name);
  const converters = columns.map((column) => (column.type === "text" ? undefined : converterFor(column)));
  const nulls = options.nullValues && new Set(options.nullValues);
  const makeRow = rowMaker(names);
  const values = names.map((): unknown => null);
  // A spreadsheet saves the empty rows below its table as lines of nothing but delimiters.
  let end = text.length;
  while (isLast && !options.keepBlankLines && end > 0 && `\r\n ${delimiter}`.includes(text.charAt(end - 1))) end--;

  parseCsv(text, layout, (record) => {
    const { cells, start } = record;
    const line = firstLine + record.line;
    if (start >= end) {
      if (delimiter && text.includes(delimiter, start)) {
        sink.warn(
          "padding",
          `${file.name}:${line}: the lines from here on hold only delimiters, and were left out. To keep them, set "keepBlankLines".`,
        );
      }
      return false;
    }
    if (cells[0]?.endsWith(names[0] as string) && options.header !== false && isHeader(cells, names)) {
      sink.warn("second header", `${file.name}:${line}: the header is repeated here, and was left out.`);
      return true;
    }
    if (cells.length === 1 && record.quotedCells === 0 && isBlank(cells[0] ?? null)) {
      if (options.keepBlankLines) sink.row(makeRow(values.fill(null)), line);
      return true;
    }
    if (record.fault === "unclosed") throw badData(file, line, "a quote opens on this line and is never closed.");
    if (record.fault || cells.length !== names.length) {
      const problem = problemOf(record, names.length, delimiter);
      const raw = text.slice(start, record.end);
      const lines = raw.split(/\r\n?|\n/).length;
      if (problem && lines > 1) {
        sink.warn(
          "long record",
          `${file.name}:${line}: a quote makes this broken record run over ${lines} lines. If quotes are ordinary text here, turn "quotes" off.`,
        );
      }
      if (problem) return sink.broken(raw, line, problem);
    }

    for (let index = 0; index < names.length; index++) {
      const cell = cells[index] as string | null;
      values[index] = null;
      if (cell === null || nulls?.has(cell)) continue;
      const convert = converters[index];
      let value = convert ? convert(cell) : cell === "" && isEmptyTextNull ? null : cell;
      if (value === undefined) value = isBlank(cell) ? null : convert?.(cell.trim());
      if (value === undefined) {
        const { name, type, isGuess } = columns[index] as CsvColumn;
        if (!isGuess) return sink.broken(text.slice(start, record.end), line, `${notOfType(cell, name, type)}.`);
        sink.warn(
          `type ${name}`,
          `${file.name}:${line}: ${notOfType(cell, name, type)} like those above it. Such cells stay text. Set "types" or "nullValues" to decide.`,
        );
        value = cell;
      }
      values[index] = value;
    }
    sink.row(makeRow(values), line);
    return true;
  });
}

function problemOf({ cells, fault }: CsvRecord, width: number, delimiter: string): string | undefined {
  if (fault) return 'text follows a closing quote. Within a quoted cell, write a quote as "".';
  if (cells.length > width && cells.slice(width).every(isBlank)) return undefined;
  const advice = cells.length > width ? ` Put quotes around a cell that holds ${JSON.stringify(delimiter)}.` : "";
  return `this line has ${count(cells.length, "cell")}, but the file has ${count(width, "column")}.${advice}`;
}

/** Files that were joined with `cat` have a header, perhaps with a byte-order mark, where each began. */
function isHeader(cells: readonly (string | null)[], names: readonly string[]): boolean {
  return names.length > 1 && names.every((name, index) => cells[index]?.trim() === name);
}
