import type { PartContent, Rows } from "../formats/part";

/** The origin of a row that cannot be traced to a row of the source. */
export const UNKNOWN_ORIGIN = -1;

export function noRows(): Rows {
  return { rows: [], origins: [] };
}

export function sliceRows({ rows, origins }: Rows, start: number, end?: number): Rows {
  return { rows: rows.slice(start, end), origins: origins.slice(start, end) };
}

/** Rows as the input of a task. Any other property of the argument is left behind, since a task may be sent away. */
export function rowsContent({ rows, origins }: Rows): PartContent {
  return { kind: "rows", rows, origins };
}
