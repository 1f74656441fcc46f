import type { StageInfo } from "../../contracts/data/status";
import { hasCode } from "../../contracts/errors/errors";
import type { PartContent, Rows } from "../formats/part";
import { keepsLosingWorker, MAX_ATTEMPTS, MAX_CRASHING_ROWS } from "./crashes";
import { noRows, rowsContent, sliceRows } from "./rows";
import type { Lane, Scheduler } from "./scheduler";
import type { StagePlan } from "./stage-planner";
import { hasFatalFailure, type PerformTask, type RowFailure, type Step, type Task, type TaskResult } from "./task";

export interface StageContext {
  readonly scheduler: Scheduler;
  /** Whether a record that cannot be read is skipped. Otherwise it stops the run. */
  readonly skipsBroken: boolean;
  /** Runs a task wherever the stage is placed. */
  readonly perform: PerformTask;
  /** Runs a task in the driver. */
  readonly performHere: PerformTask;
}

/** A stage, as its segment and its run see it. */
export type RunningStage = Pick<Stage, "plan" | "capacity" | "info" | "process">;

/**
 * Runs the blocks of one planned stage, when the scheduler lets it. A block that loses its worker is tried again. If
 * that keeps happening, the rows that end the worker are found, and fail like rows for which a step has thrown.
 */
export class Stage {
  readonly #lane: Lane;
  #rows = 0;
  #busyMs = 0;
  /** The tasks that wait before a retry. */
  readonly #retrying = new Set<Task>();
  /** The rows that have each ended a worker since a task last succeeded. */
  #crashingRows = 0;

  /** Stages must be made in the pipeline's order, which is how the scheduler knows the later ones. */
  constructor(
    readonly plan: StagePlan,
    private readonly context: StageContext,
  ) {
    this.#lane = context.scheduler.addLane(plan.concurrency, plan.needs);
  }

  /** How many blocks the stage could work on at once, under the present budget. */
  get capacity(): number {
    return this.context.scheduler.capacityOf(this.#lane);
  }

  get info(): StageInfo {
    return {
      name: this.plan.name,
      place: this.plan.place,
      running: this.#lane.running,
      queued: this.#lane.waiting.length,
      rows: this.#rows,
      busyMs: Math.round(this.#busyMs),
      retrying: this.#retrying.size,
    };
  }

  async process(content: PartContent, signal: AbortSignal): Promise<TaskResult> {
    const { scheduler, skipsBroken, performHere } = this.context;
    const task = { content, steps: this.plan.steps, ending: this.plan.output, skipsBroken };
    if (content.kind === "rows" && content.rows.length === 0) return performHere({ ...task, steps: [] }, signal);
    const result = await scheduler.run(this.#lane, () => this.#performDespiteCrashes(task, signal));
    this.#rows += result.count;
    this.#busyMs += result.elapsedMs;
    return result;
  }

  async #performDespiteCrashes(task: Task, signal: AbortSignal): Promise<TaskResult> {
    for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
      const result = await this.#attempt(task, signal);
      if (!(result instanceof Error)) return result;
      // With none of the user's code in the task, no row can be to blame.
      if (task.steps.length === 0 && attempt === MAX_ATTEMPTS) throw result;
    }
    // Nor is a row to blame if the worker ends with no rows at all: then loading the stage is what ends it.
    const withoutRows = await this.#performOrLoseWorker({ ...task, content: rowsContent(noRows()) }, signal);
    if (withoutRows instanceof Error) throw withoutRows;
    return this.#performInPieces(task, signal);
  }

  /** Reads and encodes the block in the driver, so that workers can apply the steps to any piece of it. */
  async #performInPieces(task: Task, signal: AbortSignal): Promise<TaskResult> {
    const { performHere } = this.context;
    const input = await performHere({ ...task, steps: [], ending: "rows" }, signal);
    const pieces = await this.#isolateCrashes(input, task, signal);
    const content = rowsContent({
      rows: pieces.flatMap(({ rows }) => rows),
      origins: pieces.flatMap(({ origins }) => origins),
    });
    const output = await performHere({ ...task, content, steps: [] }, signal);
    const all = [input, ...pieces, output];
    return {
      ...output,
      elapsedMs: all.reduce((sum, { elapsedMs }) => sum + elapsedMs, 0),
      warnings: input.warnings,
      failures: all.flatMap(({ failures }) => failures),
    };
  }

  /** Halves the rows until each row that ends a worker is alone. */
  async #isolateCrashes(input: Rows, task: Task, signal: AbortSignal): Promise<TaskResult[]> {
    const { length } = input.rows;
    if (length === 0) return [];
    const result = await this.#attempt({ ...task, content: rowsContent(input), ending: "rows" }, signal);
    if (!(result instanceof Error)) return [result];
    if (length === 1) {
      this.#crashingRows++;
      if (this.#crashingRows >= MAX_CRASHING_ROWS) throw result;
      return [crashOf(input, task.steps, result)];
    }
    const middle = Math.ceil(length / 2);
    const firstHalf = await this.#isolateCrashes(sliceRows(input, 0, middle), task, signal);
    if (firstHalf.some(hasFatalFailure)) return firstHalf;
    const secondHalf = await this.#isolateCrashes(sliceRows(input, middle), task, signal);
    return [...firstHalf, ...secondHalf];
  }

  async #attempt(task: Task, signal: AbortSignal): Promise<TaskResult | Error> {
    const result = await this.#performOrLoseWorker(task, signal);
    if (!(result instanceof Error)) this.#crashingRows = 0;
    return result;
  }

  /** If the worker is lost, gives the error with which the run would fail for that. Any other error is thrown. */
  async #performOrLoseWorker(task: Task, signal: AbortSignal): Promise<TaskResult | Error> {
    const onWait = (isWaiting: boolean): void => {
      if (isWaiting) this.#retrying.add(task);
      else this.#retrying.delete(task);
    };
    try {
      signal.throwIfAborted();
      return await this.context.perform(task, signal, onWait);
    } catch (error) {
      if (!hasCode(error, "WORKER_DIED")) throw error;
      return keepsLosingWorker(this.plan.name, error);
    } finally {
      onWait(false);
    }
  }
}

/** Nobody knows in which step the worker ended. So the first step is named, and the row is skipped only if all steps skip. */
function crashOf({ rows, origins }: Rows, steps: readonly Step[], error: Error): TaskResult {
  const failure: RowFailure = {
    step: (steps[0] as Step).id,
    origin: origins[0] as number,
    row: rows[0],
    error,
    isFatal: !steps.every(({ skips }) => skips),
    how: "crash",
  };
  return { ...noRows(), count: 0, failures: [failure], warnings: [], elapsedMs: 0, readMs: 0, peakBytes: 0 };
}
