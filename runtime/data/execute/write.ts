import { existsSync } from "node:fs";
import { copyFile, rm } from "node:fs/promises";
import { ignore } from "../../base/deferred";
import { messageOf } from "../../base/thrown";
import { writeOptions } from "../../contracts/data/options";
import type { SavedWork, WriteSummary } from "../../contracts/data/status";
import { troupeError } from "../../contracts/errors/errors";
import type { WriteOptions } from "../../contracts/options/types";
import { describeResuming } from "../../views/pipelines";
import type { Driver } from "../driver";
import { type OutputFormat, outputFormatOf } from "../formats/file-formats";
import type { EncodedBlock } from "../formats/format-writer";
import { ERRORS_SUFFIX, findFiles } from "../formats/input-files";
import { isBarrier, isFileSource, type Plan } from "../plan";
import { headerOf } from "./journal-header";
import { outputPathOf, PartialOutput } from "./partial-output";
import { type LoggedBlock, PipelineRun } from "./pipeline-run";
import { freezeStep } from "./prepare-step";
import { readSavedWork } from "./saved-work";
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
    await writeBlocks(driver, run, path, format, options.resume ?? writeOptions.defaults.resume);
  } catch (error) {
    await run.end({ error });
    throw error;
  }
  const { rowsOut, resumedRows, failedRows, failuresFile, warnings, startedAtMs } = await run.end();
  return { path, rows: rowsOut, resumedRows, failedRows, failuresFile, warnings, elapsedMs: Date.now() - startedAtMs };
}

/** @internal What `writePlan` would take over from an interrupted write. It changes nothing, and runs none of the user's code. */
export async function savedWorkOf(driver: Driver, plan: Plan, givenPath: string): Promise<SavedWork> {
  const format = outputFormatOf(givenPath, {});
  const path = existsSync(givenPath) ? outputPathOf(givenPath) : givenPath;
  // An input that the write would refuse is refused here too.
  if (isFileSource(plan.source)) await findFiles(plan.source.patterns, plan.source.cwd, path);
  const tasks = driver.tasksOf("");
  const operations = await Promise.all(
    plan.operations.map(async (operation) => (isBarrier(operation) ? operation : freezeStep(operation, tasks))),
  );
  return readSavedWork(path, await headerOf(driver, operations, format, 0));
}

async function writeBlocks(
  driver: Driver,
  run: PipelineRun,
  path: string,
  format: OutputFormat,
  mayResume: boolean,
): Promise<void> {
  const header = await headerOf(driver, run.operations, format, run.seed);
  const { output, earlier } = await PartialOutput.open(path, format, header, mayResume);
  if (earlier && earlier.recipe !== header.recipe) {
    run.progress.warnOfResuming(
      "Starting over, since the interrupted write of this file had other stages or arguments.",
    );
  }
  run.seed = output.header.seed;

  const advice = driver.command
    ? "To start over, run it with --no-resume."
    : "To start over, write with resume: false.";
  const onReplayEnd = announceResuming(run, output, advice);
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

/**
 * Says what is taken over before anything is done, while the user can still choose to start over. Gives the function that
 * corrects this once the replay has shown how much of the input is the same. That function may be called many times.
 */
function announceResuming({ progress }: PipelineRun, output: PartialOutput, advice: string): () => void {
  const saved = output.savedWork;
  if (saved.savedRows === 0) return ignore;
  progress.warnOfResuming(describeResuming(saved), advice);
  let isSettled = false;
  return () => {
    if (isSettled) return;
    isSettled = true;
    const replayed = output.replayedWork;
    if (replayed.savedRows === saved.savedRows) return;
    const change = "the input, or how it is read, has changed since the interrupted write";
    if (replayed.savedRows === 0) progress.warnOfResuming(`Starting over, since ${change}.`);
    else progress.warnOfResuming(`${describeResuming(replayed)} Later rows are done again, since ${change}.`);
  };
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
