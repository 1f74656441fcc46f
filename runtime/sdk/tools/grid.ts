import { parseJsonInput } from "../../base/json-input";
import { formatNumber } from "../../base/words";
import { MAX_ARRAY_SIZE } from "../../contracts/limits";

/** The values that each name takes in a sweep. */
export type Grid = readonly (readonly [name: string, values: readonly unknown[]])[];

export const GRID_EXAMPLE = '{"rate": [0.1, 0.01], "depth": [2, 4]}';

/**
 * Reads a grid that a person typed as a JSON object, or says in a sentence what is wrong with it. A value that is no
 * list is the same in every case.
 */
export function parseGrid(text: string): Grid | string {
  const advice = `Write a JSON object with a list of values for each name, such as ${GRID_EXAMPLE}.`;
  const parsed = parseJsonInput(text);
  if (parsed.problem) {
    const { line, column, text: fault } = parsed.problem;
    return `This is not valid JSON at ${line > 1 ? `line ${line}, ` : ""}column ${column}: ${fault}. ${advice}`;
  }
  const { value } = parsed;
  if (typeof value !== "object" || value === null || Array.isArray(value)) return `This is no object. ${advice}`;
  const grid: Grid = Object.entries(value).map(([name, given]) => [name, Array.isArray(given) ? given : [given]]);
  if (grid.length === 0) return `The grid is empty. ${advice}`;
  const empty = grid.find(([, values]) => values.length === 0);
  if (empty) return `${JSON.stringify(empty[0])} has no values, so there is no case. Give it one, or leave it out.`;
  const size = grid.reduce((product, [, values]) => product * values.length, 1);
  if (size <= MAX_ARRAY_SIZE) return grid;
  const factors = grid.map(([, values]) => formatNumber(values.length)).join(" × ");
  return `The grid has ${factors} cases, and an array can have ${formatNumber(MAX_ARRAY_SIZE)} jobs. Give it fewer values.`;
}

/** One object for each combination of values. The last name varies fastest, as in nested loops. */
export function casesOf(grid: Grid): Record<string, unknown>[] {
  let cases: Record<string, unknown>[] = [{}];
  for (const [name, values] of grid) {
    cases = cases.flatMap((partial) => values.map((value) => ({ ...partial, [name]: value })));
  }
  return cases;
}
