import { randomInt } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { getHeapStatistics } from "node:v8";
import { messageOf } from "../../base/thrown";
import { count } from "../../base/words";
import { LOCAL } from "../../contracts/cluster/status";
import { COMMAND_FILE } from "../../contracts/data/command";
import { runOptions, shuffleOptions } from "../../contracts/data/options";
import type { PipelineInfo } from "../../contracts/data/status";
import { explanationOf, mapExplanation } from "../../contracts/errors/explanation";
import { displayPath, locationOf } from "../../contracts/errors/stack";
import type { RunOptions } from "../../contracts/options/types";
import { formatTarget } from "../../contracts/target";
import { maskSecrets } from "../../storage/known-secrets";
import { PipelineResources } from "../autoscaling/pipeline-resources";
import { randomDraws } from "../batching/random";
import type { Driver, TaskRunner } from "../driver";
import { fileParts } from "../formats/file-source";
import { findFiles } from "../formats/input-files";
import { type Barrier, isBarrier, isFileSource, type Plan } from "../plan";
import { limited, shuffled } from "./barriers";
import { FailureLog } from "./failure-log";
import { PacedStage } from "./paced-stage";
import { type PlacedStep, prepareStep } from "./prepare-step";
import { Progress, type RunDetails } from "./progress";
import { type Chunk, itemChunks, rowParts } from "./row-source";
import { RowTotal } from "./row-total";
import { Scheduler } from "./scheduler";
import { type FinishedBlock, type PartSource, type Replay, runSegment } from "./segment";
import { type RunningStage, Stage } from "./stage";
import { type Hardware, planStages, type Segment, stagesToAdmit } from "./stage-planner";
import { StageWorkers } from "./stage-workers";
import type { TaskOutput } from "./task";

/** A block whose skipped rows have been saved in the failure log. Its `failures` are only those rows. */
export interface LoggedBlock extends FinishedBlock {
  /** The lines that the block added to the log. */
  readonly failureLines: string;
  /** Whether the block ends early, at a failure that stops the run. */
  readonly isCutShort: boolean;
}

const MAX_NAME_LENGTH = 500;
const MAX_MESSAGE_LENGTH = 4000;

/** Runs a plan for as long as its blocks are being taken. */
export async function* runPlan(
  driver: Driver,
  plan: Plan,
  output: "rows" | "count",
  options: RunOptions,
): AsyncGenerator<FinishedBlock> {
  const run = new PipelineRun(driver, plan, options);
  let failure: { error: unknown } | undefined;
  try {
    await run.prepare();
    yield* run.blocks(output);
  } catch (error) {
    failure = { error };
    throw error;
  } finally {
    await run.end(failure);
  }
}

/**
 * One run of a plan, which this process drives. Call `prepare`, take the `blocks`, and in any case call `end`, which
 * gives back the run's workers and resources and sends its last report.
 */
export class PipelineRun {
  readonly progress: Progress;
  readonly failures: FailureLog;
  /** The plan's operations, once `prepare` has frozen their code. */
  readonly operations: (PlacedStep | Barrier)[] = [];
  /** The seed of each shuffle that has none of its own. A resumed write sets it to that of the interrupted write. */
  seed = randomInt(2 ** 47);
  /** Set once the failure log has been copied to where the user should look for it. */
  failuresFile: string | undefined;

  readonly #stepsById = new Map<string, PlacedStep>();
  readonly #stages: RunningStage[] = [];
  readonly #scheduler = new Scheduler();
  readonly #aborter = new AbortController();
  readonly #total = new RowTotal();
  readonly #hardware: Hardware;
  readonly #resources: PipelineResources;
  readonly #tasks: TaskRunner;
  readonly #workers: StageWorkers;
  readonly #maxBytes: number;

  constructor(
    private readonly driver: Driver,
    private readonly plan: Plan,
    private readonly options: RunOptions,
    private readonly outputPath: string | null = null,
  ) {
    driver.assertMayRun();
    this.progress = new Progress(plan.isQuiet ? undefined : driver.reporter, options, {
      name: nameOf(plan, outputPath),
      output: outputPath,
      source: plan.source,
      total: this.#total,
      details: () => this.#details(),
      cancel: (reason) => this.#aborter.abort(reason),
    });
    const { id } = this.progress;
    this.failures = new FailureLog(driver, id, this.#stepsById);
    this.#hardware = { cluster: options.cluster ?? LOCAL, localCpus: availableParallelism() };
    this.#resources = new PipelineResources(driver.coordinator, this.#scheduler, id, options);
    this.#tasks = driver.tasksOf(id);
    this.#workers = new StageWorkers(this.#tasks, this.#hardware, this.#stepsById);
    this.#maxBytes = (options.maxMemoryMb ?? runOptions.defaults.maxMemoryMb) * 2 ** 20;
  }

  get signal(): AbortSignal {
    return this.#aborter.signal;
  }

  /** Finds the files, freezes the code, and refuses stages that could never all have a worker. It reads no rows. */
  async prepare(): Promise<void> {
    const { source, operations } = this.plan;
    this.options.signal?.throwIfAborted();
    this.options.signal?.addEventListener("abort", this.#cancel);
    if (isFileSource(source)) {
      this.failures.files = await findFiles(source.patterns, source.cwd, this.outputPath ?? undefined);
      void this.#total.count(this.failures.files, source.options, operations, this.signal);
    }
    await this.progress.begin();
    this.#saveCommand();

    const { coordinator, root } = this.driver;
    const tasks = this.#tasks;
    for (const operation of operations) {
      if (isBarrier(operation)) {
        this.operations.push(operation);
        continue;
      }
      const id = `${this.progress.id}.${this.#stepsById.size}`;
      const placed = await prepareStep(operation, { id, runOptions: this.options, root, tasks, signal: this.signal });
      this.#stepsById.set(id, placed);
      this.operations.push(placed);
    }

    const stages = stagesToAdmit([...this.#stepsById.values()], this.#hardware);
    if (stages) await coordinator.admit(this.#hardware.cluster, stages);
  }

  /** The blocks that come out of the last stage. After a block that a failure has cut short, the generator throws. */
  blocks(output: TaskOutput, replay?: Replay): AsyncGenerator<LoggedBlock> {
    let { source, inputBytes } = this.#firstSource();
    let steps: PlacedStep[] = [];
    for (const operation of this.operations) {
      if ("step" in operation) {
        steps.push(operation);
        continue;
      }
      // A barrier ends one segment, and is the source of the next.
      source = this.#sourceAfter(operation, source, this.#addStages({ steps, inputBytes, output: "rows" }));
      steps = [];
      inputBytes = undefined;
    }
    const stages = this.#addStages({ steps, inputBytes, output });
    // A pipeline that runs only in this process takes no share of any machine.
    if (this.#stages.some(({ plan }) => plan.place !== "caller")) this.#resources.start();
    return this.#finishing(this.#runSegment(source, stages, this.signal, replay));
  }

  async end(failure?: { readonly error: unknown }): Promise<PipelineInfo> {
    const isCancelled = this.signal.aborted && failure?.error === this.signal.reason;
    this.options.signal?.removeEventListener("abort", this.#cancel);
    this.#aborter.abort();
    this.#resources.stop();
    await this.#workers.close();

    if (!failure) {
      this.#warnOfSkippedRows();
      return this.progress.end({ state: "DONE", message: "" });
    }
    if (isCancelled) return this.progress.end({ state: "CANCELLED", message: "" });
    const forReport = (text: string): string => maskSecrets(text).slice(0, MAX_MESSAGE_LENGTH);
    return this.progress.end({
      state: "FAILED",
      ...mapExplanation(explanationOf(failure.error), forReport),
      location: locationOf(failure.error),
    });
  }

  readonly #cancel = (): void => this.#aborter.abort(this.options.signal?.reason);

  #saveCommand(): void {
    const { command } = this.driver;
    if (!command) return;
    const folder = this.driver.folderOf(this.progress.id);
    try {
      mkdirSync(folder, { recursive: true, mode: 0o700 });
      writeFileSync(join(folder, COMMAND_FILE), JSON.stringify(command), { mode: 0o600 });
    } catch (error) {
      // The output may well be on another disk, which has room.
      this.progress.warn("command", `The editor will not be able to run this again: ${messageOf(error)}.`);
    }
  }

  #firstSource(): { source: PartSource; inputBytes: number | undefined } {
    const { source } = this.plan;
    if (isFileSource(source)) {
      const { files } = this.failures;
      return {
        source: (nextSize) => fileParts(files, source.options, nextSize, this.progress.warn),
        inputBytes: files.reduce((sum, { size }) => sum + size, 0),
      };
    }
    const itemParts: PartSource = (nextSize, signal) => {
      const chunks = itemChunks(source.open(), () => nextSize().records);
      return rowParts(chunks, nextSize, signal);
    };
    return { source: itemParts, inputBytes: undefined };
  }

  /** The rows that come out of a barrier, which takes its own from the segment before it. */
  #sourceAfter(barrier: Barrier, source: PartSource, stages: readonly RunningStage[]): PartSource {
    return (nextSize, signal) => {
      const chunks = chunksOf(this.#runSegment(source, stages, signal));
      return rowParts(this.#applyBarrier(barrier, chunks), nextSize, signal);
    };
  }

  #applyBarrier(barrier: Barrier, chunks: AsyncIterable<Chunk>): AsyncGenerator<Chunk> {
    if (barrier.kind === "limit") return limited(chunks, barrier.rows);
    const draw = randomDraws(barrier.shuffleSeed ?? this.seed, barrier.epoch ?? shuffleOptions.defaults.epoch);
    // Running out of heap would end the process with no word on why.
    const maxBytes = Math.min(this.#maxBytes, getHeapStatistics().heap_size_limit / 2);
    return shuffled(chunks, barrier.shuffleBufferMinSize, draw, maxBytes);
  }

  #addStages(segment: Segment): RunningStage[] {
    const { source } = this.plan;
    const onReadError = isFileSource(source) ? source.options.onError : undefined;
    const context = {
      scheduler: this.#scheduler,
      skipsBroken: (onReadError ?? this.options.onError) === "skip",
      performHere: this.#workers.performHere,
    };
    const stages = planStages(segment, this.#hardware).map((plan) =>
      plan.pace
        ? new PacedStage(plan, plan.pace, { ...context, performCall: this.#workers.openPaced(plan) })
        : new Stage(plan, { ...context, perform: this.#workers.open(plan) }),
    );
    this.#stages.push(...stages);
    return stages;
  }

  /** Runs a segment and logs its failed rows. At a fatal failure it gives the rows before that one, and then throws. */
  async *#runSegment(
    source: PartSource,
    stages: readonly RunningStage[],
    signal: AbortSignal,
    replay?: Replay,
  ): AsyncGenerator<LoggedBlock> {
    for await (const block of runSegment(source, { stages, signal, replay, maxBytes: this.#maxBytes })) {
      for (const [key, text] of block.warnings) this.progress.warn(key, text);
      // A later step sees only the rows before an earlier step's stop, so the last stop is the first in the data.
      const stop = block.failures.findLast(({ isFatal }) => isFatal);
      const skipped = block.failures.filter(({ isFatal }) => !isFatal);
      const failureLines = this.failures.record(skipped);
      yield { ...block, failures: skipped, failureLines, isCutShort: stop !== undefined };
      if (stop) {
        this.failures.record([stop]);
        throw this.failures.errorFor(stop, this.outputPath !== null);
      }
    }
  }

  /** Counts the last segment's blocks as progress, and stops the classes' instances when all blocks are through. */
  async *#finishing(blocks: AsyncIterable<LoggedBlock>): AsyncGenerator<LoggedBlock> {
    for await (const block of blocks) {
      if (!block.isCutShort) this.progress.addDone(block.part, block.count);
      yield block;
    }
    await this.#workers.stopInstances(this.signal);
  }

  #details(): RunDetails {
    const { failures } = this;
    return {
      ...this.#origin(),
      stages: this.#stages.map(({ info }) => info).filter(({ name }) => name !== ""),
      failures: [...failures.listed],
      failedRows: failures.count,
      failuresFile: failures.count > 0 ? (this.failuresFile ?? failures.path) : null,
    };
  }

  #origin(): Pick<RunDetails, "target" | "source"> {
    const [first] = this.#stepsById.values();
    if (first?.step.code) return { target: formatTarget(first.step.code) };
    const [file] = this.failures.files;
    return { source: first?.step.location ?? this.plan.location ?? (file && { file: file.path, line: 1, column: 1 }) };
  }

  #warnOfSkippedRows(): void {
    const { failedRows, failuresFile } = this.#details();
    if (failuresFile === null) return;
    const file = displayPath(failuresFile, process.cwd());
    const rows = count(failedRows, "row was", "rows were");
    this.progress.warn("skipped", `${rows} skipped. See ${file} for each, with its error.`);
  }
}

/** As in `reviews/*.csv → scored.jsonl`. */
function nameOf({ source }: Plan, outputPath: string | null): string {
  const inputs = isFileSource(source) ? source.patterns.map((pattern) => displayPath(pattern, source.cwd)) : ["items"];
  const output = outputPath === null ? "" : ` → ${displayPath(outputPath, process.cwd())}`;
  return (inputs.join(", ") + output).slice(0, MAX_NAME_LENGTH);
}

async function* chunksOf(blocks: AsyncIterable<FinishedBlock>): AsyncGenerator<Chunk> {
  for await (const { rows, origins, part } of blocks) yield { rows, origins, progress: part.progress };
}
