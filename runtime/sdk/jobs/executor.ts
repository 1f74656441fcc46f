import { troupeError } from "../../contracts/errors/errors";
import { MAX_ARRAY_SIZE } from "../../contracts/limits";
import type { JobOptions } from "../../contracts/options/types";
import type { UnsettledCall } from "../../contracts/values/shared-ref";
import { RequestSize } from "../../contracts/values/size-limits";
import type { AnyFunction, Passable, Received } from "../handle-types";
import type { Target } from "../targets";
import { Job, type JobTracker } from "./job";

/** @internal */
export interface JobCall {
  readonly target: unknown;
  readonly args: readonly unknown[];
}

/** @internal Where an executor's jobs run. */
export interface JobBackend<PreparedCall = unknown> {
  /**
   * Captures the arguments and the environment at the moment of the call, since a batch sends its jobs later. What is to
   * go to the runtime is added to `size`. The submission settles once it has been sent or dropped.
   */
  prepare(calls: readonly JobCall[], size: RequestSize, submission: UnsettledCall): PreparedCall[];
  /** Submits all of the jobs or none. */
  send(prepared: readonly PreparedCall[], options: JobOptions, isArray: boolean): Promise<JobTracker[]>;
}

/** A job that a batch holds back, with what the backend has prepared for it. */
interface HeldJob {
  readonly job: Job;
  readonly prepared: unknown;
}

/** What has been submitted for one array so far. The amounts include what was refused, so that none of it is sent. */
class PendingArray implements UnsettledCall, Disposable {
  readonly held: HeldJob[] = [];
  readonly size = new RequestSize();
  length = 0;
  readonly #cleanUps: (() => void)[] = [];

  whenSettled(cleanUp: () => void): void {
    this.#cleanUps.push(cleanUp);
  }

  [Symbol.dispose](): void {
    for (const cleanUp of this.#cleanUps.splice(0)) cleanUp();
  }
}

/** A function, or a class whose `run` method is the job. */
type Runnable = AnyFunction | (new () => { run: AnyFunction });
type FunctionOf<R> = R extends new () => { run: infer F extends AnyFunction } ? F : R extends AnyFunction ? R : never;
type JobOf<R, Copies> = Job<
  Copies extends true ? Received<Awaited<ReturnType<FunctionOf<R>>>> : Awaited<ReturnType<FunctionOf<R>>>
>;

/** What a job may be given for a parameter of type `T`: another job may stand for the whole value, or for any part of it. */
type JobArgument<T> = Passable<T> | Job<T> | WithJobParts<T>;
type JobArguments<Args> = { [Index in keyof Args]: JobArgument<Args[Index]> };
type WithJobParts<T> = T extends AnyFunction | Date | RegExp | Error | URL | ArrayBuffer | ArrayBufferView
  ? never
  : T extends ReadonlyMap<infer Key, infer Value>
    ? Map<Key, JobArgument<Value>>
    : T extends readonly unknown[]
      ? number extends T["length"]
        ? JobArgument<T[number]>[]
        : JobArguments<T>
      : T extends object
        ? JobArguments<T>
        : never;
type Lists<Args> = { [Index in keyof Args]: Iterable<JobArgument<Args[Index]>> };

/** Submits jobs. `Copies` says whether results arrive as copies, which those of the debug executor do not. */
export class Executor<Copies extends boolean = true> {
  #options: JobOptions;
  /** Set while the callback of a batch runs. */
  #batch: PendingArray | undefined;

  /** @internal */
  constructor(
    private readonly backend: JobBackend,
    options: JobOptions,
  ) {
    this.#options = { ...options };
  }

  /** Lays these options over the executor's own, for the jobs that are submitted from now on. */
  updateParameters(options: JobOptions): void {
    if (this.#batch) {
      throw troupeError(
        "INVALID_ARGUMENT",
        "The jobs of a batch share their options. Call updateParameters() before batch().",
      );
    }
    this.#options = { ...this.#options, ...options };
  }

  /**
   * Runs an exported function, or an exported class's `run`, with the code, arguments and environment as they are now.
   * A job among the arguments is waited for, and its result takes its place.
   *
   * @example
   * const trained = await executor.submit(train, { rate: 0.1 });
   * const score = await (await executor.submit(evaluate, trained)).result();
   */
  submit<R extends Runnable>(
    target: R | Target<R>,
    ...args: JobArguments<Parameters<FunctionOf<R>>>
  ): Promise<JobOf<R, Copies>>;
  submit<T = unknown>(target: string, ...args: unknown[]): Promise<Job<T>>;
  async submit(target: unknown, ...args: unknown[]): Promise<Job> {
    const [job] = await this.submitCalls([{ target, args }], false);
    return job as Job;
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
    const calls = zip(lists).map((args) => ({ target, args }));
    return this.submitCalls(calls, true);
  }

  /** Submits an array with one job for each function or class, called with no arguments. */
  submitArray<R extends Runnable>(targets: Iterable<R | Target<R>>): Promise<JobOf<R, Copies>[]>;
  submitArray<T = unknown>(targets: Iterable<string>): Promise<Job<T>[]>;
  async submitArray(targets: Iterable<unknown>): Promise<Job[]> {
    if (!isList(targets)) throw troupeError("INVALID_ARGUMENT", "submitArray() takes an array of functions.");
    const calls = zip([targets]).map(([target]) => ({ target, args: [] }));
    return this.submitCalls(calls, true);
  }

  /**
   * Holds back what `callback` submits to this executor, and sends it as one array when the callback ends. If the
   * callback throws, nothing is sent. The jobs cannot be used until they have been sent.
   */
  async batch<T>(callback: () => T | Promise<T>): Promise<T> {
    if (this.#batch) {
      throw troupeError("INVALID_ARGUMENT", "This executor is in a batch already, and batches do not nest.");
    }
    using batch = new PendingArray();
    this.#batch = batch;
    let value: T;
    try {
      value = await callback();
    } finally {
      this.#batch = undefined;
    }
    refuseIfTooLarge(batch);
    const { held } = batch;
    const prepared = held.map((each) => each.prepared);
    const trackers = await this.#send(prepared, true);
    for (const [index, { job }] of held.entries()) job.tracker = trackers[index] as JobTracker;
    return value;
  }

  /** @internal */
  async submitCalls(calls: readonly JobCall[], isArray: boolean): Promise<Job[]> {
    using single = new PendingArray();
    const array = this.#batch ?? single;
    array.length += calls.length;
    refuseIfTooLarge(array);
    const prepared = this.backend.prepare(calls, array.size, array);
    if (!this.#batch || calls.length === 0) {
      const trackers = await this.#send(prepared, isArray);
      return trackers.map((tracker) => new Job(tracker));
    }
    return prepared.map((each) => {
      const job = new Job();
      array.held.push({ job, prepared: each });
      return job;
    });
  }

  async #send(prepared: readonly unknown[], isArray: boolean): Promise<JobTracker[]> {
    if (prepared.length > 0) return this.backend.send(prepared, this.#options, isArray);
    console.warn("troupe: No job was submitted, since the array or batch is empty.");
    return [];
  }
}

function refuseIfTooLarge({ length, size }: PendingArray): void {
  size.check();
  if (length <= MAX_ARRAY_SIZE) return;
  throw troupeError(
    "SUBMISSION_FAILED",
    `An array can have ${MAX_ARRAY_SIZE.toLocaleString("en-US")} jobs. For more and shorter calls, use troupe.remote().`,
  );
}

/**
 * The items of the lists at each position, up to the end of the shortest list. A list may be endless, so this stops one
 * past the largest size of an array, which is enough to have the array refused.
 */
function zip(lists: readonly Iterable<unknown>[]): unknown[][] {
  const iterators = lists.map((list) => list[Symbol.iterator]());
  const rows: unknown[][] = [];
  while (iterators.length > 0 && rows.length <= MAX_ARRAY_SIZE) {
    const steps = iterators.map((iterator) => iterator.next());
    if (steps.some(({ done }) => done)) break;
    rows.push(steps.map(({ value }) => value as unknown));
  }
  return rows;
}

function isList(value: unknown): boolean {
  return typeof value === "object" && value !== null && Symbol.iterator in value;
}
