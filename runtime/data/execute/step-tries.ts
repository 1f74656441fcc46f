// The tries of one row or one batch, until each of its rows has succeeded or has failed for good.
import { MAX_TIMER_MS, sleep, systemClock } from "../../base/clock";
import { asksToWait, retryDelayMs } from "../../contracts/retries/policy";
import type { Rows } from "../formats/part";
import { spareCopy } from "./row-values";
import { UNKNOWN_ORIGIN } from "./rows";
import { type StepFault, type StepOutcome, type StepRules, subjectOf } from "./step-call";

export interface TryContext {
  readonly rules: StepRules;
  /** Makes one call, with a row or a batch. */
  readonly call: (input: unknown, isRetry: boolean) => Promise<StepOutcome>;
  readonly signal: AbortSignal;
  /** Told when a wait before a retry begins, and when it ends. */
  readonly onWait?: ((isWaiting: boolean) => void) | undefined;
  readonly warn: (key: string, text: string) => void;
}

/** Rows that have come out, or an input row that has failed for good. */
export type TryResult = Rows | FailedInput;

export interface FailedInput {
  readonly row: unknown;
  readonly origin: number;
  readonly error: unknown;
  /** With `"batch"`, the row begins a batch that has failed though none of its rows did alone. */
  readonly how?: StepFault["how"] | "batch";
}

/** The waits of a step without a `backoff`, which have no jitter. */
const DEFAULT_BACKOFF = { initialS: 0.1, maxS: 10 };

/** A copy from before the first call. Without retries it only shows a row that fails, so a shallow copy will do. */
export function spareRow({ retries }: StepRules, row: unknown): unknown {
  return spareCopy(row, retries === 0 ? 1 : undefined);
}

/** Goes on from the outcome of a row's first call. */
export async function finishRow(
  context: TryContext,
  spare: unknown,
  origin: number,
  first: StepOutcome,
): Promise<TryResult> {
  let outcome = first;
  for (let attempts = 1; "error" in outcome; attempts++) {
    context.signal.throwIfAborted();
    const delayMs = delayAfter(context.rules, attempts, outcome);
    if (delayMs === undefined) return { row: spare, origin, ...outcome };
    await waitToRetry(context, delayMs);
    outcome = await context.call(spareCopy(spare), true);
  }
  return { rows: outcome.rows as unknown[], origins: outcome.rows.map(() => origin) };
}

/**
 * Goes on from the outcome of a batch's first call. `spare` has the rows as they were before that. The results are in the
 * order of the input, and if the step stops at a row, that row's failure is the last.
 */
export function finishBatch(context: TryContext, spare: Rows, first: StepOutcome): TryResult[] | Promise<TryResult[]> {
  context.signal.throwIfAborted();
  if ("rows" in first && !hasErrors(first.rows)) return [traced(first.rows, spare.origins)];
  return new BatchTries(context, spare).run(first);
}

export function spareBatch({ rows, origins }: Rows): Rows {
  return { rows: spareCopy(rows) as unknown[], origins };
}

/**
 * The tries of a batch that has failed, as a whole or in part. A row that has succeeded is never given to the function again.
 *
 * A batch that throws is retried whole, and then halved until each row that fails is alone. The pieces in between are
 * retried only for an error that names a wait, since one bad row or an outage would otherwise cost all the waits at each level.
 * A function that returns an `Error` in a row's place has only those rows retried, together.
 */
class BatchTries {
  /** Each result, with the index of the first input row that it stems from. */
  #results: { readonly index: number; readonly result: TryResult }[] = [];
  /** The index of the row at which the step stops. Nothing from there on is tried again. */
  #stopIndex = Infinity;

  constructor(
    private readonly context: TryContext,
    private readonly spare: Rows,
  ) {}

  async run(first: StepOutcome): Promise<TryResult[]> {
    await this.#finish([...this.spare.rows.keys()], first, true);
    const wanted = this.#results.filter(({ index }) => index <= this.#stopIndex);
    return wanted.sort((a, b) => a.index - b.index).map(({ result }) => result);
  }

  /** Goes on from the first call with the rows at these indexes. */
  async #finish(indexes: readonly number[], first: StepOutcome, isWhole: boolean): Promise<void> {
    let pending = indexes;
    let outcome = first;
    for (let attempts = 1; ; attempts++) {
      let delayMs: number | undefined;
      if ("error" in outcome) {
        const mayRetry = isWhole || pending.length === 1 || asksToWait(outcome.error);
        delayMs = mayRetry ? delayAfter(this.context.rules, attempts, outcome) : undefined;
        if (delayMs === undefined) return this.#giveUp(pending, outcome, isWhole);
      } else {
        const retries = this.#takeRows(pending, outcome.rows, attempts);
        if (retries.length === 0) return;
        pending = retries.map(({ index }) => index);
        delayMs = retries.reduce((longest, retry) => Math.max(longest, retry.delayMs), 0);
      }
      await waitToRetry(this.context, delayMs);
      outcome = await this.#call(pending);
    }
  }

  async #call(indexes: readonly number[]): Promise<StepOutcome> {
    const { call, signal } = this.context;
    const outcome = await call(spareCopy(indexes.map((index) => this.spare.rows[index])), true);
    signal.throwIfAborted();
    return outcome;
  }

  /** Records what a call has returned, and gives the rows that are to be tried again. */
  #takeRows(
    indexes: readonly number[],
    rows: readonly unknown[],
    attempts: number,
  ): { index: number; delayMs: number }[] {
    if (rows.length !== indexes.length) {
      if (hasErrors(rows)) this.#warnOfStrayErrors();
      this.#succeed(indexes, rows);
      return [];
    }
    const retries: { index: number; delayMs: number }[] = [];
    for (const [place, index] of indexes.entries()) {
      if (index > this.#stopIndex) break;
      const row = rows[place];
      // An error that came in as a row may go out as one.
      if (!isError(row) || isError(this.spare.rows[index])) {
        this.#succeed([index], [row]);
        continue;
      }
      const delayMs = delayAfter(this.context.rules, attempts, { error: row });
      if (delayMs === undefined) this.#fail(index, { error: row });
      else retries.push({ index, delayMs });
    }
    return retries;
  }

  /** For rows whose call has failed, and will not be repeated as it was. */
  async #giveUp(indexes: readonly number[], fault: StepFault, isWhole: boolean): Promise<void> {
    // Halving for a service that is busy would blame no row, and only make it busier.
    if (indexes.length === 1 || asksToWait(fault.error)) {
      for (const index of indexes) if (index < this.#stopIndex) this.#fail(index, fault);
      return;
    }
    const middle = Math.ceil(indexes.length / 2);
    for (const half of [indexes.slice(0, middle), indexes.slice(middle)]) {
      if ((half[0] as number) < this.#stopIndex) await this.#finish(half, await this.#call(half), false);
    }
    const { skips, retries } = this.context.rules;
    if (!isWhole || this.#stopIndex < Infinity || skips || retries !== 0 || fault.how === "crash") return;
    // The batch failed, but none of its pieces did. A user who asked to stop at any error wants to hear of that too.
    this.#results = [];
    this.#fail(0, { error: fault.error, how: "batch" });
  }

  #succeed(indexes: readonly number[], rows: readonly unknown[]): void {
    const origins = indexes.map((index) => this.spare.origins[index] as number);
    this.#results.push({ index: indexes[0] as number, result: traced(rows, origins) });
  }

  #fail(index: number, fault: Pick<FailedInput, "error" | "how">): void {
    if (!this.context.rules.skips) this.#stopIndex = Math.min(this.#stopIndex, index);
    const result = { row: this.spare.rows[index], origin: this.spare.origins[index] as number, ...fault };
    this.#results.push({ index, result });
  }

  #warnOfStrayErrors(): void {
    if (hasErrors(this.spare.rows)) return;
    const subject = subjectOf(this.context.rules);
    const text = `${subject} returned an Error among its rows, which was passed on as a row. To fail a row, return one entry for each row of the batch.`;
    this.context.warn(`errors of ${subject}`, text);
  }
}

/** The rows of a batch can be traced to the source only if there is one for each input, or if there was one input. */
function traced(rows: readonly unknown[], inputOrigins: number[]): Rows {
  if (rows.length === inputOrigins.length) return { rows: rows as unknown[], origins: inputOrigins };
  const commonOrigin = inputOrigins.length === 1 ? (inputOrigins[0] as number) : UNKNOWN_ORIGIN;
  return { rows: rows as unknown[], origins: new Array<number>(rows.length).fill(commonOrigin) };
}

function delayAfter({ retries, backoff }: StepRules, attempts: number, { error, how }: StepFault): number | undefined {
  // A call counts as a crash only after it has ended several workers.
  if (how === "crash") return undefined;
  const options = { retries, backoff: backoff ?? DEFAULT_BACKOFF };
  return retryDelayMs(options, { attempts, thrown: error }, backoff ? Math.random() : 0);
}

async function waitToRetry({ signal, onWait }: TryContext, delayMs: number): Promise<void> {
  onWait?.(true);
  try {
    await sleep(systemClock, Math.min(delayMs, MAX_TIMER_MS), signal);
  } finally {
    onWait?.(false);
  }
}

function hasErrors(rows: readonly unknown[]): boolean {
  return rows.some(isError);
}

function isError(row: unknown): boolean {
  return row instanceof Error;
}
