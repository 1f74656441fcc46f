import { didYouMean } from "../../../base/nearest";
import type { ColumnType, ReadOptions } from "../../../contracts/options/types";
import { badData, type CsvColumn, type CsvLayout, type InputFile, type RowSink } from "../part";
import type { Dialect } from "./csv-dialect";
import { fitsWidth, isBlank, parseCsv, repeatsHeader } from "./csv-parser";
import { TypeGuess } from "./type-guess";

/**
 * Infers the types of columns from samples of one or more files. A column has one type in all the files: once a file
 * has been given its layout, later samples no longer change the guesses for that file's columns.
 */
export class CsvSchema {
  readonly #guesses = new Map<string, TypeGuess>();
  readonly #settledColumns = new Set<string>();
  /** The indexes of the files in which every sampled cell is quoted. */
  readonly #fullyQuotedFiles = new Set<number>();

  constructor(private readonly options: ReadOptions) {}

  sample(text: string, dialect: Dialect, file: InputFile): void {
    const { names } = dialect;
    const nulls = new Set(this.options.nullValues);
    const guesses = names.map((name) => (this.#settledColumns.has(name) ? undefined : this.#guessFor(name)));
    let bareCells = 0;
    parseCsv(text, dialect, ({ cells, quotedCells, fault }) => {
      if (fault || repeatsHeader(cells, names) || !fitsWidth(cells, names.length)) return true;
      bareCells += cells.length - quotedCells;
      cells.forEach((cell, index) => {
        if (cell !== null && !isBlank(cell) && !nulls.has(cell)) guesses[index]?.see(cell);
      });
      return true;
    });
    if (bareCells === 0) this.#fullyQuotedFiles.add(file.index);
  }

  /** Settles the types of a file's columns, and warns of those that are in doubt. */
  layoutOf({ delimiter, hasQuotes, skipsSpaces, names }: Dialect, file: InputFile, warn: RowSink["warn"]): CsvLayout {
    // Only the first file has to have every column that the user gave a type.
    if (file.index === 0) this.#refuseUnknownColumn(names, file);
    const marks = this.#decimalMarksOf(names, delimiter);
    const columns = names.map((name) => {
      this.#settledColumns.add(name);
      const column = this.#columnOf(name, marks);
      for (const doubt of doubtsAbout(column, this.#guessFor(name), marks)) {
        warn(`column ${name}`, `${file.name}: the column "${name}" ${doubt}`);
      }
      return column;
    });
    const isEmptyTextNull = this.#fullyQuotedFiles.has(file.index) && columns.some(({ type }) => type !== "text");
    return { format: "csv", delimiter, hasQuotes, skipsSpaces, columns, isEmptyTextNull };
  }

  #refuseUnknownColumn(names: readonly string[], file: InputFile): void {
    const { types } = this.options;
    if (typeof types !== "object" || names.length === 0) return;
    const unknown = Object.keys(types).find((name) => !names.includes(name));
    if (unknown === undefined) return;
    const problem = `"types" names the column "${unknown}", which this file does not have.`;
    throw badData(file, undefined, `${problem}${didYouMean(unknown, names)}`);
  }

  #decimalMarksOf(names: readonly string[], delimiter: string): DecimalMarks {
    const mayBeNumbers = names.filter((name) => (this.#statedType(name) ?? "number") === "number");
    const guesses = mayBeNumbers.map((name) => this.#guessFor(name));
    // Semicolons are the delimiter in countries where the comma is the decimal mark.
    const expectsCommas = delimiter === ";" && !guesses.some((guess) => guess.hasDecimalPoint);
    const showsCommas = guesses.some((guess) => guess.hasDecimalComma || (expectsCommas && guess.hasAmbiguousComma));
    const given = this.options.decimal;
    return { decimal: given ?? (showsCommas ? "," : undefined), isGiven: given !== undefined, expectsCommas };
  }

  #columnOf(name: string, { decimal, isGiven }: DecimalMarks): CsvColumn {
    const stated = this.#statedType(name);
    const guess = this.#guessFor(name);
    if (!stated) return { name, type: guess.typeWith(decimal, isGiven), isGuess: true };
    const hasCommas = decimal === "," && (isGiven || guess.sawComma);
    return { name, type: stated === "number" && hasCommas ? "commaNumber" : stated, isGuess: false };
  }

  /** The type that the `types` option gives a column. */
  #statedType(name: string): ColumnType | undefined {
    const { types = {} } = this.options;
    if (types === "text") return "text";
    return Object.hasOwn(types, name) ? types[name] : undefined;
  }

  #guessFor(name: string): TypeGuess {
    const guess = this.#guesses.get(name) ?? new TypeGuess();
    this.#guesses.set(name, guess);
    return guess;
  }
}

/** What is known of the decimal mark of a whole file. */
interface DecimalMarks {
  /** The mark that the user gave, or a comma if some column shows that. */
  readonly decimal: "." | "," | undefined;
  readonly isGiven: boolean;
  /** Whether the delimiter suggests decimal commas, and no column speaks against them. */
  readonly expectsCommas: boolean;
}

/** Warnings about a column, each the end of a sentence that begins with the column's name. */
function doubtsAbout({ type, isGuess }: CsvColumn, guess: TypeGuess, marks: DecimalMarks): string[] {
  const doubts: string[] = [];
  const suggestsCommas = marks.expectsCommas || marks.decimal === ",";
  if (!marks.isGiven && type === "number" && guess.hasAmbiguousPoint && suggestsCommas) {
    doubts.push('was read with decimal points, which could also mark thousands. Say which with "decimal".');
  }
  if (!marks.isGiven && isGuess && type === "text" && (guess.hasAmbiguousComma || guess.hasAmbiguousPoint)) {
    doubts.push('stays text, since its marks could stand for decimals or thousands. Say which with "decimal".');
  }
  if (isGuess && guess.oddCell !== undefined) {
    const cell = JSON.stringify(guess.oddCell.slice(0, 60));
    doubts.push(`has numbers, but stays text because of ${cell}. Set "nullValues" or "types" to decide.`);
  }
  return doubts;
}
