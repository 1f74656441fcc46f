import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../base/thrown";
import type { UserMethod } from "../../contracts/actors/classes";
import { type SourceLocation, troupeError } from "../../contracts/errors/errors";
import type { Rows } from "../formats/part";
import type { Transform } from "../plan";
import { fromColumns, spareCopy, toColumns } from "./row-values";
import { noRows, sliceRows, UNKNOWN_ORIGIN } from "./rows";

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
}

/** Hears of a row that has failed for good. With `isBatch`, the row begins a batch that failed only as a whole. */
export type OnFailure = (row: unknown, origin: number, error: unknown, isBatch: boolean) => void;

const FIRST_RETRY_WAIT_MS = 100;
const MAX_RETRY_WAIT_MS = 10_000;

type StepCallResult = { readonly value: unknown } | { readonly error: unknown };

/** Applies one step to one block. If it stops at a row, `output` holds what came of the rows before that. */
export class StepRun {
  readonly output = noRows();
  #isStopped = false;

  constructor(
    private readonly rules: StepRules,
    private readonly call: UserMethod,
    private readonly onFailure: OnFailure,
    private readonly signal: AbortSignal,
  ) {}

  async apply(input: Rows): Promise<void> {
    const { kind, batchSize } = this.rules;
    if (kind !== "mapBatches") return this.#applyToRows(input);
    for (let start = 0; start < input.rows.length && !this.#isStopped; start += batchSize) {
      await this.#applyToBatch(sliceRows(input, start, start + batchSize), true);
    }
  }

  async #applyToRows({ rows, origins }: Rows): Promise<void> {
    const { call, signal } = this;
    const { kind, retries } = this.rules;
    for (let index = 0; index < rows.length && !this.#isStopped; index++) {
      const origin = origins[index] as number;
      let row = rows[index];
      // Without retries the copy serves only to show the row if it fails, and for that a shallow copy will do.
      const spare = spareCopy(row, retries > 0 ? undefined : 1);
      let value: unknown;
      try {
        value = call(row);
        // Most functions return at once, and a turn of the event loop for each row would cost more than they do.
        if (kind === "flatMap" || isThenable(value)) {
          value = await this.#completed(value);
          signal.throwIfAborted();
        }
      } catch (error) {
        const attempt = await this.#retry(error, () => {
          row = spareCopy(spare);
          return call(row);
        });
        if ("error" in attempt) {
          this.#fail(spare, origin, attempt.error);
          continue;
        }
        value = attempt.value;
      }

      if (kind === "map") {
        if (value === undefined) {
          throw this.#misuse("returned nothing for a row. Return the new row; to drop one, use filter or flatMap");
        }
        this.#emit(value, origin);
      } else if (kind === "filter") {
        if (value) this.#emit(row, origin);
      } else {
        for (const each of this.#rowsOf(value)) this.#emit(each, origin);
      }
    }
  }

  /** A batch that fails is halved until each row that fails is alone. Only whole batches and single rows are retried. */
  async #applyToBatch({ rows, origins }: Rows, isWhole: boolean): Promise<void> {
    const { format, skips, retries } = this.rules;
    const call = (batch: unknown[]): unknown => this.call(format === "columns" ? toColumns(batch) : batch);
    const spare = spareCopy(rows) as unknown[];
    let attempt = await this.#attempt(() => call(rows));
    if ("error" in attempt && (isWhole || spare.length === 1)) {
      attempt = await this.#retry(attempt.error, () => call(spareCopy(spare) as unknown[]));
    }
    if ("value" in attempt) return this.#emitBatch(this.#rowsOf(attempt.value), origins);
    if (spare.length === 1) return this.#fail(spare[0], origins[0] as number, attempt.error);

    const rowsBefore = this.output.rows.length;
    const firstRow = spareCopy(spare[0]);
    const middle = Math.ceil(spare.length / 2);
    for (const start of [0, middle]) {
      if (this.#isStopped) break;
      await this.#applyToBatch(sliceRows({ rows: spare, origins }, start, start + middle), false);
    }
    if (!isWhole || this.#isStopped || skips || retries > 0) return;
    // The batch failed, but none of its pieces did. A user who asked to stop at any error wants to hear of that too.
    this.output.rows.length = rowsBefore;
    this.output.origins.length = rowsBefore;
    this.#fail(firstRow, origins[0] as number, attempt.error, true);
  }

  async #retry(error: unknown, call: () => unknown): Promise<StepCallResult> {
    const { signal } = this;
    let attempt: StepCallResult = { error };
    for (let tries = 0; tries < this.rules.retries && "error" in attempt; tries++) {
      await sleep(Math.min(MAX_RETRY_WAIT_MS, FIRST_RETRY_WAIT_MS * 2 ** tries), undefined, { signal });
      attempt = await this.#attempt(call);
    }
    signal.throwIfAborted();
    return attempt;
  }

  async #attempt(call: () => unknown): Promise<StepCallResult> {
    this.signal.throwIfAborted();
    try {
      return { value: await this.#completed(call()) };
    } catch (error) {
      return { error };
    }
  }

  /** Awaits a function's result and, if that is meant to be rows, reads them: a generator works and throws only then. */
  async #completed(result: unknown): Promise<unknown> {
    const value = await result;
    const givesRows = this.rules.kind === "flatMap" || this.rules.kind === "mapBatches";
    if (!givesRows || typeof value !== "object" || value === null || Array.isArray(value)) return value;
    if (Symbol.iterator in value) return [...(value as Iterable<unknown>)];
    if (!(Symbol.asyncIterator in value)) return value;
    const items: unknown[] = [];
    for await (const item of value as AsyncIterable<unknown>) items.push(item);
    return items;
  }

  /** The rows in what a `flatMap` or `mapBatches` function has returned. */
  #rowsOf(value: unknown): readonly unknown[] {
    if (Array.isArray(value)) {
      if (value.length > 0 && value.every((row) => row === undefined)) {
        throw this.#misuse("returned an array of undefined. Return a row for each");
      }
      if (isThenable(value[0])) throw this.#misuse("returned an array of promises. Await them with Promise.all");
      return value;
    }
    if (this.rules.kind === "flatMap" || typeof value !== "object" || value === null) {
      throw this.#misuse(`returned ${describeValue(value)}. Return an array of rows`);
    }
    // A Response, a Date or an Error would pass for a batch of no columns.
    if (Object.keys(value).length === 0 && Object.getPrototypeOf(value) !== Object.prototype) {
      throw this.#misuse("returned neither rows nor columns. Return an array of rows");
    }
    try {
      return fromColumns(value as Record<string, unknown>);
    } catch (error) {
      throw this.#misuse(`returned neither rows nor columns. ${messageOf(error)}`);
    }
  }

  #emit(row: unknown, origin: number): void {
    this.output.rows.push(row);
    this.output.origins.push(origin);
  }

  /** The rows of a batch can be traced to the source only if there is one for each input, or if there was one input. */
  #emitBatch(rows: readonly unknown[], inputOrigins: readonly number[]): void {
    const isOneForOne = rows.length === inputOrigins.length;
    const commonOrigin = inputOrigins.length === 1 ? inputOrigins[0] : undefined;
    for (let index = 0; index < rows.length; index++) {
      this.#emit(rows[index], (isOneForOne ? inputOrigins[index] : commonOrigin) ?? UNKNOWN_ORIGIN);
    }
  }

  #fail(row: unknown, origin: number, error: unknown, isBatch = false): void {
    this.#isStopped = !this.rules.skips;
    this.onFailure(row, origin, error, isBatch);
  }

  /** The error for a fault of the function and not of a row. It ends the run, since skipping rows would only hide it. */
  #misuse(problem: string): Error {
    const { kind, name, location } = this.rules;
    // A function without a name has its kind for a name.
    const subject = `${kind}(${name === kind ? "" : name})`;
    const fullStop = problem.endsWith(".") ? "" : ".";
    return troupeError("INVALID_ARGUMENT", `${subject} ${problem}${fullStop}`, { location });
  }
}

function describeValue(value: unknown): string {
  if (value === undefined) return "nothing";
  return value === null ? "null" : `one ${typeof value}`;
}

function isThenable(value: unknown): boolean {
  return (
    typeof value === "object" && value !== null && typeof (value as Partial<PromiseLike<unknown>>).then === "function"
  );
}
