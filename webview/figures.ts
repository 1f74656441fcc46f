const COMPACT = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const PRECISE = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 6 });

/** "0.25", "12.3", "21.1K". */
export function compact(value: number | null | undefined): string {
  return value === null || value === undefined ? "–" : COMPACT.format(value);
}

/** For a user's own numbers, which may be of any size. */
export function precise(value: number): string {
  if (Number.isSafeInteger(value)) return String(value);
  return Math.abs(value) < 1e-4 || Math.abs(value) >= 1e9 ? value.toExponential(3) : PRECISE.format(value);
}

export function clockTime(atMs: number): string {
  return new Date(atMs).toLocaleTimeString(undefined, { hour12: false });
}
