import type { RowSink, TableContent } from "../part";

// The values that Parquet and Arrow hold and for which JavaScript has no exact type.

/** Turns a count of nanoseconds since 1970 into the value that the `timestamps` option asks for. */
export type TimestampReader = (nanoseconds: bigint) => Date | string;

const NS_PER_MS = 1_000_000n;

export function timestampReader({ file, options }: TableContent, sink: RowSink): TimestampReader {
  const warning = `${file.name}: a Date holds milliseconds, so finer timestamps were cut short. To keep them, set "timestamps" to "text".`;
  return (nanoseconds) => {
    // Before 1970, `%` alone would give a negative remainder.
    const restNs = ((nanoseconds % NS_PER_MS) + NS_PER_MS) % NS_PER_MS;
    const date = new Date(Number((nanoseconds - restNs) / NS_PER_MS));
    if (options.timestamps === "text") {
      const finerDigits = String(restNs).padStart(6, "0");
      return date.toISOString().replace("Z", `${finerDigits.replace(/(000)+$/, "")}Z`);
    }
    if (restNs > 0n) sink.warn("timestamps", warning);
    return date;
  };
}

/** A decimal of up to this many digits is read as a number. A longer decimal is read as text, so that none is rounded. */
export const MAX_EXACT_DIGITS = 15;

/** The text of `unscaled` divided by ten to the power of `scale`. */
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
