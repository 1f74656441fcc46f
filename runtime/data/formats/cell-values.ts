import type { ColumnType } from "../../contracts/options/types";
import type { CsvColumn } from "./part";

// From text to typed values. An inferred type takes only the exact forms, from which nothing that was typed is lost. A
// type that the user states also takes looser forms, such as 007, +1 or "yes".

/** Gives the value of a cell, or `undefined` if the cell is not of the type. */
export type Converter = (cell: string) => unknown;

export function converterFor({ type, isGuess }: CsvColumn): Converter {
  const toNumber = isGuess ? exactNumber : looseNumber;
  if (type === "number") return toNumber;
  if (type === "commaNumber") {
    return (cell) => {
      const pointed = withDecimalPoint(cell);
      const hasStrayPoint = pointed === cell && cell.includes(".");
      return hasStrayPoint ? undefined : toNumber(pointed);
    };
  }
  if (type === "boolean" && isGuess) return exactBoolean;
  return STATED_CONVERTERS[type];
}

/** Casts a value from JSON, Parquet or Arrow to the type that the user states. Gives `undefined` if that loses anything. */
export function castValue(value: unknown, type: ColumnType): unknown {
  if (value instanceof Date) {
    if (type === "date") return value;
    return type === "text" ? value.toISOString() : undefined;
  }
  if (typeof value === "bigint" && type === "number") {
    return Number.isSafeInteger(Number(value)) ? Number(value) : undefined;
  }
  const isScalar = ["string", "number", "bigint", "boolean"].includes(typeof value);
  return isScalar ? STATED_CONVERTERS[type](String(value)) : undefined;
}

/** The start of a message about a value that does not fit its column. */
export function notOfType(value: unknown, column: string, type: CsvColumn["type"]): string {
  const shown =
    typeof value === "object" ? "the value" : JSON.stringify((value as string | number).toString().slice(0, 60));
  return `${shown} in the column "${column}" is not ${TYPE_WORDS[type]}`;
}

const TYPE_WORDS: Record<CsvColumn["type"], string> = {
  text: "text",
  number: "a number",
  commaNumber: "a number",
  bigint: "a whole number",
  boolean: "true or false",
  date: "a date such as 2030-01-31",
};

const STATED_CONVERTERS: Record<ColumnType, Converter> = {
  text: (cell) => cell,
  number: looseNumber,
  bigint: (cell) => (/^[-+]?\d+$/.test(cell) ? BigInt(cell) : undefined),
  boolean: (cell) => (/^(true|yes|1|false|no|0)$/i.test(cell) ? /^[ty1]/i.test(cell) : undefined),
  date: isoDate,
};

const SHORT_INTEGER = /^-?(?:0|[1-9]\d{0,14})$/;
const DECIMAL = /^-?(?:(?:0|[1-9]\d*)?\.\d+(?:[eE][-+]?\d{1,3})?|[1-9][eE][-+]\d{1,3})$/;
/** 1.234.567 */
const GROUPED_INTEGER = /^-?[1-9]\d{0,2}(\.\d{3})+$/;
/** 1.234,5 */
export const GROUPED_DECIMAL = /^-?[1-9]\d{0,2}(?:\.\d{3})+,\d+$/;
/** As Python and JavaScript print them. */
export const NOT_A_NUMBER = /^(?:nan|NaN|-?inf|-?Infinity)$/;

/** Digits with a leading zero or a plus sign, or more digits than a number holds, are a code and must stay as typed. */
export function isInteger(cell: string): boolean {
  if (SHORT_INTEGER.test(cell)) return true;
  return cell.length < 18 && Number.isSafeInteger(Number(cell)) && String(Number(cell)) === cell;
}

/**
 * Whether a cell is a decimal that a number holds. Programs print a float with up to 17 digits, or with more and an
 * exponent. Any other long decimal is an exact amount, which a number would round.
 */
export function isDecimal(cell: string): boolean {
  if (!DECIMAL.test(cell)) return false;
  if (/e/i.test(cell)) return Number.isFinite(Number(cell));
  if (cell.length <= 16) return true;
  const significantDigits = cell.replace(/^[-0.]*|\.|0+$/g, "").length;
  return significantDigits <= 17 && Math.abs(Number(cell)) < 1e15;
}

/** Turns 1.234,5 into 1234.5. */
export function withDecimalPoint(cell: string): string {
  const isGrouped = GROUPED_DECIMAL.test(cell) || GROUPED_INTEGER.test(cell);
  const ungrouped = isGrouped ? cell.replaceAll(".", "") : cell;
  return ungrouped.replace(",", ".");
}

export function exactBoolean(cell: string): boolean | undefined {
  if (cell === "true" || cell === "True" || cell === "TRUE") return true;
  return cell === "false" || cell === "False" || cell === "FALSE" ? false : undefined;
}

function exactNumber(cell: string): number | undefined {
  const short = shortNumber(cell);
  if (short !== undefined) return short;
  if (isInteger(cell) || isDecimal(cell)) return Number(cell);
  return NOT_A_NUMBER.test(cell) ? Number(cell.replace("inf", "Infinity")) : undefined;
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
  const hasLeadingZero = cell.charCodeAt(start) === ZERO && length > start + 1 && cell.charCodeAt(start + 1) !== POINT;
  if (hasLeadingZero) return undefined;
  let digits = 0;
  // This stays 0 until the decimal point, and then grows tenfold with each digit.
  let divisor = 0;
  for (let index = start; index < length; index++) {
    const digit = cell.charCodeAt(index) - ZERO;
    if (digit >= 0 && digit <= 9) {
      digits = 10 * digits + digit;
      divisor *= 10;
    } else if (digit === POINT - ZERO && divisor === 0 && index < length - 1) {
      divisor = 1;
    } else {
      return undefined;
    }
  }
  const value = divisor === 0 ? digits : digits / divisor;
  return start === 0 ? value : -value;
}

function looseNumber(cell: string): number | undefined {
  const value = Number(cell);
  // Rounding would turn a long id into another id.
  const isRounded = /^[-+]?\d{16,300}$/.test(cell) && BigInt(cell) !== BigInt(value) && cell !== String(value);
  if (isRounded) return undefined;
  return /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(cell) ? value : exactNumber(cell);
}

/** Captures the day, the time, and the hours and minutes of the zone's offset. */
const ISO_DATE = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(?:Z|([-+]\d\d)(?::?(\d\d))?)?)?$/;

/** Takes ISO 8601 only, since no other form says which number is the month. A time with no zone is in UTC. */
function isoDate(cell: string): Date | undefined {
  const [, day, time = "00:00", offsetHours = "+00", offsetMinutes = "00"] = ISO_DATE.exec(cell) ?? [];
  if (day === undefined) return undefined;
  const date = new Date(`${day}T${time}${offsetHours}:${offsetMinutes}`);
  if (Number.isNaN(date.getTime())) return undefined;
  // `Date` rolls 30 February over into March.
  return new Date(day).toISOString().startsWith(day) ? date : undefined;
}
