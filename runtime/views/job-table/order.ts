const NUMBER_TEXT = /^[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|Infinity)$/i;
const WHOLE_NUMBER_TEXT = /^-?\d+$/;

/** What a value is compared by. The kinds are listed in the order that they have in a sorted column. */
export type Comparable =
  | { readonly kind: "number"; readonly number: number | bigint }
  | { readonly kind: "text"; readonly text: string }
  | { readonly kind: "nan" }
  | { readonly kind: "none" };

const RANKS: Record<Comparable["kind"], number> = { number: 0, text: 1, nan: 2, none: 3 };

/**
 * Sorts by the values of one column. `sign` is -1 for descending. In either direction the numbers come first, then any
 * text, then NaN, and last the rows with no value, so that the first row is the best case. Equal rows keep their order.
 */
export function sortedByValue<Row>(rows: readonly Row[], valueOf: (row: Row) => unknown, sign: number): Row[] {
  return rows
    .map((row) => ({ row, value: comparableOf(valueOf(row)) }))
    .sort((a, b) => RANKS[a.value.kind] - RANKS[b.value.kind] || sign * compare(a.value, b.value))
    .map(({ row }) => row);
}

/** Text that spells a number, as `toFixed` gives it, counts as that number. */
export function comparableOf(value: unknown): Comparable {
  if (value === undefined || value === null || value === "") return { kind: "none" };
  if (Number.isNaN(value) || value === "NaN") return { kind: "nan" };
  if (typeof value === "number" || typeof value === "bigint") return { kind: "number", number: value };
  const text = textOf(value);
  if (typeof value !== "string" || !NUMBER_TEXT.test(text) || Number.isNaN(Number(text))) return { kind: "text", text };
  return { kind: "number", number: WHOLE_NUMBER_TEXT.test(text) ? BigInt(text) : Number(text) };
}

/** Orders two values of the same kind. Values of different kinds have no order, and give 0. */
export function compare(a: Comparable, b: Comparable): number {
  if (a.kind === "text" && b.kind === "text") return compareTexts(a.text, b.text);
  if (a.kind !== "number" || b.kind !== "number") return 0;
  // Subtraction would give NaN for two infinities, and throw for a number and a big integer.
  return Number(a.number > b.number) - Number(a.number < b.number);
}

/** All of a value as text, for comparing and searching. */
export function textOf(value: unknown): string {
  if (value === undefined) return "";
  if (value instanceof Date) return value.toISOString();
  if (typeof value === "string") return value;
  if (typeof value === "number" || typeof value === "bigint") return String(value);
  return JSON.stringify(value, (_, item: unknown) => (typeof item === "bigint" ? String(item) : item));
}

/** Making a collator loads ICU, which would add 13 ms to the start of every process that has the SDK. */
let collator: Intl.Collator | undefined;

function compareTexts(a: string, b: string): number {
  collator ??= new Intl.Collator("en", { numeric: true });
  return collator.compare(a, b);
}
