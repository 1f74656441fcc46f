import type { RowSink, TableContent } from "../part";

// What Parquet and Arrow hold and JavaScript has no exact type for.

/** Turns a count of nanoseconds since 1970 into the value that the options ask for. */
export function timestampReader(
  { file, options }: TableContent,
  sink: RowSink,
): (nanoseconds: bigint) => Date | string {
  const finer = `${file.name}: a Date holds milliseconds, so finer timestamps were cut short. To keep them, set "timestamps" to "text".`;
  return (nanoseconds) => {
    const rest = ((nanoseconds % 1_000_000n) + 1_000_000n) % 1_000_000n;
    const date = new Date(Number((nanoseconds - rest) / 1_000_000n));
    if (options.timestamps === "text") {
      return date.toISOString().replace(
        "Z",
        `${String(rest)
          .padStart(6, "0")
          .replace(/(000)+$/, "")}Z`,
      );
    }
    if (rest > 0n) sink.warn("timestamps", finer);
    return date;
  };
}

/** A decimal of up to this many digits is a number; a longer one is text. */
export const MAX_EXACT_DIGITS = 15;

export function decimalText(unscaled: bigint, scale: number): string {
  if (scale <= 0) return String(unscaled * 10n ** BigInt(-scale));
  const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(scale + 1, "0");
  return `${unscaled < 0n ? "-" : ""}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}

/** A copy in which a missing value is `null` at any depth, as it is in JSON. */
export function withNulls(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value ?? null;
  if (Array.isArray(value)) return Array.from(value, withNulls);
  if (Object.getPrototypeOf(value) !== Object.prototype) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withNulls(item)]));
}
