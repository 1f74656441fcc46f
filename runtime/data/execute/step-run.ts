import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../base/thrown";
import type { UserMethod } from "../../contracts/actors/classes";
import { troupeError } from "../../contracts/errors/errors";
import type { Rows } from "../formats/part";
import type { Transform } from "../plan";
import { fromColumns, spareCopy, toColumns } from "./row-values";

export interface StepRules {
  readonly kind: Transform["kind"];
  readonly name: string;
  readonly batchSize: number;
  readonly format: "rows" | "columns";
  readonly skips: boolean;
  readonly retries: number;
}

/** Hears of a row that has failed for good. `isBatch` says that its batch failed, and none of that batch's rows alone. */
export type OnFailure = (row: unknown, origin: number, error: unknown, isBatch?: boolean) => void;

/** The origin of a row that cannot be traced to one of the source. */
export const UNKNOWN_ORIGIN = -1;

const FIRST_WAIT_MS = 100;
const MAX_WAIT_MS = 10_000;

type Attempt = { readonly value: unknown } | { readonly error: unknown };

/** Applies one step to one block. If it stops at a row, `output` holds what came of the rows before that. */
export class StepRun {
  readonly output: Rows = { rows: [], origins: [] };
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
      await this.#applyToBatch(slice(input, start, start + batchSize), true);
    }
  }

  async #applyToRows({ rows, origins }: Rows): Promise<void> {
    const { call, output, signal } = this;
    const { kind, retries } = this.rules;
    for (let index = 0; index < rows.length && !this.#isStopped; index++) {
      const origin = origins[index] as number;
      let row = rows[index];
      // With no retry, the copy is only to show the row if it fails, and its own properties will do.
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
        const attempt = await this.#retry(error, () => call((row = spareCopy(spare))));
        if ("error" in attempt) {
          this.#fail(spare, origin, attempt.error);
          continue;
        }
        ({ value } = attempt);
      }
      if (kind === "flatMap") this.#emit(this.#listOf(value), () => origin);
      else if (value === undefined && kind === "map") {
        throw this.#misuse("returned nothing for a row. Return the new row; to drop one, use filter or flatMap");
      } else if (kind === "map" || value) {
        output.rows.push(kind === "map" ? value : row);
        output.origins.push(origin);
      }
    }
  }

  /** A batch that fails is halved until the rows that fail are alone. */
  async #applyToBatch({ rows, origins }: Rows, isWhole: boolean): Promise<void> {
    const { format, skips, retries } = this.rules;
    const call = (batch: unknown[]): unknown => this.call(format === "columns" ? toColumns(batch) : batch);
    const spare = spareCopy(rows) as unknown[];
    let attempt = await this.#attempt(() => call(rows));
    if ("error" in attempt && (isWhole || spare.length === 1)) {
      attempt = await this.#retry(attempt.error, () => call(spareCopy(spare) as unknown[]));
    }
    if ("value" in attempt) {
      const results = this.#listOf(attempt.value);
      const isOneForOne = results.length === spare.length;
      return this.#emit(
        results,
        (index) => (isOneForOne || spare.length === 1 ? origins[isOneForOne ? index : 0] : undefined) ?? UNKNOWN_ORIGIN,
      );
    }
    if (spare.length === 1) return this.#fail(spare[0], origins[0] as number, attempt.error);

    const before = this.output.rows.length;
    const first = spareCopy(spare[0]);
    const middle = Math.ceil(spare.length / 2);
    for (const start of [0, middle]) {
      if (!this.#isStopped) await this.#applyToBatch(slice({ rows: spare, origins }, start, start + middle), false);
    }
    if (!isWhole || this.#isStopped || skips || retries > 0) return;
    // Whoever asks to stop at an error wants to hear of one that has gone away, too.
    this.output.rows.length = this.output.origins.length = before;
    this.#fail(first, origins[0] as number, attempt.error, true);
  }

  async #retry(error: unknown, call: () => unknown): Promise<Attempt> {
    const { signal } = this;
    let attempt: Attempt = { error };
    for (let tries = 0; tries < this.rules.retries && "error" in attempt; tries++) {
      await sleep(Math.min(MAX_WAIT_MS, FIRST_WAIT_MS * 2 ** tries), undefined, { signal });
      attempt = await this.#attempt(call);
    }
    signal.throwIfAborted();
    return attempt;
  }

  async #attempt(call: () => unknown): Promise<Attempt> {
    this.signal.throwIfAborted();
    try {
      return { value: await this.#completed(call()) };
    } catch (error) {
      return { error };
    }
  }

  /** A generator does its work, and throws, only as it is read. */
  async #completed(result: unknown): Promise<unknown> {
    const value = await result;
    if (
      !["flatMap", "mapBatches"].includes(this.rules.kind) ||
      typeof value !== "object" ||
      value === null ||
      Array.isArray(value)
    ) {
      return value;
    }
    if (Symbol.iterator in value) return [...(value as Iterable<unknown>)];
    if (!(Symbol.asyncIterator in value)) return value;
    const items: unknown[] = [];
    for await (const item of value as AsyncIterable<unknown>) items.push(item);
    return items;
  }

  #listOf(value: unknown): readonly unknown[] {
    if (Array.isArray(value)) {
      if (value.length > 0 && value.every((row) => row === undefined)) {
        throw this.#misuse("returned an array of undefined. Return a row for each");
      }
      if (!isThenable(value[0])) return value;
      throw this.#misuse("returned an array of promises. Await them with Promise.all");
    }
    if (this.rules.kind === "flatMap" || typeof value !== "object" || value === null) {
      throw this.#misuse(
        `returned ${value === undefined ? "nothing" : value === null ? "null" : `one ${typeof value}`}. Return an array of rows`,
      );
    }
    // A Response, a Date or an Error would pass for a batch of no columns.
    if (Object.keys(value).length === 0 && Object.getPrototypeOf(value) !== Object.prototype) {
      throw this.#misuse("returned neither rows nor columns. Return an array of rows");
    }
    try {
      return fromColumns(value as Record<string, unknown>);
    } catch (error) {
      throw this.#misuse(`returned neither rows nor columns. ${messageOf(error).replace(/\.$/, "")}`);
    }
  }

  #emit(rows: readonly unknown[], originAt: (index: number) => number): void {
    for (let index = 0; index < rows.length; index++) {
      this.output.rows.push(rows[index]);
      this.output.origins.push(originAt(index));
    }
  }

  #fail(...failure: Parameters<OnFailure>): void {
    this.#isStopped = !this.rules.skips;
    this.onFailure(...failure);
  }

  /** A fault of the function and not of a row, so skipping rows would only hide it. */
  #misuse(problem: string): Error {
    const { kind, name } = this.rules;
    return troupeError("INVALID_ARGUMENT", `${kind}(${name === kind ? "" : name}) ${problem}.`);
  }
}

export function slice({ rows, origins }: Rows, start: number, end?: number): Rows {
  return { rows: rows.slice(start, end), origins: origins.slice(start, end) };
}

function isThenable(value: unknown): boolean {
  return (
    typeof value === "object" && value !== null && typeof (value as Partial<PromiseLike<unknown>>).then === "function"
  );
}
