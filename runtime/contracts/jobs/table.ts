import type { JobState } from "./status";

/** One job in the table of a sweep: the fields of its arguments, its result and its last metrics, by their columns' names. */
export interface JobTableRow {
  readonly id: string;
  readonly state: JobState;
  readonly [column: string]: unknown;
}

/** @internal */
export type FieldSource = "args" | "result" | "metrics";

/** @internal Where a value lies in a job. */
export interface FieldPlace {
  readonly source: FieldSource;
  /** For an argument, the name of its parameter; otherwise empty. */
  readonly parameter: string;
  /** The keys that lead to the value. There are none if the value is the whole argument or result. */
  readonly path: readonly string[];
}

/** @internal What the table knows of one job. Its columns have no names yet, since those depend on all the jobs. */
export interface Case<Value = unknown> {
  readonly id: string;
  readonly state: JobState;
  /** Why the job failed, or why its files cannot be read; otherwise empty. */
  readonly error: string;
  /** The values, with secrets masked, each under the `fieldKey` of its place. */
  readonly fields: Readonly<Record<string, Value>>;
}

/** @internal A field's key depends on no other field, so it stays the same while results arrive and columns are renamed. */
export function fieldKey({ source, parameter, path }: FieldPlace): string {
  return JSON.stringify([source, parameter, ...path]);
}

/** @internal */
export function placeOf(key: string): FieldPlace {
  const [source, parameter, ...path] = JSON.parse(key) as [FieldSource, string, ...string[]];
  return { source, parameter, path };
}
