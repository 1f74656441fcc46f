// One call of a step's function, and what its result means.
import { messageOf } from "../../base/thrown";
import type { UserMethod } from "../../contracts/actors/classes";
import { type SourceLocation, troupeError } from "../../contracts/errors/errors";
import type { BackoffOptions } from "../../contracts/options/types";
import type { Transform } from "../plan";
import { fromColumns, toColumns } from "./row-values";

/** How a step calls its function, and what it does when that throws. */
export interface StepRules {
  readonly kind: Transform["kind"];
  readonly name: string;
  /** Where the user's program added the step. */
  readonly location?: SourceLocation | undefined;
  readonly batchSize: number;
  readonly format: "rows" | "columns";
  /** Whether the step goes on without a row that has failed for good. Otherwise it stops at that row. */
  readonly skips: boolean;
  readonly retries: number;
  readonly backoff?: BackoffOptions | undefined;
}

/** What came of one call: the rows that it has made, or its failure. */
export type StepOutcome = { readonly rows: readonly unknown[] } | StepFault;

export interface StepFault {
  readonly error: unknown;
  /** Set if the function has not thrown, but has ended its process or run out of time. */
  readonly how?: "crash" | "timeout" | undefined;
}

/** Calls the function with a row or a batch. This rejects only for a fault of the function that is none of its input. */
export async function callStep(rules: StepRules, call: UserMethod, input: unknown): Promise<StepOutcome> {
  const { kind, format } = rules;
  let value: unknown;
  try {
    const takesColumns = kind === "mapBatches" && format === "columns";
    value = await completed(rules, call(takesColumns ? toColumns(input as unknown[]) : input));
  } catch (error) {
    return { error };
  }
  if (kind === "map") return { rows: [mappedRow(rules, value)] };
  if (kind === "filter") return { rows: value ? [input] : [] };
  return { rows: rowsOf(rules, value) };
}

/** Awaits a function's result and, if that is meant to be rows, reads them: a generator works and throws only then. */
export async function completed({ kind }: StepRules, result: unknown): Promise<unknown> {
  const value = await result;
  const givesRows = kind === "flatMap" || kind === "mapBatches";
  if (!givesRows || typeof value !== "object" || value === null || Array.isArray(value)) return value;
  if (Symbol.iterator in value) return [...(value as Iterable<unknown>)];
  if (!(Symbol.asyncIterator in value)) return value;
  const items: unknown[] = [];
  for await (const item of value as AsyncIterable<unknown>) items.push(item);
  return items;
}

/** The row that a `map` function has returned. */
export function mappedRow(rules: StepRules, value: unknown): unknown {
  if (value !== undefined) return value;
  throw misuse(rules, "returned nothing for a row. Return the new row; to drop one, use filter or flatMap");
}

/** The rows in what a `flatMap` or `mapBatches` function has returned. */
export function rowsOf(rules: StepRules, value: unknown): readonly unknown[] {
  if (Array.isArray(value)) {
    if (value.length > 0 && value.every((row) => row === undefined)) {
      throw misuse(rules, "returned an array of undefined. Return a row for each");
    }
    if (isThenable(value[0])) throw misuse(rules, "returned an array of promises. Await them with Promise.all");
    return value;
  }
  if (rules.kind === "flatMap" || typeof value !== "object" || value === null) {
    throw misuse(rules, `returned ${describeValue(value)}. Return an array of rows`);
  }
  // A Response, a Date or an Error would pass for a batch of no columns.
  if (Object.keys(value).length === 0 && Object.getPrototypeOf(value) !== Object.prototype) {
    throw misuse(rules, "returned neither rows nor columns. Return an array of rows");
  }
  try {
    return fromColumns(value as Record<string, unknown>);
  } catch (error) {
    throw misuse(rules, `returned neither rows nor columns. ${messageOf(error)}`);
  }
}

export function isThenable(value: unknown): boolean {
  return (
    typeof value === "object" && value !== null && typeof (value as Partial<PromiseLike<unknown>>).then === "function"
  );
}

/** As in `map(score)`. A function without a name has its kind for a name. */
export function subjectOf({ kind, name }: StepRules): string {
  return `${kind}(${name === kind ? "" : name})`;
}

export function timedOut({ name }: StepRules, timeoutS: number): StepFault {
  return { error: troupeError("CALL_TIMEOUT", `${name} did not finish within ${timeoutS} s.`), how: "timeout" };
}

/** The error for a fault of the function and not of a row. It ends the run, since skipping rows would only hide it. */
function misuse(rules: StepRules, problem: string): Error {
  const fullStop = problem.endsWith(".") ? "" : ".";
  return troupeError("INVALID_ARGUMENT", `${subjectOf(rules)} ${problem}${fullStop}`, { location: rules.location });
}

function describeValue(value: unknown): string {
  if (value === undefined) return "nothing";
  return value === null ? "null" : `one ${typeof value}`;
}
