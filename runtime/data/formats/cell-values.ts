import type { ColumnType } from "../../contracts/options/types";
import type { CsvColumn } from "./part";

/** What a cell's text could be. A `thousands` form, such as 1,234, is also a decimal with three places. */
type Look =
  | "integer"
  | "point"
  | "pointOrThousands"
  | "comma"
  | "commaOrThousands"
  | "grouped"
  | "boolean"
  | "notANumber"
  | "text";

/** No leading zero or plus sign, and no more digits than a number holds: those are codes, which must stay as typed. */
const INTEGER = /^-?(?:0|[1-9]\d{0,14})$/;
const DECIMAL = /^-?(?:(?:0|[1-9]\d*)?\.\d+(?:[eE][-+]?\d{1,3})?|[1-9][eE][-+]\d{1,3})$/;
const GROUPED = /^-?[1-9]\d{0,2}(?:\.\d{3})+,\d+$/;
const THOUSANDS = /^-?[1-9]\d{0,2}[.,]\d{3}$/;
const NOT_A_NUMBER = /^(?:nan|NaN|-?inf|-?Infinity)$/;

/** With this many more words than numbers, there is no need to look further. */
const SURELY_TEXT = 20;

/** Infers a column's type from cells. Anything that a number could not hold as it was typed makes the column text. */
export class TypeGuess {
  /** Whether any cell has a comma between digits, whatever the others are. */
  sawComma = false;
  readonly #looks = new Set<Look>();
  #numbers = 0;
  #oddCells = 0;
  #oddCell: string | undefined;

  get hasDecimalComma(): boolean {
    return !this.#has("text") && this.#has("comma", "grouped");
  }

  /** Whether its commas could as well mark thousands. */
  get isAmbiguous(): boolean {
    return !this.#has("text", "comma", "grouped") && this.#has("commaOrThousands");
  }

  get hasDecimalPoint(): boolean {
    return !this.#has("text") && this.#has("point");
  }

  /** The first of a few cells, such as `NA` or a total's label, that keep the column from being one of numbers. */
  get oddCell(): string | undefined {
    return this.#oddCells > 0 && this.#numbers >= this.#oddCells ? this.#oddCell : undefined;
  }

  see(cell: string): void {
    this.sawComma ||= /^-?[\d.]+,\d+$/.test(cell);
    if (this.#oddCells > this.#numbers + SURELY_TEXT) return;
    const look = lookOf(cell.trim());
    this.#looks.add(look);
    if (look !== "text") this.#numbers += Number(look !== "boolean");
    // A code such as 007 is meant to stay text.
    else if (!/^\+?\d+$/.test(cell) && this.#oddCells++ === 0) this.#oddCell = cell;
  }

  /** `decimal` is the file's mark, where something other than this column shows it. */
  typeWith(decimal: "." | "," | undefined, isGiven: boolean): CsvColumn["type"] {
    if (this.#looks.size === 0 || this.#has("text")) return "text";
    if (this.#has("boolean")) return this.#looks.size === 1 ? "boolean" : "text";
    if (this.#looks.size === 1 && this.#has("notANumber")) return "text";
    if (this.#has("comma", "grouped", "commaOrThousands")) {
      const isDecimal = decimal === "," || (!isGiven && this.hasDecimalComma);
      const hasStrayPoint = this.#has("point") || (this.#has("pointOrThousands") && !this.#has("grouped") && !isGiven);
      return isDecimal && !hasStrayPoint ? "commaNumber" : "text";
    }
    if (decimal !== ",") return "number";
    if (this.#has("point")) return isGiven ? "text" : "number";
    return this.#has("pointOrThousands") && !isGiven ? "text" : "commaNumber";
  }

  /** Whether its points could as well mark thousands. */
  get hasPointOrThousands(): boolean {
    return !this.#has("text", "point", "grouped") && this.#has("pointOrThousands");
  }

  #has(...looks: Look[]): boolean {
    return looks.some((look) => this.#looks.has(look));
  }
}

export function isNumeral(cell: string): boolean {
  return !["text", "boolean", "notANumber"].includes(lookOf(cell.trim()));
}

function lookOf(cell: string): Look {
  if (isInteger(cell)) return "integer";
  if (THOUSANDS.test(cell)) return cell.includes(",") ? "commaOrThousands" : "pointOrThousands";
  if (isDecimal(cell)) return "point";
  if (isDecimal(cell.replace(",", "."))) return "comma";
  if (GROUPED.test(cell) && isDecimal(withPoint(cell))) return "grouped";
  if (exactBoolean(cell) !== undefined) return "boolean";
  return NOT_A_NUMBER.test(cell) ? "notANumber" : "text";
}

function isInteger(cell: string): boolean {
  return (
    INTEGER.test(cell) || (cell.length < 18 && Number.isSafeInteger(Number(cell)) && String(Number(cell)) === cell)
  );
}

/** A float is printed with up to 17 digits, or with more and an exponent. Other long decimals are exact ones. */
function isDecimal(cell: string): boolean {
  if (!DECIMAL.test(cell)) return false;
  if (/e/i.test(cell)) return Number.isFinite(Number(cell));
  if (cell.length <= 16) return true;
  const digits = cell.replace(/^[-0.]*|\.|0+$/g, "").length;
  return digits <= 17 && Math.abs(Number(cell)) < 1e15;
}

function withPoint(cell: string): string {
  return (GROUPED.test(cell) || /^-?[1-9]\d{0,2}(\.\d{3})+$/.test(cell) ? cell.replaceAll(".", "") : cell).replace(
    ",",
    ".",
  );
}

/** The value of a cell, or `undefined` if it is not of the type. */
export type Converter = (cell: string) => unknown;

export function converterFor({ type, isGuess }: CsvColumn): Converter {
  const number = isGuess ? exactNumber : anyNumber;
  if (type === "number") return number;
  if (type === "commaNumber") {
    return (cell) => (cell.includes(".") && withPoint(cell) === cell ? undefined : number(withPoint(cell)));
  }
  if (type === "boolean" && isGuess) return exactBoolean;
  return FROM_TEXT[type];
}

function exactBoolean(cell: string): boolean | undefined {
  if (cell === "true" || cell === "True" || cell === "TRUE") return true;
  return cell === "false" || cell === "False" || cell === "FALSE" ? false : undefined;
}

function exactNumber(cell: string): number | undefined {
  return (
    shortNumber(cell) ??
    (isInteger(cell) || isDecimal(cell)
      ? +cell
      : NOT_A_NUMBER.test(cell)
        ? +cell.replace("inf", "Infinity")
        : undefined)
  );
}

const MINUS = 0x2d;
const POINT = 0x2e;
const ZERO = 0x30;

/**
 * Reads the plain numbers that most cells hold, several times as fast as a pattern and `Number` do. Up to 15 digits and
 * their power of ten are both exact, so one division rounds as `Number` would.
 */
function shortNumber(cell: string): number | undefined {
  const { length } = cell;
  const start = cell.charCodeAt(0) === MINUS ? 1 : 0;
  if (length === start || length - start > 15) return undefined;
  if (cell.charCodeAt(start) === ZERO && length > start + 1 && cell.charCodeAt(start + 1) !== POINT) return undefined;
  let digits = 0;
  let scale = 0;
  for (let index = start; index < length; index++) {
    const digit = cell.charCodeAt(index) - ZERO;
    if (digit >= 0 && digit <= 9) {
      digits = 10 * digits + digit;
      scale *= 10;
    } else if (digit === POINT - ZERO && scale === 0 && index < length - 1) scale = 1;
    else return undefined;
  }
  const value = scale === 0 ? digits : digits / scale;
  return start === 0 ? value : -value;
}

function anyNumber(cell: string): number | undefined {
  // A long id would become another.
  if (/^[-+]?\d{16,300}$/.test(cell) && BigInt(cell) !== BigInt(+cell) && cell !== String(+cell)) return undefined;
  return /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(cell) ? +cell : exactNumber(cell);
}

/** ISO 8601 only, since no other form says which number is the month. A time with no zone is in UTC. */
function isoDate(cell: string): Date | undefined {
  const [, day, time = "00:00", zone = "Z"] =
    /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[-+]\d\d(?::?\d\d)?)?)?$/.exec(cell) ?? [];
  const date = new Date(
    `${day ?? ""}T${time}${zone.replace(/^(.\d\d):?(\d\d)?$/, (_, hours: string, minutes = "00") => `${hours}:${String(minutes)}`)}`,
  );
  // `Date` rolls 30 February over into March.
  return day && !Number.isNaN(date.getTime()) && new Date(day).toISOString().startsWith(day) ? date : undefined;
}

const FROM_TEXT: Record<ColumnType, Converter> = {
  text: (cell) => cell,
  number: anyNumber,
  bigint: (cell) => (/^[-+]?\d+$/.test(cell) ? BigInt(cell) : undefined),
  boolean: (cell) => (/^(true|yes|1|false|no|0)$/i.test(cell) ? /^[ty1]/i.test(cell) : undefined),
  date: isoDate,
};

/** A value of a typed format as the type that the user asks for, or `undefined` if it cannot be that without loss. */
export function castValue(value: unknown, type: ColumnType): unknown {
  if (value instanceof Date) return type === "date" ? value : type === "text" ? value.toISOString() : undefined;
  if (typeof value === "bigint" && type === "number") {
    return Number.isSafeInteger(Number(value)) ? Number(value) : undefined;
  }
  return ["string", "number", "bigint", "boolean"].includes(typeof value) ? FROM_TEXT[type](String(value)) : undefined;
}

export function notOfType(value: unknown, name: string, type: CsvColumn["type"]): string {
  const wanted = {
    text: "text",
    number: "a number",
    commaNumber: "a number",
    bigint: "a whole number",
    boolean: "true or false",
    date: "a date such as 2030-01-31",
  }[type];
  const shown =
    typeof value === "object" ? "the value" : JSON.stringify((value as string | number).toString().slice(0, 60));
  return `${shown} in the column "${name}" is not ${wanted}`;
}
