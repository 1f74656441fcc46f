import { setMaxListeners } from "node:events";
import { ignore } from "../../base/deferred";
import { Semaphore } from "../../base/semaphore";
import type { StageInfo } from "../../contracts/data/status";
import type { PartContent, Rows } from "../formats/part";
import { PacedCalls } from "./paced-calls";
import { rowsContent, sliceRows } from "./rows";
import type { Lane } from "./scheduler";
import type { RunningStage, StageContext } from "./stage";
import type { Pace, StagePlan } from "./stage-planner";
import { StepOutput } from "./step-run";
import { finishBatch, finishRow, spareBatch, spareRow, type TryContext, type TryResult } from "./step-tries";
import { collectFailures, type PerformCall, type RowFailure, type Step, type TaskResult } from "./task";

export interface PacedStageContext extends Omit<StageContext, "perform"> {
  /** Makes a call wherever the stage is placed. */
  readonly performCall: PerformCall;
}

/** What the step has made of one block. */
type Applied = Pick<TaskResult, "failures" | "warnings" | "elapsedMs"> & { readonly block: Rows };

/**
 * Runs a stage that has a `rate`, an `inFlight` or a `timeoutS`, and so has one step.
 *
 * Any other stage hands whole blocks to its workers. This one keeps its blocks in the driver, and sends out each call by
 * itself. So one limiter sees the calls of all workers, a row that waits holds no worker, and a worker that has to be
 * ended takes no finished rows with it. Rows begin in the order of the source, across all blocks.
 */
export class PacedStage implements RunningStage {
  readonly #step: Step;
  readonly #lane: Lane;
  readonly #calls: PacedCalls;
  /** Held by the block whose rows are beginning. */
  readonly #entrance = new Semaphore(() => 1);
  /** Held by each row or batch from before its first call until after its last. */
  readonly #underWay = new Semaphore(() => this.capacity);
  #runningBlocks = 0;
  #queuedBlocks = 0;
  #retrying = 0;
  #rows = 0;
  #busyMs = 0;

  /** Stages must be made in the pipeline's order, which is how the scheduler knows the later ones. */
  constructor(
    readonly plan: StagePlan,
    private readonly pace: Pace,
    private readonly context: PacedStageContext,
  ) {
    const { scheduler, performCall } = context;
    const lane = scheduler.addLane(plan.concurrency, plan.needs, pace.inFlight);
    this.#step = plan.steps[0] as Step;
    this.#lane = lane;
    this.#calls = new PacedCalls(this.#step, pace, performCall, (call) => scheduler.run(lane, call));
  }

  /**
   * How many rows or batches may be under way. That is twice as many as can run, so that some can wait for a retry
   * while the workers go on, but a service that refuses every call is not sent the whole input.
   */
  get capacity(): number {
    const calls = this.context.scheduler.capacityOf(this.#lane) * this.pace.inFlight;
    // A closure may keep state, so by default it sees its rows in order.
    return this.plan.place === "caller" && calls === 1 ? 1 : 2 * calls;
  }

  get info(): StageInfo {
    return {
      name: this.plan.name,
      place: this.plan.place,
      running: this.#runningBlocks,
      queued: this.#queuedBlocks,
      rows: this.#rows,
      busyMs: Math.round(this.#busyMs),
      retrying: this.#retrying,
      waitingForRate: this.#calls.waitingForRate,
    };
  }

  async process(content: PartContent, signal: AbortSignal): Promise<TaskResult> {
    const { performHere, skipsBroken } = this.context;
    const reading = performHere({ content, steps: [], ending: "rows", skipsBroken }, signal);
    reading.catch(ignore);
    const applied = await this.#applyInTurn(reading, signal);
    const input = await reading;
    const output = await performHere(
      { content: rowsContent(applied.block), steps: [], ending: this.plan.output, skipsBroken },
      signal,
    );
    const elapsedMs = input.elapsedMs + applied.elapsedMs + output.elapsedMs;
    this.#rows += output.count;
    this.#busyMs += elapsedMs;
    return {
      ...output,
      elapsedMs,
      readMs: input.readMs,
      peakBytes: Math.max(input.peakBytes, output.peakBytes),
      warnings: [...input.warnings, ...applied.warnings],
      failures: [...input.failures, ...applied.failures, ...output.failures],
    };
  }

  async #applyInTurn(reading: Promise<Rows>, signal: AbortSignal): Promise<Applied> {
    this.#queuedBlocks++;
    await this.#entrance.acquire();
    this.#queuedBlocks--;
    this.#runningBlocks++;
    const startedMs = performance.now();
    const failures: RowFailure[] = [];
    const warnings = new Map<string, string>();
    const output = new StepOutput(this.#step.skips, collectFailures(this.#step, failures));
    // This ends the calls behind a row that stops the run. Each call that is under way listens to it.
    const ended = new AbortController();
    const abort = (): void => ended.abort(signal.reason);
    setMaxListeners(0, signal, ended.signal);
    signal.addEventListener("abort", abort);
    if (signal.aborted) abort();
    try {
      const context = this.#contextFor(ended.signal, warnings);
      const begun = await reading.then((input) => this.#begin(input, context)).finally(() => this.#entrance.release());
      for (const results of begun) {
        for (const result of await results) output.add(result);
        if (output.isStopped) break;
      }
    } finally {
      signal.removeEventListener("abort", abort);
      ended.abort();
      this.#runningBlocks--;
    }
    return { block: output.block, failures, warnings: [...warnings], elapsedMs: performance.now() - startedMs };
  }

  /** Begins each row or batch as soon as there is room for it, until one has stopped the run. */
  async #begin(input: Rows, context: TryContext): Promise<Promise<TryResult[]>[]> {
    const { batchSize, skips } = this.#step;
    const begun: Promise<TryResult[]>[] = [];
    const state = { isStopped: false };
    for (let start = 0; start < input.rows.length; start += batchSize) {
      await this.#underWay.acquire();
      if (state.isStopped) {
        this.#underWay.release();
        break;
      }
      const results = this.#tryAll(sliceRows(input, start, start + batchSize), context);
      begun.push(results);
      void results
        .then((all) => !skips && all.some((result) => "error" in result))
        .catch(() => true)
        .then((isStop) => {
          state.isStopped ||= isStop;
          this.#underWay.release();
        });
    }
    return begun;
  }

  async #tryAll(input: Rows, context: TryContext): Promise<TryResult[]> {
    if (this.#step.kind === "mapBatches") {
      return finishBatch(context, spareBatch(input), await context.call(input.rows, false));
    }
    const [row] = input.rows;
    const spare = spareRow(this.#step, row);
    return [await finishRow(context, spare, input.origins[0] as number, await context.call(row, false))];
  }

  #contextFor(signal: AbortSignal, warnings: Map<string, string>): TryContext {
    return {
      rules: this.#step,
      call: (input, isRetry) => this.#calls.call(input, isRetry, signal),
      signal,
      onWait: (isWaiting) => {
        this.#retrying += isWaiting ? 1 : -1;
      },
      warn: (key, text) => void warnings.set(key, text),
    };
  }
}
