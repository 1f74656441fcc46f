import { troupeError } from "../../contracts/errors/errors";
import { MAX_ARRAY_SIZE } from "../../contracts/limits";
import type { JobOptions } from "../../contracts/options/types";
import type { AnyFunction, Received } from "../handle-types";
import type { Target } from "../targets";
import { Job, type Tracker } from "./job";

/** @internal */
export interface JobCall {
  readonly target: unknown;
  readonly args: readonly unknown[];
}

/** @internal Where an executor's jobs run. */
export interface JobBackend<Prepared = unknown> {
  /** Takes note of all that the jobs are to see as it is now. */
  prepare(calls: readonly JobCall[]): Prepared[];
  /** Submits all of them or none. */
  send(prepared: readonly Prepared[], options: JobOptions, isArray: boolean): Promise<Tracker[]>;
}

/** A function, or a class whose `run` method is the job. */
type Runnable = AnyFunction | (new () => { run: AnyFunction });
type FunctionOf<R> = R extends new () => { run: infer F extends AnyFunction } ? F : R extends AnyFunction ? R : never;
type JobOf<R, Copies> = Job<
  Copies extends true ? Received<Awaited<ReturnType<FunctionOf<R>>>> : Awaited<ReturnType<FunctionOf<R>>>
>;
type Lists<Args> = { [Index in keyof Args]: Iterable<Args[Index]> };

/** Submits jobs. `Copies` says whether results arrive as copies, which those of the debug executor do not. */
export class Executor<Copies extends boolean = true> {
  #options: JobOptions;
  #held: { readonly job: Job; readonly prepared: unknown }[] | undefined;

  /** @internal */
  constructor(
    private readonly backend: JobBackend,
    options: JobOptions,
  ) {
    this.#options = { ...options };
  }

  /** Lays these options over those that it has, for the jobs that are submitted from now on. */
  updateParameters(options: JobOptions): void {
    if (this.#held) {
      throw troupeError(
        "INVALID_ARGUMENT",
        "The jobs of a batch share their options. Call updateParameters() before batch().",
      );
    }
    this.#options = { ...this.#options, ...options };
  }

  /**
   * Runs an exported function, or an exported class's `run`, with the code, arguments and environment as they are now.
   *
   * @example
   * const job = await troupe.executor("local").submit(train, { rate: 0.1 });
   * const model = await job.result();
   */
  submit<R extends Runnable>(target: R | Target<R>, ...args: Parameters<FunctionOf<R>>): Promise<JobOf<R, Copies>>;
  submit<T = unknown>(target: string, ...args: unknown[]): Promise<Job<T>>;
  async submit(target: unknown, ...args: unknown[]): Promise<Job> {
    return (await this.submitCalls([{ target, args }], false))[0] as Job;
  }

  /**
   * Submits an array: one job for each position, up to the shortest list, with an argument from each list.
   *
   * @example
   * const jobs = await executor.mapArray(train, [0.1, 0.01], [32, 64]); // train(0.1, 32) and train(0.01, 64)
   */
  mapArray<R extends Runnable>(
    target: R | Target<R>,
    ...lists: Lists<Parameters<FunctionOf<R>>>
  ): Promise<JobOf<R, Copies>[]>;
  mapArray<T = unknown>(target: string, ...lists: Iterable<unknown>[]): Promise<Job<T>[]>;
  async mapArray(target: unknown, ...lists: Iterable<unknown>[]): Promise<Job[]> {
    if (!lists.every(isList)) {
      throw troupeError(
        "INVALID_ARGUMENT",
        "mapArray() takes a function, and then an array for each of its parameters.",
      );
    }
    const iterators = lists.map((list) => list[Symbol.iterator]());
    const calls: JobCall[] = [];
    for (let steps; (steps = iterators.map((each) => each.next())).length > 0 && !steps.some(({ done }) => done);) {
      if (calls.push({ target, args: steps.map(({ value }) => value as unknown) }) > MAX_ARRAY_SIZE) break;
    }
    return this.submitCalls(calls, true);
  }

  /** Submits an array with one job for each function or class, called with no arguments. */
  submitArray<R extends Runnable>(targets: Iterable<R | Target<R>>): Promise<JobOf<R, Copies>[]>;
  submitArray<T = unknown>(targets: Iterable<string>): Promise<Job<T>[]>;
  async submitArray(targets: Iterable<unknown>): Promise<Job[]> {
    if (!isList(targets)) throw troupeError("INVALID_ARGUMENT", "submitArray() takes an array of functions.");
    return this.submitCalls(
      Array.from(targets, (target) => ({ target, args: [] })),
      true,
    );
  }

  /**
   * Holds back what `callback` submits to this executor, and sends it as one array when the callback ends. If that
   * throws, nothing is sent. The jobs cannot be used until then.
   */
  async batch<T>(callback: () => T | Promise<T>): Promise<T> {
    if (this.#held) {
      throw troupeError("INVALID_ARGUMENT", "This executor is in a batch already, and batches do not nest.");
    }
    const held = (this.#held = [] as { readonly job: Job; readonly prepared: unknown }[]);
    let value: T;
    try {
      value = await callback();
    } finally {
      this.#held = undefined;
    }
    const trackers = await this.#send(
      held.map(({ prepared }) => prepared),
      true,
    );
    held.forEach(({ job }, index) => (job.tracker = trackers[index] as Tracker));
    return value;
  }

  /** @internal */
  async submitCalls(calls: readonly JobCall[], isArray: boolean): Promise<Job[]> {
    const prepared = this.backend.prepare(calls);
    const held = this.#held;
    if (!held || calls.length === 0) return (await this.#send(prepared, isArray)).map((tracker) => new Job(tracker));
    return prepared.map((each) => (held[held.length] = { job: new Job(), prepared: each }).job);
  }

  async #send(prepared: readonly unknown[], isArray: boolean): Promise<Tracker[]> {
    if (prepared.length > MAX_ARRAY_SIZE) {
      throw troupeError(
        "SUBMISSION_FAILED",
        `An array can have ${MAX_ARRAY_SIZE.toLocaleString("en-US")} jobs. For more and shorter calls, use troupe.remote().`,
      );
    }
    if (prepared.length > 0) return this.backend.send(prepared, this.#options, isArray);
    console.warn("troupe: No job was submitted, since the array or batch is empty.");
    return [];
  }
}

function isList(value: unknown): boolean {
  return typeof value === "object" && value !== null && Symbol.iterator in value;
}
