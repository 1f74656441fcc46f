import { messageOf } from "../../base/thrown";
import type { StageInfo } from "../../contracts/data/status";
import { hasCode, troupeError } from "../../contracts/errors/errors";
import type { Content, Rows } from "../formats/part";
import type { Lane, Scheduler } from "./scheduler";
import { slice } from "./step-run";
import type { Step, Task, TaskOutput, TaskResult } from "./task";

/** Runs a task somewhere. */
export type Perform = (task: Task, signal: AbortSignal) => Promise<TaskResult>;

export interface StageSpec {
  readonly name: string;
  readonly place: StageInfo["place"];
  readonly steps: readonly Step[];
  readonly ending: TaskOutput;
  readonly skipsBroken: boolean;
  readonly lane: Lane;
  readonly perform: Perform;
  readonly performHere: Perform;
}

/** A block that has lost this many workers is taken to be what ends them. */
const MAX_ATTEMPTS = 3;
/** If this many rows on end each end a worker, the rows are not the cause. */
const MAX_CRASHING_ROWS = 5;

/** Steps that run together, with the reading before them or the writing after them. */
export class Stage {
  #rows = 0;
  #busyMs = 0;
  #crashingRows = 0;

  constructor(
    readonly spec: StageSpec,
    private readonly scheduler: Scheduler,
  ) {}

  get info(): StageInfo {
    const { name, place, lane } = this.spec;
    return {
      name,
      place,
      running: lane.running,
      queued: lane.waiting.length,
      rows: this.#rows,
      busyMs: Math.round(this.#busyMs),
    };
  }

  async process(content: Content, signal: AbortSignal): Promise<TaskResult> {
    const { steps, ending, skipsBroken, lane, performHere } = this.spec;
    const task = { content, steps, ending, skipsBroken };
    if (content.kind === "rows" && content.rows.length === 0) return performHere({ ...task, steps: [] }, signal);
    const outcome = await this.scheduler.run(lane, () => this.#survive(task, signal));
    this.#rows += outcome.count;
    this.#busyMs += outcome.elapsedMs;
    return outcome;
  }

  async #survive(task: Task, signal: AbortSignal): Promise<TaskResult> {
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      const outcome = await this.#attempt(task, signal);
      if (!(outcome instanceof Error)) return outcome;
      if (task.steps.length === 0 && attempt === MAX_ATTEMPTS - 1) throw outcome;
    }
    // A worker that ends with no rows at all does so as it loads the stage.
    const idle = await this.#attempt({ ...task, content: { kind: "rows", rows: [], origins: [] } }, signal, false);
    if (idle instanceof Error) throw idle;
    const { performHere } = this.spec;
    const input = await performHere({ ...task, steps: [], ending: "rows" }, signal);
    const outcomes = await this.#isolate(input, task, signal);
    const content = {
      kind: "rows",
      rows: outcomes.flatMap(({ rows }) => rows),
      origins: outcomes.flatMap(({ origins }) => origins),
    } as const;
    const output = await performHere({ ...task, content, steps: [] }, signal);
    const all = [input, ...outcomes, output];
    const elapsedMs = all.reduce((sum, each) => sum + each.elapsedMs, 0);
    return { ...output, elapsedMs, warnings: input.warnings, failures: all.flatMap(({ failures }) => failures) };
  }

  /** Halves the rows until those that end a worker are alone. */
  async #isolate({ rows, origins }: Rows, task: Task, signal: AbortSignal): Promise<TaskResult[]> {
    if (rows.length === 0) return [];
    const outcome = await this.#attempt({ ...task, content: { kind: "rows", rows, origins }, ending: "rows" }, signal);
    if (!(outcome instanceof Error)) return [outcome];
    if (rows.length > 1) {
      const middle = Math.ceil(rows.length / 2);
      const first = await this.#isolate(slice({ rows, origins }, 0, middle), task, signal);
      if (first.some(({ failures }) => failures.some(({ isFatal }) => isFatal))) return first;
      return [...first, ...(await this.#isolate(slice({ rows, origins }, middle), task, signal))];
    }
    if (++this.#crashingRows >= MAX_CRASHING_ROWS) throw outcome;
    const { id, skips } = task.steps[0] as Step;
    const isFatal = !(skips && task.steps.every((step) => step.skips));
    const failure = {
      step: id,
      origin: origins[0] as number,
      row: rows[0],
      error: outcome,
      isFatal,
      how: "crash",
    } as const;
    return [
      { rows: [], origins: [], count: 0, failures: [failure], warnings: [], elapsedMs: 0, readMs: 0, peakBytes: 0 },
    ];
  }

  /** Gives the error if the worker was lost. */
  async #attempt(task: Task, signal: AbortSignal, hasRows = true): Promise<TaskResult | Error> {
    try {
      signal.throwIfAborted();
      const outcome = await this.spec.perform(task, signal);
      if (hasRows) this.#crashingRows = 0;
      return outcome;
    } catch (error) {
      if (!hasCode(error, "WORKER_DIED")) throw error;
      return troupeError(
        "WORKER_DIED",
        `The stage ${this.spec.name} keeps losing its worker: ${messageOf(error).replace(/^.*?may not have run: /s, "")}`,
      );
    }
  }
}
