import { messageOf } from "../../base/thrown";
import { trimHostFrames } from "../../contracts/errors/stack";
import type { CodeRef } from "../../contracts/target";
import { sendableThrown } from "../../contracts/values/thrown";
import { encodeBlock, type EncodedBlock, type OutputFormat } from "../formats/output-format";
import { badData, type Content, originOf, type Rows } from "../formats/part";
import { readPart } from "../formats/read-part";
import { approximateBytes, detachText } from "./row-values";
import type { StepFunctions } from "./step-functions";
import { slice, type StepRules, StepRun } from "./step-run";

/** One of the user's functions or classes, as any process can run it. */
export interface Step extends StepRules {
  /** Unique to its run of the pipeline. */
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
  readonly content: Content;
  readonly skipsBroken: boolean;
  readonly steps: readonly Step[];
  readonly ending: TaskOutput;
}

export interface RowFailure {
  /** A step's id, or what was being done outside any. */
  readonly step: "read" | "write" | (string & {});
  readonly origin: number;
  readonly row: unknown;
  readonly error: unknown;
  /** Whether the pipeline stops here. */
  readonly isFatal: boolean;
  readonly how?: "batch" | "crash" | undefined;
}

export interface TaskResult extends Rows {
  /** How many rows came out, also where the ending leaves `rows` empty. */
  readonly count: number;
  readonly encoded?: EncodedBlock | undefined;
  /** The rows end where the last fatal one of these is. */
  readonly failures: RowFailure[];
  readonly warnings: [key: string, text: string][];
  readonly elapsedMs: number;
  /** The part of that which went on reading. Much of it can be the same for a block of any size. */
  readonly readMs: number;
  /** About the most memory that the block took at any step. */
  readonly peakBytes: number;
}

export async function runTask(
  { content, skipsBroken, steps, ending }: Task,
  functions: StepFunctions<Step>,
  signal: AbortSignal,
): Promise<TaskResult> {
  const calls = [];
  for (const step of steps) calls.push({ step, call: await functions.of(step) });
  const startedMs = performance.now();
  const failures: RowFailure[] = [];
  const warnings = new Map<string, string>();

  let block: Rows = content.kind === "rows" ? content : { rows: [], origins: [] };
  if (content.kind !== "rows") {
    const { rows, origins } = block;
    const { file, kind } = content;
    await readPart(content, {
      row(row, position) {
        rows.push(row);
        origins.push(originOf(file, position));
      },
      broken(row, position, problem) {
        const error =
          kind === "text"
            ? badData(file, position, problem)
            : badData(file, undefined, `in row ${position}, ${problem}`);
        failures.push({ step: "read", origin: originOf(file, position), row, error, isFatal: !skipsBroken });
        return skipsBroken;
      },
      warn: (key, text) => void (warnings.has(key) || warnings.set(key, text)),
    });
  }

  const readMs = performance.now() - startedMs;
  const readRows = block.rows.length;
  let peakBytes = approximateBytes(block.rows);
  for (const { step, call } of calls) {
    const run = new StepRun(
      step,
      call,
      (row, origin, error, isBatch) => {
        trimHostFrames(error);
        failures.push({
          step: step.id,
          origin,
          row,
          error: step.code ? sendableThrown(error) : error,
          isFatal: !step.skips,
          how: isBatch ? "batch" : undefined,
        });
      },
      signal,
    );
    await run.apply(block);
    block = run.output;
    peakBytes = Math.max(peakBytes, approximateBytes(block.rows));
  }

  if (content.kind === "text" && ending === "rows" && block.rows.length < readRows / 2) block.rows.forEach(detachText);
  const encoded = typeof ending === "object" ? encodeOrBlame(block, ending, failures) : undefined;
  const { rows, origins } = ending === "rows" ? block : slice(block, 0, 0);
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

/** Whether a row fits a file can depend on the rows before it, so the culprit ends the shortest run of rows that fails. */
function encodeOrBlame(
  { rows, origins }: Rows,
  format: OutputFormat,
  failures: RowFailure[],
): EncodedBlock | undefined {
  const attempt = (count: number): EncodedBlock | string => {
    try {
      return encodeBlock(count === rows.length ? rows : rows.slice(0, count), format);
    } catch (error) {
      return messageOf(error);
    }
  };
  const whole = attempt(rows.length);
  if (typeof whole !== "string") return whole;
  let good = 0;
  let bad = rows.length;
  let problem = whole;
  while (bad - good > 1) {
    const middle = Math.floor((good + bad) / 2);
    const result = attempt(middle);
    if (typeof result === "string") [bad, problem] = [middle, result];
    else good = middle;
  }
  failures.push({ step: "write", origin: origins[good] as number, row: undefined, error: problem, isFatal: true });
  return undefined;
}
