/** Row numbers in a short form. Each run is two numbers in the list: its first row and its length. */
export type Runs = number[];

/** The most that a run takes once it is encoded. */
export const RUN_BYTES = 8;

/** Rows in no particular order, as runs or as one bit for each row from `first`. */
export type RowSet = Runs | { readonly first: number; readonly bits: Uint8Array };

/** Chooses the shorter form. So however scattered the rows are, they take at most a bit for each row of their range. */
export function packRuns(runs: Runs): RowSet {
  let first = Infinity;
  let end = 0;
  forEachRun(runs, (runFirst, runEnd) => {
    first = Math.min(first, runFirst);
    end = Math.max(end, runEnd);
  });
  const bitBytes = Math.ceil((end - first) / 8);
  if (runs.length <= 2 || (RUN_BYTES * runs.length) / 2 <= bitBytes) return runs;
  const bits = new Uint8Array(bitBytes);
  forEachRun(runs, (runFirst, runEnd) => {
    for (let bit = runFirst - first; bit < runEnd - first; bit++) {
      (bits[Math.floor(bit / 8)] as number) |= 1 << (bit % 8);
    }
  });
  return { first, bits };
}

export function unpackRuns(rows: RowSet): Runs {
  if (Array.isArray(rows)) return rows;
  const runs: Runs = [];
  rows.bits.forEach((byte, index) => {
    for (let bit = 0; bit < 8; bit++) {
      if (byte & (1 << bit)) addRun(runs, rows.first + 8 * index + bit, 1);
    }
  });
  return runs;
}

/** Keeps the order: 3, 4, 5, 9 becomes 3, 3, 9, 1. */
export function runsOf(numbers: readonly number[]): Runs {
  const runs: Runs = [];
  for (const number of numbers) addRun(runs, number, 1);
  return runs;
}

/** Lengthens the last run if the new one follows it directly. */
export function addRun(runs: Runs, first: number, length: number): void {
  const last = runs.length - 1;
  if (length === 0) return;
  if (last > 0 && (runs[last - 1] as number) + (runs[last] as number) === first) (runs[last] as number) += length;
  else runs.push(first, length);
}

/** Calls `visit` with the first row of each run, and the row after its last. */
export function forEachRun(runs: Runs, visit: (first: number, end: number) => void): void {
  for (let index = 0; index < runs.length; index += 2) {
    const first = runs[index] as number;
    visit(first, first + (runs[index + 1] as number));
  }
}

/** The position of the first range that ends after `row`, by binary search. The ranges are in order. */
export function firstEndingAfter(ranges: readonly { readonly endRow: number }[], row: number): number {
  let low = 0;
  let high = ranges.length;
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if ((ranges[middle]?.endRow ?? 0) > row) high = middle;
    else low = middle + 1;
  }
  return low;
}
