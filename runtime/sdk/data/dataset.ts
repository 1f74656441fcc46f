import type { SavedWork, WriteSummary } from "../../contracts/data/status";
import { troupeError } from "../../contracts/errors/errors";
import { locationOf } from "../../contracts/errors/stack";
import type {
  BatchesOptions,
  BatchStageOptions,
  RunOptions,
  ShuffleOptions,
  StageOptions,
  WriteOptions,
} from "../../contracts/options/types";
import type { Column } from "../../data/batching/blocks";
import type { Driver } from "../../data/driver";
import type { FinishedBlock } from "../../data/execute/segment";
import { loadEngine } from "../../data/load-engine";
import type { Operation, Plan, Transform } from "../../data/plan";
import type { Target } from "../targets";
import { iterateWithinLifetime, runWithinLifetime } from "../within-lifetime";

/* eslint-disable @typescript-eslint/no-explicit-any -- What a file holds is unknown to the compiler, as is a string's target. */
export type AnyRow = any;
type StageClass<In, Out> = new (...args: any[]) => { run(input: In): Out | Promise<Out> };
type FunctionWithArgs<In, Out> = (input: In, ...args: any[]) => Out | Promise<Out>;
/* eslint-enable @typescript-eslint/no-explicit-any */

type StageFunction<In, Out> = (input: In) => Out | Promise<Out>;
type StageCode<In, Out> = StageFunction<In, Out> | StageClass<In, Out>;

/**
 * What a stage runs. An exported function runs on the worker pool, an exported class as a pool of actors, and a closure
 * in this process. A string or a `target()` names an export.
 */
export type Work<In, Out> = StageCode<In, Out> | Target<StageCode<In, Out>> | string;

/** A function may have more parameters only where the stage has `args`. Unlike `Array.map`, a stage passes no index. */
type WorkWithArgs<In, Out> = FunctionWithArgs<In, Out> | Target<FunctionWithArgs<In, Out>>;
type WithArgs<Options> = Options & { args: unknown[] };

/** A batch with `format: "columns"`. Where the type of a row is `any`, so is the type of its batch. */
export type Columns<Row> = 0 extends 1 & Row
  ? AnyRow
  : { [Name in keyof Row]: Row[Name] extends number ? Float64Array : Row[Name][] };

/** The type of the rows in what a `mapBatches` function returns. */
type RowOf<Batch> =
  Batch extends Iterable<infer Row>
    ? WithoutErrors<Row>
    : { [Name in keyof Batch]: Batch[Name] extends ArrayLike<infer Value> ? Value : never };

/** An error in a row's place fails that row. A row that merely has a `name` and a `message` is no error. */
type WithoutErrors<Row> = Row extends Error ? ("stack" extends keyof Row ? never : Row) : Row;

/**
 * Rows that are read and transformed only when something asks for them, a few blocks at a time, and that keep their
 * order. Each method gives a new dataset, and each run reads the source again.
 *
 * @example
 * await troupe.data.read("reviews/*.csv").mapBatches(score, { batchSize: 256 }).write("scored.jsonl");
 */
export class Dataset<Row = AnyRow> implements AsyncIterable<Row> {
  /** @internal */
  constructor(
    private readonly driver: Driver,
    private readonly plan: Plan,
  ) {}

  map<Out = AnyRow>(work: WorkWithArgs<Row, Out>, options: WithArgs<StageOptions>): Dataset<Out>;
  map<Out = AnyRow>(work: Work<Row, Out>, options?: StageOptions): Dataset<Out>;
  map(work: unknown, options: StageOptions = {}): Dataset<unknown> {
    return this.#transform("map", work, options);
  }

  filter(work: WorkWithArgs<Row, unknown>, options: WithArgs<StageOptions>): Dataset<Row>;
  filter(work: Work<Row, unknown>, options?: StageOptions): Dataset<Row>;
  filter(work: unknown, options: StageOptions = {}): Dataset<Row> {
    return this.#transform("filter", work, options);
  }

  flatMap<Out = AnyRow>(
    work: WorkWithArgs<Row, Iterable<Out> | AsyncIterable<Out>>,
    options: WithArgs<StageOptions>,
  ): Dataset<Out>;
  flatMap<Out = AnyRow>(work: Work<Row, Iterable<Out> | AsyncIterable<Out>>, options?: StageOptions): Dataset<Out>;
  flatMap(work: unknown, options: StageOptions = {}): Dataset<unknown> {
    return this.#transform("flatMap", work, options);
  }

  /**
   * Gives `work` a batch at a time. It returns any number of rows, as an array or as an object of columns. If it returns
   * one entry for each row, an `Error` among them fails only the row in whose place it stands.
   */
  mapBatches<Out extends object = AnyRow[]>(
    work: WorkWithArgs<Columns<Row>, Out>,
    options: WithArgs<BatchStageOptions> & { format: "columns" },
  ): Dataset<RowOf<Out>>;
  mapBatches<Out extends object = AnyRow[]>(
    work: WorkWithArgs<Row[], Out>,
    options: WithArgs<BatchStageOptions>,
  ): Dataset<RowOf<Out>>;
  mapBatches<Out extends object = AnyRow[]>(
    work: Work<Columns<Row>, Out>,
    options: BatchStageOptions & { format: "columns" },
  ): Dataset<RowOf<Out>>;
  mapBatches<Out extends object = AnyRow[]>(work: Work<Row[], Out>, options?: BatchStageOptions): Dataset<RowOf<Out>>;
  mapBatches(work: unknown, options: BatchStageOptions = {}): Dataset<unknown> {
    return this.#transform("mapBatches", work, options);
  }

  /** The first rows. Once a run has that many, it reads nothing more. */
  limit(rows: number): Dataset<Row> {
    if (Number.isSafeInteger(rows) && rows >= 0) return this.#followedBy({ kind: "limit", rows });
    throw troupeError(
      "INVALID_ARGUMENT",
      `The number of rows must be a whole number of at least 0, but is ${String(rows)}.`,
    );
  }

  /** The rows in an order that depends on the buffer's size, the seed and the epoch, and on nothing else. */
  shuffle(options: ShuffleOptions): Dataset<Row> {
    const { shuffleOptions } = loadEngine();
    const checked = shuffleOptions.partial().check({ ...options }, "options of shuffle()");
    const { shuffleBufferMinSize } = checked;
    if (shuffleBufferMinSize !== undefined) {
      return this.#followedBy({ kind: "shuffle", ...checked, shuffleBufferMinSize });
    }
    throw troupeError("INVALID_ARGUMENT", 'To shuffle, set "shuffleBufferMinSize" to the number of rows to draw from.');
  }

  /** Runs the pipeline for its first rows. */
  async take(rows = 20, options: RunOptions = {}): Promise<Row[]> {
    const taken: Row[] = [];
    for await (const block of this.limit(rows).#run("rows", options)) {
      for (const row of block.rows) taken.push(row as Row);
    }
    return taken;
  }

  /** Runs the pipeline, and counts the rows that come out. */
  async count(options: RunOptions = {}): Promise<number> {
    let rows = 0;
    for await (const block of this.#run("count", options)) rows += block.count;
    return rows;
  }

  /**
   * Runs the pipeline as fast as its batches are taken. Leaving the loop ends the run.
   *
   * @example
   * for await (const batch of examples.batches({ batchSize: 32, shuffleBufferMinSize: 10_000, shuffleSeed: 7, epoch })) step(batch);
   */
  batches(options: BatchesOptions & { format: "columns" }): AsyncGenerator<Columns<Row>, void>;
  batches(options?: BatchesOptions): AsyncGenerator<Row[], void>;
  async *batches(options: BatchesOptions = {}): AsyncGenerator<Row[] | Record<string, Column>, void> {
    const { Batcher, batchesOptions, runOptions, toColumns } = loadEngine();
    const checked = batchesOptions.check(options, "options of batches()");
    const { batchSize, dropLast, format } = batchesOptions.withDefaults(checked);
    const { shuffleBufferMinSize, shuffleSeed, epoch } = checked;
    // A seed without a buffer's size is a mistake, which `shuffle` explains.
    const isShuffled = shuffleBufferMinSize !== undefined || shuffleSeed !== undefined;
    const dataset = isShuffled ? this.shuffle({ shuffleBufferMinSize, shuffleSeed, epoch } as ShuffleOptions) : this;
    const batcher = new Batcher<Row[]>({ batchSize });
    const nextBatch = (): Row[] | Record<string, Column> =>
      format === "columns" ? toColumns(batcher.nextBatch()) : batcher.nextBatch();
    for await (const { rows } of dataset.#run("rows", runOptions.select(checked))) {
      batcher.add(rows as Row[]);
      while (batcher.hasBatch()) yield nextBatch();
    }
    batcher.doneAdding();
    if (batcher.hasAny() && !dropLast) yield nextBatch();
  }

  /** Runs the pipeline as fast as its rows are taken. */
  async *[Symbol.asyncIterator](): AsyncGenerator<Row, void> {
    for await (const { rows } of this.#run("rows", {})) {
      for (const row of rows) yield row as Row;
    }
  }

  /**
   * Runs the pipeline into a file of JSON Lines, CSV or Parquet, which appears whole or not at all. If the same write
   * was interrupted before, it does only what is missing.
   */
  async write(path: string, options: WriteOptions = {}): Promise<WriteSummary> {
    if (typeof path !== "string") {
      throw troupeError("INVALID_ARGUMENT", 'write() takes the path of a file, such as "out.jsonl".');
    }
    const { writeOptions, writePlan } = loadEngine();
    const checked = writeOptions.check(options, "options of write()");
    return runWithinLifetime(checked, (limited) => writePlan(this.driver, this.plan, path, limited));
  }

  /** @internal What `write` would take over from an interrupted write of this file. */
  savedWork(path: string): Promise<SavedWork> {
    return loadEngine().savedWorkOf(this.driver, this.plan, path);
  }

  /** @internal The same rows, for a second reading whose report and warnings would only repeat those of the first. */
  quietly(): Dataset<Row> {
    return new Dataset(this.driver, { ...this.plan, isQuiet: true });
  }

  #run(output: "rows" | "count", options: RunOptions): AsyncGenerator<FinishedBlock> {
    const { runOptions, runPlan } = loadEngine();
    const checked = runOptions.check(options, "options");
    return iterateWithinLifetime(checked, (limited) => runPlan(this.driver, this.plan, output, limited));
  }

  #transform<Out>(kind: Transform["kind"], work: unknown, options: BatchStageOptions): Dataset<Out> {
    if (!work || !["function", "string", "object"].includes(typeof work)) {
      throw troupeError("INVALID_ARGUMENT", `${kind}() takes a function, a class or a target, but got ${typeof work}.`);
    }
    const { batchStageOptions, stageOptions } = loadEngine();
    const allowed = kind === "mapBatches" ? batchStageOptions : stageOptions;
    const checked = allowed.check(options, `options of ${kind}()`);
    return this.#followedBy({ kind, work, options: checked, location: locationOf(new Error()) });
  }

  #followedBy<Out>(operation: Operation): Dataset<Out> {
    return new Dataset(this.driver, { ...this.plan, operations: [...this.plan.operations, operation] });
  }
}
