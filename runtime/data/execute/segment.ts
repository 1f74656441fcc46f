import { setImmediate as nextTurn } from "node:timers/promises";
import { ChangeNotifier } from "../../base/change-notifier";
import { ignore, settlesWithin } from "../../base/deferred";
import { mapConcurrently } from "../../base/map-concurrently";
import type { Part, PartContent, PartSize } from "../formats/part";
import { BlockSizer } from "./block-sizer";
import { rowsContent } from "./rows";
import type { RunningStage } from "./stage";
import { hasFatalFailure, type TaskResult } from "./task";

/** Cuts a source into parts. It asks `nextSize` before each part, and may stretch the usual limits by a factor. */
export type PartSource = (nextSize: (factor?: number) => PartSize, signal: AbortSignal) => AsyncIterable<Part>;

/** What is kept of a part once its content has been handed to a stage. */
export interface PartSummary extends Pick<Part, "records" | "progress" | "recut"> {
  /** Worked out only for a write, which may have to be resumed. */
  readonly digest: string | undefined;
}

/** What has come of one part of the source, through all stages so far. */
export interface FinishedBlock extends TaskResult {
  readonly part: PartSummary;
}

/** A part that no stage has seen yet. */
interface UnreadBlock {
  readonly part: PartSummary;
  readonly content: PartContent;
}

/** The parts that an interrupted write has done, in their order. */
export interface Replay {
  /** The size to ask for, so that the next part is cut as it was then. Nothing once the replay is over. */
  nextSize(): PartSize | undefined;
  /** Takes over the earlier result if this is the same part as then. The first part that differs ends the replay. */
  trySkip(part: PartSummary): boolean;
}

export interface SegmentOptions {
  readonly stages: readonly RunningStage[];
  /** The memory that the blocks under way may take together. */
  readonly maxBytes: number;
  readonly signal: AbortSignal;
  readonly replay?: Replay | undefined;
}

/** A source that never waits would keep timers from running, and with them progress and cancellation. */
const YIELD_EVERY_MS = 50;
/** How long the end of a segment waits for its source to clean up. */
const CLOSE_MS = 1000;
/** The most blocks that wait for one stage, run in it, or have finished it and wait for an older block. */
const MAX_BLOCKS_IN_A_STAGE = 1024;

/** Takes a source's parts through the stages, several at a time, and gives their blocks in the source's order. */
export async function* runSegment(source: PartSource, options: SegmentOptions): AsyncGenerator<FinishedBlock> {
  const { stages, maxBytes, replay } = options;
  const ended = new AbortController();
  const { signal } = ended;
  const abort = (): void => ended.abort(options.signal.reason);
  options.signal.throwIfAborted();
  options.signal.addEventListener("abort", abort);

  const sizer = new BlockSizer(blockUnitOf(stages));
  const underWay = { blocks: 0, records: 0, hasFatalFailure: false };
  const changes = new ChangeNotifier();

  /** Twice what can run keeps every worker busy while the oldest block holds up the others. */
  function maxBlocks(): number {
    return stages.reduce((sum, { capacity }) => sum + 2 * capacity, 0);
  }

  function hasRoom(): boolean {
    if (underWay.blocks === 0) return true;
    // The run stops at a fatal failure, so more blocks would be wasted.
    if (underWay.hasFatalFailure) return false;
    return underWay.blocks < maxBlocks() && underWay.records * sizer.bytesPerRecord < maxBytes;
  }

  function nextSize(factor?: number): PartSize {
    return replay?.nextSize() ?? sizer.nextSize(maxBytes / maxBlocks(), factor);
  }

  async function* cutBlocks(): AsyncGenerator<UnreadBlock> {
    let yieldedAtMs = performance.now();
    for await (const cut of source(nextSize, signal)) {
      const { content, records, progress, recut } = cut;
      const part = { records, progress, recut, digest: replay ? cut.digest() : undefined };
      if (!replay?.trySkip(part)) {
        underWay.blocks++;
        underWay.records += records;
        yield { content, part };
      }
      if (performance.now() - yieldedAtMs > YIELD_EVERY_MS) {
        await nextTurn();
        yieldedAtMs = performance.now();
      }
      await changes.until(hasRoom, signal);
    }
  }

  async function* through(
    stage: RunningStage,
    inputs: AsyncIterable<FinishedBlock | UnreadBlock>,
  ): AsyncGenerator<FinishedBlock> {
    const call = async (input: FinishedBlock | UnreadBlock): Promise<FinishedBlock> => {
      const isUnread = "content" in input;
      const result = await stage.process(isUnread ? input.content : rowsContent(input), signal);
      if (hasFatalFailure(result)) underWay.hasFatalFailure = true;
      return isUnread ? { ...result, part: input.part } : withLaterResult(input, result);
    };
    const settings = { call, concurrency: MAX_BLOCKS_IN_A_STAGE, ordered: true, signal };
    for await (const result of mapConcurrently(inputs, () => settings)) {
      if (result.error) throw result.error;
      yield result.value;
    }
  }

  const unread = cutBlocks();
  const [firstStage, ...laterStages] = stages as [RunningStage, ...RunningStage[]];
  let blocks = through(firstStage, unread);
  for (const stage of laterStages) blocks = through(stage, blocks);
  try {
    for await (const block of blocks) {
      sizer.learn(block.part.records, block);
      yield block;
      underWay.blocks--;
      underWay.records -= block.part.records;
      changes.notify();
    }
  } finally {
    options.signal.removeEventListener("abort", abort);
    ended.abort();
    // The source's own clean-up, such as closing a cursor, should have run when the caller goes on.
    await settlesWithin(unread.return(undefined).catch(ignore), CLOSE_MS);
  }
}

/**
 * The number of rows of which each block is a multiple, so that the first `mapBatches` gets full batches. A block is saved
 * whole or not at all, and the calls of a paced stage are slow and dear. So a plain batch that follows them is left short.
 */
function blockUnitOf(stages: readonly RunningStage[]): number {
  let followsPaced = false;
  for (const { plan } of stages) {
    const isPaced = plan.pace !== undefined;
    const batchStep = plan.steps.find(({ kind }) => kind === "mapBatches");
    if (batchStep && (isPaced || !followsPaced)) return batchStep.batchSize;
    followsPaced ||= isPaced;
  }
  return 1;
}

/** The block after one more stage. */
function withLaterResult(block: FinishedBlock, result: TaskResult): FinishedBlock {
  return {
    ...result,
    part: block.part,
    failures: [...block.failures, ...result.failures],
    warnings: [...block.warnings, ...result.warnings],
    readMs: block.readMs,
    // The slowest stage decides how large a block should be.
    elapsedMs: Math.max(block.elapsedMs, block.readMs + result.elapsedMs),
    peakBytes: Math.max(block.peakBytes, result.peakBytes),
  };
}
