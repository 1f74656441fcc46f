// Tasks and their results travel between a driver and its workers, which may be of different releases. So every
// property of the types here keeps its name.
import { messageOf } from "../../base/thrown";
import type { Turns } from "../../base/turn-taker";
import type { UserMethod } from "../../contracts/actors/classes";
import { trimHostFrames } from "../../contracts/errors/stack";
import type { CodeRef } from "../../contracts/target";
import { sendableThrown } from "../../contracts/values/thrown";
import type { OutputFormat } from "../formats/file-formats";
import type { EncodedBlock } from "../formats/format-writer";
import { badData, originOf, type PartContent, type Rows } from "../formats/part";
import { readPart } from "../formats/read-part";
import { encodeBlock } from "../formats/write-blocks";
import { approximateBytes, detachText } from "./row-values";
import { noRows } from "./rows";
import type { StepFunctions } from "./step-functions";
import type { StepOutcome, StepRules } from "./step-call";
import { type OnFailure, StepRun } from "./step-run";
import type { FailedInput } from "./step-tries";

/** One of the user's functions or classes, described so that any process can run it. */
export interface Step extends StepRules {
  /** Unique among all runs, since a worker may serve several. */
  readonly id: string;
  /** Absent for a closure. */
  readonly code?: CodeRef | undefined;
  /** The encoded arguments of a class that runs in workers. */
  readonly args?: Uint8Array | undefined;
}

/** What becomes of a task's rows: they are handed on, counted, or encoded for a file. */
export type TaskOutput = "rows" | "count" | OutputFormat;

/** All that happens to one block in one process. */
export interface Task {
  readonly content: PartContent;
  /** Whether a record that cannot be read is skipped. Otherwise reading stops there. */
  readonly skipsBroken: boolean;
  readonly steps: readonly Step[];
  readonly ending: TaskOutput;
}

/** Runs a task, in this process or in a worker. */
export type PerformTask = (task: Task, signal: AbortSignal, onWait?: OnWait) => Promise<TaskResult>;

/** Told when a task begins a wait before a retry, and when it ends that wait. */
export type OnWait = (isWaiting: boolean) => void;

/** One call of a paced stage's function. */
export interface CallRequest {
  readonly step: Step;
  /** A row, or the rows of a batch. */
  readonly input: unknown;
  /** Set if the worker is to time the call. */
  readonly timeoutS: number | undefined;
}

/** Makes one call, in this process or in a worker. It rejects at once when its signal aborts. */
export type PerformCall = (request: CallRequest, control: CallControl) => Promise<StepOutcome>;

export interface CallControl {
  /** The calls that have the same object here may share a worker, up to `inFlight` of them. */
  readonly sharing: { readonly inFlight: number };
  /** The call asks for its turn once its code is loaded and its class is constructed. */
  readonly turns: Turns;
  readonly signal: AbortSignal;
}

/** What the driver may ask of a worker: to run a task or a call, to say if an export is a class, or to stop its instances. */
export type StageRequest = Task | CallRequest | CodeRef | "stop";

export interface RowFailure {
  /** The id of the step that failed, or what was being done outside any step. */
  readonly step: "read" | "write" | (string & {});
  readonly origin: number;
  readonly row: unknown;
  readonly error: unknown;
  /** Whether the pipeline stops here. */
  readonly isFatal: boolean;
  /** Set if the row's batch failed though none of its rows did alone, or if the row ended its worker or timed out. */
  readonly how?: FailedInput["how"];
  /** Set if the error's message begins with the row's file and line: the rest of that message. */
  readonly reason?: string | undefined;
}

export interface TaskResult extends Rows {
  /** How many rows came out. `rows` is empty if they were only to be counted or encoded. */
  readonly count: number;
  readonly encoded?: EncodedBlock | undefined;
  /** If any failure is fatal, the rows end at the last fatal one. */
  readonly failures: RowFailure[];
  readonly warnings: [key: string, text: string][];
  readonly elapsedMs: number;
  /** The part of `elapsedMs` that went on reading. Much of it can be the same for a block of any size. */
  readonly readMs: number;
  /** About the most memory that the block took at any step. */
  readonly peakBytes: number;
}

export function hasFatalFailure({ failures }: TaskResult): boolean {
  return failures.some(({ isFatal }) => isFatal);
}

/** Reads a block, applies the steps and encodes the result. A row that fails is listed in the result, and not thrown. */
export async function runTask(
  task: Task,
  functions: StepFunctions<Step>,
  signal: AbortSignal,
  onWait?: OnWait,
): Promise<TaskResult> {
  const { content, ending: output } = task;
  // Loading code and constructing a class happen once, so they are kept out of the time by which blocks are sized.
  const calls: { step: Step; call: UserMethod }[] = [];
  for (const step of task.steps) calls.push({ step, call: await functions.of(step) });
  const startedMs = performance.now();
  const failures: RowFailure[] = [];
  const warnings = new Map<string, string>();
  const warn = (key: string, text: string): void => void warnings.set(key, text);

  let block = content.kind === "rows" ? content : await readRows(content, task.skipsBroken, failures, warnings);
  const readMs = performance.now() - startedMs;
  const rowsRead = block.rows.length;

  let peakBytes = approximateBytes(block.rows);
  for (const { step, call } of calls) {
    const run = new StepRun(call, collectFailures(step, failures), { rules: step, signal, onWait, warn });
    await run.apply(block);
    block = run.output.block;
    peakBytes = Math.max(peakBytes, approximateBytes(block.rows));
  }

  const areFewRowsKept = output === "rows" && block.rows.length < rowsRead / 2;
  if (content.kind === "text" && areFewRowsKept) block.rows.forEach(detachText);
  const encoded = typeof output === "object" ? encodeOrBlame(block, output, failures) : undefined;
  const { rows, origins } = output === "rows" ? block : noRows();
  return {
    rows,
    origins,
    count: block.rows.length,
    encoded,
    failures,
    warnings: [...warnings],
    peakBytes,
    readMs,
    elapsedMs: performance.now() - startedMs,
  };
}

/** Reads a part of a file, and adds to `failures` and `warnings` what is wrong with it. */
async function readRows(
  content: Exclude<PartContent, { kind: "rows" }>,
  skipsBroken: boolean,
  failures: RowFailure[],
  warnings: Map<string, string>,
): Promise<Rows> {
  const { file } = content;
  const { rows, origins } = noRows();
  await readPart(content, {
    row(row, position) {
      rows.push(row);
      origins.push(originOf(file, position));
    },
    broken(row, position, problem) {
      const details =
        content.kind === "text"
          ? { error: badData(file, position, problem), reason: problem }
          : { error: badData(file, undefined, `in row ${position}, ${problem}`) };
      failures.push({ step: "read", origin: originOf(file, position), row, isFatal: !skipsBroken, ...details });
      return skipsBroken;
    },
    warn(key, text) {
      if (!warnings.has(key)) warnings.set(key, text);
    },
  });
  return { rows, origins };
}

export function collectFailures(step: Step, failures: RowFailure[]): OnFailure {
  return ({ row, origin, error, how }) => {
    trimHostFrames(error);
    failures.push({
      step: step.id,
      origin,
      row,
      // What a closure throws stays in the driver, so the caller can have the very same object.
      error: step.code ? sendableThrown(error) : error,
      isFatal: !step.skips,
      how,
    });
  };
}

/**
 * Encodes the rows or, if the format cannot hold them, adds a failure for the row that is to blame. Whether a row fits
 * can depend on the rows before it, so the culprit is the last row of the shortest prefix that fails.
 */
function encodeOrBlame(
  { rows, origins }: Rows,
  format: OutputFormat,
  failures: RowFailure[],
): EncodedBlock | undefined {
  let problem = "";
  const encodePrefix = (length: number): EncodedBlock | undefined => {
    try {
      return encodeBlock(length === rows.length ? rows : rows.slice(0, length), format);
    } catch (error) {
      problem = messageOf(error);
      return undefined;
    }
  };
  const whole = encodePrefix(rows.length);
  if (whole) return whole;

  let goodLength = 0;
  let badLength = rows.length;
  while (badLength - goodLength > 1) {
    const middle = Math.floor((goodLength + badLength) / 2);
    if (encodePrefix(middle)) goodLength = middle;
    else badLength = middle;
  }
  const origin = origins[goodLength] as number;
  failures.push({ step: "write", origin, row: undefined, error: problem, isFatal: true });
  return undefined;
}
