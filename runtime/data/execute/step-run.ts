import type { UserMethod } from "../../contracts/actors/classes";
import type { Rows } from "../formats/part";
import { noRows, sliceRows } from "./rows";
import { callStep, completed, isThenable, mappedRow, rowsOf } from "./step-call";
import {
  type FailedInput,
  finishBatch,
  finishRow,
  spareBatch,
  spareRow,
  type TryContext,
  type TryResult,
} from "./step-tries";

/** Hears of a row that has failed for good. */
export type OnFailure = (failed: FailedInput) => void;

/** Gathers what one step makes of one block. If the step stops at a row, this holds what came of the rows before that. */
export class StepOutput {
  readonly block = noRows();
  isStopped = false;

  constructor(
    private readonly skips: boolean,
    private readonly onFailure: OnFailure,
  ) {}

  emit(row: unknown, origin: number): void {
    this.block.rows.push(row);
    this.block.origins.push(origin);
  }

  add(result: TryResult): void {
    if ("error" in result) {
      this.isStopped = !this.skips;
      return this.onFailure(result);
    }
    const { rows, origins } = result;
    for (let index = 0; index < rows.length; index++) this.emit(rows[index], origins[index] as number);
  }
}

/** Applies one step to one block in this process, one call after another. */
export class StepRun {
  readonly output: StepOutput;
  readonly #context: TryContext;

  constructor(
    private readonly call: UserMethod,
    onFailure: OnFailure,
    context: Omit<TryContext, "call">,
  ) {
    this.output = new StepOutput(context.rules.skips, onFailure);
    this.#context = { ...context, call: (input) => callStep(context.rules, call, input) };
  }

  async apply(input: Rows): Promise<void> {
    const context = this.#context;
    const { kind, batchSize } = context.rules;
    if (kind !== "mapBatches") return this.#applyToRows(input);
    for (let start = 0; start < input.rows.length && !this.output.isStopped; start += batchSize) {
      const batch = sliceRows(input, start, start + batchSize);
      const spare = spareBatch(batch);
      context.signal.throwIfAborted();
      const results = finishBatch(context, spare, await context.call(batch.rows, false));
      for (const result of Array.isArray(results) ? results : await results) this.output.add(result);
    }
  }

  /** This makes each row's first call itself, since `callStep` would cost more than most functions do. */
  async #applyToRows({ rows, origins }: Rows): Promise<void> {
    const { call, output } = this;
    const { rules, signal } = this.#context;
    const { kind } = rules;
    for (let index = 0; index < rows.length && !output.isStopped; index++) {
      const origin = origins[index] as number;
      const row = rows[index];
      const spare = spareRow(rules, row);
      let value: unknown;
      try {
        value = call(row);
        // Most functions return at once, and need no turn of the event loop.
        if (kind === "flatMap" || isThenable(value)) {
          value = await completed(rules, value);
          signal.throwIfAborted();
        }
      } catch (error) {
        output.add(await finishRow(this.#context, spare, origin, { error }));
        continue;
      }

      if (kind === "map") {
        output.emit(mappedRow(rules, value), origin);
      } else if (kind === "filter") {
        if (value) output.emit(row, origin);
      } else {
        for (const each of rowsOf(rules, value)) output.emit(each, origin);
      }
    }
  }
}
