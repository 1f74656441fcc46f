import { createHash } from "node:crypto";
import { copyFile, rm } from "node:fs/promises";
import { ignore } from "../../base/deferred";
import { messageOf } from "../../base/thrown";
import { count } from "../../base/words";
import { troupeError } from "../../contracts/errors/errors";
import type { WriteOptions } from "../../contracts/options/types";
import { toJson } from "../../contracts/values/json";
import { ERRORS_SUFFIX } from "../formats/input-files";
import { type EncodedBlock, type OutputFormat, outputFormatOf } from "../formats/output-format";
import type { Plan } from "../plan";
import { type Heading, outputPathOf, PartialOutput } from "./partial-output";
import { type Driver, PipelineRun } from "./pipeline-run";
import type { Replay } from "./segment";

/** What a write has done. */
export interface WriteSummary {
  /** The file's absolute path. */
  readonly path: string;
  /** The rows in it. */
  readonly rows: number;
  /** Rows of the input that an interrupted write had done, and that were not done again. */
  readonly resumedRows: number;
  readonly failedRows: number;
  /** Where those are, with their errors. */
  readonly failuresFile: string | null;
  readonly warnings: readonly string[];
  readonly elapsedMs: number;
}

/** @internal */
export async function writePlan(
  driver: Driver,
  plan: Plan,
  given: string,
  options: WriteOptions,
): Promise<WriteSummary> {
  const format = outputFormatOf(given, options);
  const path = outputPathOf(given);
  const run = new PipelineRun(driver, plan, options, path);
  try {
    await run.prepare();
    await writeBlocks(run, path, format, options.resume ?? true);
  } catch (error) {
    await run.end({ error });
    throw error;
  }
  const { rowsOut, resumedRows, failedRows, failuresFile, warnings, startedAtMs } = await run.end();
  return { path, rows: rowsOut, resumedRows, failedRows, failuresFile, warnings, elapsedMs: Date.now() - startedAtMs };
}

async function writeBlocks(run: PipelineRun, path: string, format: OutputFormat, mayResume: boolean): Promise<void> {
  const { progress, failures } = run;
  const heading = headingOf(run, format);
  const { output, earlier } = await PartialOutput.open(path, format, heading, mayResume);
  if (earlier && earlier.recipe !== heading.recipe) {
    progress.warn("resume", "Starting over, since the interrupted write of this file had other stages.");
  }
  run.seed = output.heading.seed;

  let resumedRows = 0;
  const replay: Replay = {
    get expected() {
      return output.expected;
    },
    has(ticket) {
      const entry = output.replay(ticket);
      if (!entry) return (noteResumption(), false);
      resumedRows += ticket.records;
      progress.advance(ticket, true);
      progress.rowsOut += entry.rows;
      failures.append(entry.failures?.lines ?? "", entry.failures?.count ?? 0);
      return true;
    },
  };
  const noteResumption = (): void => {
    const maker = output.heading.code === heading.code ? "an interrupted write" : "an earlier version of the code";
    if (resumedRows > 0) {
      progress.warn(
        "resume",
        `Resuming after ${count(resumedRows, "row")}, which ${maker} had done. To start over, turn "resume" off.`,
      );
    }
  };
  const saveFailures = async (): Promise<void> => {
    const beside = path + ERRORS_SUFFIX;
    await (failures.count > 0 ? copyFile(failures.path, beside) : rm(beside, { force: true }));
    run.failuresFile = beside;
  };

  try {
    for await (const { ticket, encoded, count: rows, failures: skipped, failureLines, isCutShort } of run.blocks(
      format,
      replay,
    )) {
      if (isCutShort) continue;
      const lost = skipped.length > 0 ? { lines: failureLines, count: skipped.length } : undefined;
      await output.append(ticket, encoded as EncodedBlock, { rows, failures: lost }).catch((error: unknown) => {
        if (!(error instanceof TypeError)) throw error;
        throw troupeError("BAD_DATA", `Cannot write on after row ${progress.rowsOut - rows}: ${messageOf(error)}.`);
      });
    }
    noteResumption();
    await saveFailures();
    await output.complete(run.signal);
  } catch (error) {
    await output.suspend();
    if (failures.count > 0) await saveFailures().catch(ignore);
    throw error;
  }
}

/** Batch sizes, concurrency and what is done about errors may change between runs, since rows do not depend on them. */
function headingOf({ operations, seed }: PipelineRun, format: OutputFormat): Heading {
  const digest = (value: unknown): string => createHash("sha256").update(toJson(value)).digest("base64");
  const steps = operations.filter((operation) => "step" in operation);
  return {
    recipe: digest([
      format,
      operations.map((each) => ("step" in each ? [each.step.kind, each.step.name, each.transform.options.args] : each)),
    ]),
    code: digest(steps.map(({ step, transform }) => step.code?.bundle ?? String(transform.work))),
    seed,
  };
}
