import { exactBoolean, GROUPED_DECIMAL, isDecimal, isInteger, NOT_A_NUMBER, withDecimalPoint } from "../cell-values";
import type { CsvColumn } from "../part";

/** What a cell's text could be. */
type CellKind =
  | "integer"
  /** 1.5 */
  | "point"
  /** 1.234, which is either a decimal or a thousand and more. */
  | "ambiguousPoint"
  /** 1,5 */
  | "comma"
  /** 1,234 */
  | "ambiguousComma"
  /** 1.234,5 */
  | "grouped"
  | "boolean"
  /** NaN or infinity. */
  | "notANumber"
  | "text";

const AMBIGUOUS_MARK = /^-?[1-9]\d{0,2}[.,]\d{3}$/;

/** Once a column has this many more words than numbers, its other cells need not be looked at. */
const SURELY_TEXT = 20;

/** Infers a column's type from its cells. One cell that a number could not hold as it was typed makes the column text. */
export class TypeGuess {
  /** Whether any cell has a comma between digits, whatever the other cells are. */
  sawComma = false;
  readonly #kinds = new Set<CellKind>();
  #numbers = 0;
  #words = 0;
  #firstWord: string | undefined;

  get hasDecimalComma(): boolean {
    return !this.#has("text") && this.#has("comma", "grouped");
  }

  get hasDecimalPoint(): boolean {
    return !this.#has("text") && this.#has("point");
  }

  /** Whether the column has commas, all of which could as well mark thousands. */
  get hasAmbiguousComma(): boolean {
    return !this.#has("text", "comma", "grouped") && this.#has("ambiguousComma");
  }

  /** Whether the column has points, all of which could as well mark thousands. */
  get hasAmbiguousPoint(): boolean {
    return !this.#has("text", "point", "grouped") && this.#has("ambiguousPoint");
  }

  /** In a column of mostly numbers, the first cell that makes it text, such as `NA` or the label of a total. */
  get oddCell(): string | undefined {
    return this.#numbers >= this.#words ? this.#firstWord : undefined;
  }

  see(cell: string): void {
    this.sawComma ||= /^-?[\d.]+,\d+$/.test(cell);
    if (this.#words > this.#numbers + SURELY_TEXT) return;
    const kind = kindOf(cell.trim());
    this.#kinds.add(kind);
    if (kind === "boolean") return;
    if (kind !== "text") {
      this.#numbers++;
      return;
    }
    // A code such as 007 is meant to stay text, so it deserves no warning.
    if (/^\+?\d+$/.test(cell)) return;
    this.#words++;
    this.#firstWord ??= cell;
  }

  /** `decimal` is the file's mark, if the user gave it (`isGiven`) or any of the file's columns shows it. */
  typeWith(decimal: "." | "," | undefined, isGiven: boolean): CsvColumn["type"] {
    if (this.#kinds.size === 0 || this.#has("text")) return "text";
    if (this.#has("boolean")) return this.#kinds.size === 1 ? "boolean" : "text";
    if (this.#kinds.size === 1 && this.#has("notANumber")) return "text";
    if (this.#has("comma", "grouped", "ambiguousComma")) {
      const isCommaDecimal = decimal === "," || (!isGiven && this.hasDecimalComma);
      const hasStrayPoint = this.#has("point") || (this.#has("ambiguousPoint") && !this.#has("grouped") && !isGiven);
      return isCommaDecimal && !hasStrayPoint ? "commaNumber" : "text";
    }
    if (decimal !== ",") return "number";
    // The file has decimal commas, but this column has no comma.
    if (this.#has("point")) return isGiven ? "text" : "number";
    return this.#has("ambiguousPoint") && !isGiven ? "text" : "commaNumber";
  }

  /** Whether any cell was of any of these kinds. */
  #has(...kinds: CellKind[]): boolean {
    return kinds.some((kind) => this.#kinds.has(kind));
  }
}

/** Whether a cell is a number in digits, with either decimal mark. */
export function isNumeral(cell: string): boolean {
  return !["text", "boolean", "notANumber"].includes(kindOf(cell.trim()));
}

function kindOf(cell: string): CellKind {
  if (isInteger(cell)) return "integer";
  if (AMBIGUOUS_MARK.test(cell)) return cell.includes(",") ? "ambiguousComma" : "ambiguousPoint";
  if (isDecimal(cell)) return "point";
  if (isDecimal(cell.replace(",", "."))) return "comma";
  if (GROUPED_DECIMAL.test(cell) && isDecimal(withDecimalPoint(cell))) return "grouped";
  if (exactBoolean(cell) !== undefined) return "boolean";
  return NOT_A_NUMBER.test(cell) ? "notANumber" : "text";
}
