/** Row numbers in a short form. Each run is two numbers in the list: its first row and its length. */
export type Runs = number[];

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
