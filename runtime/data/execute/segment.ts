import { setImmediate as nextTurn } from "node:timers/promises";
import { ChangeNotifier } from "../../base/change-notifier";
import { ignore, settlesWithin } from "../../base/deferred";
import { mapItems } from "../../sdk/pool/map";
import type { Part, Wanted } from "../formats/part";
import { BlockSizer } from "./block-sizer";
import type { Scheduler } from "./scheduler";
import type { Stage } from "./stage";
import type { TaskResult } from "./task";

/** Cuts a source into parts, each of the size that is wanted when its turn comes. */
export type Cutter = (wanted: (factor?: number) => Wanted, signal: AbortSignal) => AsyncIterable<Part>;

/** What is known of a part once its content has been handed on. */
export interface Ticket extends Pick<Part, "records" | "progress" | "recut"> {
  readonly digest: string | undefined;
}

/** What has come of one part of the source, through all stages so far. */
export interface FinishedBlock extends TaskResult {
  readonly ticket: Ticket;
}

type Unread = Pick<FinishedBlock, "ticket"> & Pick<Part, "content">;

/** The parts that an interrupted write has done. */
export interface Replay {
  /** How the next of them was cut, while any is left. */
  readonly expected: Wanted | undefined;
  /** Whether this is that part. After the first that is not, none is expected. */
  has(ticket: Ticket): boolean;
}

export interface SegmentOptions {
  readonly stages: readonly Stage[];
  readonly scheduler: Scheduler;
  readonly maxBytes: number;
  readonly signal: AbortSignal;
  readonly replay?: Replay | undefined;
}

/** A source that never waits would keep timers from running, and with them progress and cancellation. */
const BREATH_MS = 50;
const CLOSE_MS = 1000;

/** Takes a source's parts through the stages, several at a time, and gives their blocks in the source's order. */
export async function* runSegment(
  cut: Cutter,
  { stages, scheduler, maxBytes, replay, signal: outer }: SegmentOptions,
): AsyncGenerator<FinishedBlock> {
  const ended = new AbortController();
  const { signal } = ended;
  const abort = (): void => ended.abort(outer.reason);
  outer.throwIfAborted();
  outer.addEventListener("abort", abort);

  const sizer = new BlockSizer(
    stages.flatMap(({ spec }) => spec.steps).find(({ kind }) => kind === "mapBatches")?.batchSize ?? 1,
  );
  const underWay = { blocks: 0, records: 0, isFailing: false };
  const changes = new ChangeNotifier();
  // Twice what can run keeps every worker busy while the oldest block holds up the others.
  const window = (): number => stages.reduce((sum, { spec }) => sum + 2 * scheduler.capacityOf(spec.lane), 0);
  const hasRoom = (): boolean =>
    underWay.blocks === 0 ||
    (!underWay.isFailing && underWay.blocks < window() && underWay.records * sizer.bytesPerRecord < maxBytes);

  async function* parts(): AsyncGenerator<Unread> {
    let breathMs = performance.now();
    for await (const part of cut((factor) => replay?.expected ?? sizer.wanted(maxBytes / window(), factor), signal)) {
      const { content, records, progress, recut } = part;
      const ticket = { records, progress, recut, digest: replay && part.digest() };
      if (!replay?.has(ticket)) {
        underWay.blocks++;
        underWay.records += records;
        yield { content, ticket };
      }
      if (performance.now() - breathMs > BREATH_MS) breathMs = await nextTurn().then(() => performance.now());
      await changes.until(hasRoom, signal);
    }
  }

  async function* through(stage: Stage, inputs: AsyncIterable<FinishedBlock | Unread>): AsyncGenerator<FinishedBlock> {
    const process = async (input: FinishedBlock | Unread): Promise<FinishedBlock> => {
      const outcome = await stage.process(
        "content" in input ? input.content : { kind: "rows", rows: input.rows, origins: input.origins },
        signal,
      );
      underWay.isFailing ||= outcome.failures.some(({ isFatal }) => isFatal);
      return "content" in input ? { ...outcome, ticket: input.ticket } : following(input, outcome);
    };
    for await (const { value, error } of mapItems(inputs, () => process, { signal })) {
      if (error) throw error;
      yield value as FinishedBlock;
    }
  }

  const source = parts();
  try {
    const [first, ...others] = stages as [Stage, ...Stage[]];
    for await (const block of others.reduce((blocks, stage) => through(stage, blocks), through(first, source))) {
      sizer.learn(block.ticket.records, block);
      yield block;
      underWay.blocks--;
      underWay.records -= block.ticket.records;
      changes.notify();
    }
  } finally {
    outer.removeEventListener("abort", abort);
    ended.abort();
    // The source's own clean-up, such as closing a cursor, should have run when the caller goes on.
    await settlesWithin(source.return(undefined).catch(ignore), CLOSE_MS);
  }
}

function following(before: FinishedBlock, outcome: TaskResult): FinishedBlock {
  return {
    ...outcome,
    ticket: before.ticket,
    failures: [...before.failures, ...outcome.failures],
    warnings: [...before.warnings, ...outcome.warnings],
    readMs: before.readMs,
    // The slowest stage decides how large a block should be.
    elapsedMs: Math.max(before.elapsedMs, before.readMs + outcome.elapsedMs),
    peakBytes: Math.max(before.peakBytes, outcome.peakBytes),
  };
}
