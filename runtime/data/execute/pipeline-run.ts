import { randomInt } from "node:crypto";
import { getHeapStatistics } from "node:v8";
import { Scrubber } from "../../base/secrets";
import { messageOf } from "../../base/thrown";
import { count } from "../../base/words";
import type { PipelineInfo } from "../../contracts/data/status";
import { displayPath, locationOf } from "../../contracts/errors/stack";
import type { RunOptions } from "../../contracts/options/types";
import type { Client } from "../../sdk/client";
import { refuseWhileLoading } from "../../sdk/loaded-modules";
import { randomDraws } from "../batching/random";
import { fileParts } from "../formats/file-source";
import { findFiles } from "../formats/input-files";
import { type Barrier, isBarrier, type Plan } from "../plan";
import { limited, shuffled } from "./barriers";
import { FailureLog } from "./failure-log";
import { Progress } from "./progress";
import { type Chunk, itemChunks, rowParts } from "./row-source";
import { type Cutter, type FinishedBlock, type Replay, runSegment } from "./segment";
import { type Placed, StagePlanner } from "./stage-planner";
import type { TaskOutput } from "./task";

/** Who runs pipelines. */
export interface Driver {
  readonly client: Client;
  readonly namespace: string;
}

/** A block whose failures have been saved, as these lines. */
export type LoggedBlock = FinishedBlock & { readonly failureLines: string; readonly isCutShort: boolean };

/** What has been said of a source is not printed again for each epoch. */
const PRINTED = new WeakMap<Plan["source"], Set<string>>();

const DEFAULT_MEMORY_MB = 1024;
const MAX_MESSAGE_LENGTH = 4000;

/** One run of a plan, which this process drives. Whoever makes one must `end` it. */
export class PipelineRun {
  readonly progress: Progress;
  readonly failures: FailureLog;
  /** The plan's operations, once `prepare` has frozen their code. */
  readonly operations: (Placed | Barrier)[] = [];
  /** For the shuffles that have none of their own. */
  seed = randomInt(2 ** 47);
  /** Where the failed rows can be found, if not in the log itself. */
  failuresFile: string | undefined;

  readonly #planner: StagePlanner;
  readonly #aborter = new AbortController();
  readonly #maxBytes: number;

  constructor(
    { client, namespace }: Driver,
    private readonly plan: Plan,
    private readonly options: RunOptions,
    private readonly output: string | null = null,
  ) {
    refuseWhileLoading("run a pipeline");
    const { source } = plan;
    const from =
      "patterns" in source ? source.patterns.map((pattern) => displayPath(pattern, source.cwd)).join(", ") : "items";
    const name = output === null ? from : `${from} → ${displayPath(output, process.cwd())}`;
    const printed = PRINTED.get(source) ?? new Set<string>();
    PRINTED.set(source, printed);
    this.progress = new Progress(
      client.control,
      { name: name.slice(0, 500), output },
      options,
      (reason) => this.#aborter.abort(reason),
      printed,
    );
    this.#planner = new StagePlanner(client, namespace, this.progress.id, options);
    this.failures = new FailureLog(
      client.workspace.pipelineFolder(this.progress.id),
      client.workspace.root,
      this.#planner.placed,
      namespace,
    );
    this.#maxBytes = (options.maxMemoryMb ?? DEFAULT_MEMORY_MB) * 2 ** 20;
    this.progress.details = () => ({
      stages: this.#planner.stages.map(({ info }) => info).filter((stage) => stage.name !== ""),
      failures: [...this.failures.listed],
      failedRows: this.failures.count,
      failuresFile: this.failures.count > 0 ? (this.failuresFile ?? this.failures.path) : null,
    });
  }

  get signal(): AbortSignal {
    return this.#aborter.signal;
  }

  /** Finds the files and freezes the code. Nothing has been read when this resolves. */
  async prepare(): Promise<void> {
    const { source, operations } = this.plan;
    this.options.signal?.throwIfAborted();
    this.options.signal?.addEventListener("abort", this.#cancel);
    if ("patterns" in source) {
      this.failures.files = await findFiles(source.patterns, source.cwd, this.output ?? undefined);
    }
    await this.progress.begin();
    for (const operation of operations) {
      this.operations.push(
        isBarrier(operation) ? operation : await this.#planner.place(operation, this.options, this.signal),
      );
    }
    await this.#planner.admit();
  }

  /** The blocks that come out at the end. After one that a failure has cut short, it throws. */
  blocks(ending: TaskOutput, replay?: Replay): AsyncGenerator<LoggedBlock> {
    const { source } = this.plan;
    const { files } = this.failures;
    const skipsBroken =
      (("patterns" in source ? source.options.onError : undefined) ?? this.options.onError) === "skip";
    let inputBytes = "patterns" in source ? files.reduce((sum, { size }) => sum + size, 0) : undefined;
    let cut: Cutter =
      "patterns" in source
        ? (wanted) => fileParts(files, source.options, wanted, this.progress.warn)
        : (wanted, signal) =>
            rowParts(
              itemChunks(source.open(), () => wanted().records),
              wanted,
              signal,
            );
    let transforms: Placed[] = [];

    // A barrier ends one leg of the pipeline, and is the source of the next.
    for (const operation of this.operations) {
      if ("step" in operation) {
        transforms.push(operation);
        continue;
      }
      const before = cut;
      const stages = this.#planner.stagesFor(transforms, { inputBytes, skipsBroken, ending: "rows" });
      cut = (wanted, signal) =>
        rowParts(this.#barrier(operation, this.#leg(before, { stages, signal })), wanted, signal);
      [transforms, inputBytes] = [[], undefined];
    }
    const stages = this.#planner.stagesFor(transforms, { inputBytes, skipsBroken, ending });
    this.#planner.start();
    return this.#counted(this.#leg(cut, { stages, replay, signal: this.signal }));
  }

  async end(failure?: { readonly error: unknown }): Promise<PipelineInfo> {
    const isCancelled = this.signal.aborted && failure?.error === this.signal.reason;
    this.options.signal?.removeEventListener("abort", this.#cancel);
    this.#aborter.abort();
    await this.#planner.dismiss();
    const { count: failed, path } = this.failures;
    if (!failure && failed > 0) {
      this.progress.warn(
        "skipped",
        `${count(failed, "row was", "rows were")} skipped. See ${displayPath(this.failuresFile ?? path, process.cwd())} for each, with its error.`,
      );
    }
    if (!failure || isCancelled) return this.progress.end({ state: failure ? "CANCELLED" : "DONE", message: "" });
    return this.progress.end({
      state: "FAILED",
      message: Scrubber.of(process.env, { all: true }).scrub(messageOf(failure.error)).slice(0, MAX_MESSAGE_LENGTH),
      location: locationOf(failure.error),
    });
  }

  readonly #cancel = (): void => this.#aborter.abort(this.options.signal?.reason);

  async *#leg(
    cut: Cutter,
    options: Pick<Parameters<typeof runSegment>[1], "stages" | "signal" | "replay">,
  ): AsyncGenerator<LoggedBlock> {
    for await (const block of runSegment(cut, {
      ...options,
      scheduler: this.#planner.scheduler,
      maxBytes: this.#maxBytes,
    })) {
      for (const warning of block.warnings) this.progress.warn(...warning);
      // A later step sees only the rows before an earlier step's stop, so the last stop is the first in the data.
      const stop = block.failures.findLast(({ isFatal }) => isFatal);
      const skipped = block.failures.filter(({ isFatal }) => !isFatal);
      yield {
        ...block,
        failures: skipped,
        failureLines: this.failures.record(skipped),
        isCutShort: stop !== undefined,
      };
      if (!stop) continue;
      this.failures.record([stop]);
      throw this.failures.errorFor(stop, this.output !== null);
    }
  }

  async *#counted(blocks: AsyncIterable<LoggedBlock>): AsyncGenerator<LoggedBlock> {
    for await (const block of blocks) {
      if (!block.isCutShort) {
        this.progress.advance(block.ticket, false);
        this.progress.rowsOut += block.count;
      }
      yield block;
    }
    await this.#planner.finish(this.signal);
  }

  #barrier(barrier: Barrier, blocks: AsyncIterable<FinishedBlock>): AsyncGenerator<Chunk> {
    async function* chunks(): AsyncGenerator<Chunk> {
      for await (const { rows, origins, ticket } of blocks) yield { rows, origins, progress: ticket.progress };
    }
    if (barrier.kind === "limit") return limited(chunks(), barrier.rows);
    const draw = randomDraws(barrier.shuffleSeed ?? this.seed, barrier.epoch);
    // Running out of heap would end the process with no word on why.
    return shuffled(
      chunks(),
      barrier.shuffleBufferMinSize,
      draw,
      Math.min(this.#maxBytes, getHeapStatistics().heap_size_limit / 2),
    );
  }
}

/** Runs a plan for as long as its blocks are being taken. */
export async function* runPlan(
  driver: Driver,
  plan: Plan,
  ending: "rows" | "count",
  options: RunOptions,
): AsyncGenerator<FinishedBlock> {
  const run = new PipelineRun(driver, plan, options);
  let failure: { error: unknown } | undefined;
  try {
    await run.prepare();
    yield* run.blocks(ending);
  } catch (error) {
    failure = { error };
    throw error;
  } finally {
    await run.end(failure);
  }
}
