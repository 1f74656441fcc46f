import { createHash } from "node:crypto";
import { copyFile, rm } from "node:fs/promises";
import { ignore } from "../../base/deferred";
import { messageOf } from "../../base/thrown";
import { count } from "../../base/words";
import { writeOptions } from "../../contracts/data/options";
import type { WriteSummary } from "../../contracts/data/status";
import { troupeError } from "../../contracts/errors/errors";
import type { WriteOptions } from "../../contracts/options/types";
import { toJson } from "../../contracts/values/json";
import type { Driver } from "../driver";
import { type OutputFormat, outputFormatOf } from "../formats/file-formats";
import type { EncodedBlock } from "../formats/format-writer";
import { ERRORS_SUFFIX } from "../formats/input-files";
import type { Plan } from "../plan";
import { type JournalHeader, outputPathOf, PartialOutput } from "./partial-output";
import { type LoggedBlock, PipelineRun } from "./pipeline-run";
import type { Replay } from "./segment";

/** @internal Runs a plan into a file, going on from an interrupted write of that file where it can. */
export async function writePlan(
  driver: Driver,
  plan: Plan,
  givenPath: string,
  options: WriteOptions,
): Promise<WriteSummary> {
  const format = outputFormatOf(givenPath, options);
  const path = outputPathOf(givenPath);
  const run = new PipelineRun(driver, plan, options, path);
  try {
    await run.prepare();
    await writeBlocks(run, path, format, options.resume ?? writeOptions.defaults.resume);
  } catch (error) {
    await run.end({ error });
    throw error;
  }
  const { rowsOut, resumedRows, failedRows, failuresFile, warnings, startedAtMs } = await run.end();
  return { path, rows: rowsOut, resumedRows, failedRows, failuresFile, warnings, elapsedMs: Date.now() - startedAtMs };
}

async function writeBlocks(run: PipelineRun, path: string, format: OutputFormat, mayResume: boolean): Promise<void> {
  const header = headerOf(run, format);
  const { output, earlier } = await PartialOutput.open(path, format, header, mayResume);
  if (earlier && earlier.recipe !== header.recipe) {
    run.progress.warn("resume", "Starting over, since the interrupted write of this file had other stages.");
  }
  run.seed = output.header.seed;

  const onReplayEnd = (): void => warnOfResuming(run, output.header.code === header.code);
  try {
    for await (const block of run.blocks(format, replayOf(output, run, onReplayEnd))) {
      if (!block.isCutShort) await appendBlock(output, block, run.progress.rowsOut - block.count);
    }
    // If the interrupted write had done every part, no part has ended the replay.
    onReplayEnd();
    await publishFailures(run, path);
    await output.complete(run.signal);
  } catch (error) {
    await output.suspend();
    if (run.failures.count > 0) await publishFailures(run, path).catch(ignore);
    throw error;
  }
}

/** Counts the rows and failures of each part that is skipped as if this run had done it. `onEnd` may run many times. */
function replayOf(output: PartialOutput, { progress, failures }: PipelineRun, onEnd: () => void): Replay {
  return {
    nextSize: () => output.nextReplaySize,
    trySkip(part) {
      const saved = output.replay(part);
      if (!saved) {
        onEnd();
        return false;
      }
      progress.addResumed(part, saved.rows);
      if (saved.failures) failures.append(saved.failures.lines, saved.failures.count);
      return true;
    },
  };
}

function warnOfResuming({ progress }: PipelineRun, isSameCode: boolean): void {
  if (progress.resumedRows === 0) return;
  const rows = count(progress.resumedRows, "row");
  const maker = isSameCode ? "an interrupted write" : "an earlier version of the code";
  progress.warn("resume", `Resuming after ${rows}, which ${maker} had done. To start over, turn "resume" off.`);
}

async function appendBlock(output: PartialOutput, block: LoggedBlock, rowsBefore: number): Promise<void> {
  const skipped = block.failures.length;
  const failures = skipped > 0 ? { lines: block.failureLines, count: skipped } : undefined;
  try {
    await output.append(block.part, block.encoded as EncodedBlock, { rows: block.count, failures });
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    throw troupeError("BAD_DATA", `Cannot write on after row ${rowsBefore}: ${messageOf(error)}.`);
  }
}

/** Puts the failure log beside the output or, if no row has failed, removes the log that an earlier write left there. */
async function publishFailures(run: PipelineRun, outputPath: string): Promise<void> {
  const path = outputPath + ERRORS_SUFFIX;
  // A new file takes the mode of the log, which only the user may read.
  await rm(path, { force: true });
  if (run.failures.count > 0) await copyFile(run.failures.path, path);
  run.failuresFile = path;
}

/**
 * The recipe leaves out batch sizes, concurrency and what is done about errors. The rows do not depend on those, so they
 * may change between runs. What is hashed here must stay the same in later releases, or interrupted writes start over.
 */
function headerOf({ operations, seed }: PipelineRun, format: OutputFormat): JournalHeader {
  const recipe = operations.map((operation) =>
    "step" in operation ? [operation.step.kind, operation.step.name, operation.transform.options.args] : operation,
  );
  const code = operations
    .filter((operation) => "step" in operation)
    .map(({ step, transform }) => step.code?.bundle ?? String(transform.work));
  return { recipe: digestOf([format, recipe]), code: digestOf(code), seed };
}

function digestOf(value: unknown): string {
  return createHash("sha256").update(toJson(value)).digest("base64");
}
