import type { Cell } from "../contracts/dashboard/messages";

const COLLATOR = new Intl.Collator(undefined, { numeric: true });

/** Sorts a table by one column. `sign` is -1 for descending. Empty cells come last in either direction. */
export function sortedBy<Line>(lines: readonly Line[], cellOf: (line: Line) => Cell, sign: number): Line[] {
  return lines.toSorted((first, second) => {
    const a = cellOf(first);
    const b = cellOf(second);
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    if (typeof a === "number" && typeof b === "number") return sign * (a - b);
    return sign * COLLATOR.compare(String(a), String(b));
  });
}
