import { appendFileSync, existsSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readIfThere } from "../../base/read-if-there";
import { Scrubber } from "../../base/secrets";
import { messageOf } from "../../base/thrown";
import { type Explanation, type SourceLocation, TroupeError } from "../../contracts/errors/errors";
import { explanationOf, mapExplanation } from "../../contracts/errors/explanation";
import { explainThrown, formatLocation, locationOf } from "../../contracts/errors/stack";
import type { FailureReport } from "../../contracts/jobs/report";
import { hasFailed, type JobInfo, type JobProgress, type JobSteps } from "../../contracts/jobs/status";
import type { JobOptions } from "../../contracts/options/types";
import { decodeValue } from "../../contracts/values/value-reader";
import { writeFileAtomicSync } from "../../storage/atomic-file";
import { cutLog } from "../../storage/cut-log";
import {
  type EarlierReports,
  type JobOutcome,
  type JobPaths,
  readEnvironment,
  releaseResult,
} from "../../storage/job-folder";
import { maskSecrets } from "../../storage/known-secrets";
import { KEPT_ATTEMPTS } from "./attempt-history";
import { afterAttempt, type AttemptedJob, type AttemptOutcome, type JobEnding, type NextStep } from "./requeue-policy";

// What the runtime, or a supervisor on a node, learns from the files that a job's runner writes. The user can delete or
// damage those files at any time, so nothing here throws because of them.

const MAX_MESSAGE_LENGTH = 2000;
const MAX_PROGRESS_LENGTH = 200;
const PROBE_BYTES = 16 * 1024;
const MAX_LOG_BYTES = 50 * 1024 * 1024;
const KEPT_LOG_BYTES = 5 * 1024 * 1024;

/** Applies `afterAttempt` to the job in this folder. If the job is to run again, its log is told why. */
export function concludeAttempt(
  paths: JobPaths,
  outcome: AttemptOutcome,
  job: Omit<AttemptedJob, "hasCheckpoint" | "thrown" | "jitter">,
): NextStep {
  const mayBeRetried = outcome.kind === "finished" && hasFailed(outcome.ending.state) && Boolean(job.options.retries);
  const thrown = mayBeRetried ? thrownIn(paths) : undefined;
  const hasCheckpoint = existsSync(paths.checkpoint);
  const next = afterAttempt(outcome, { ...job, hasCheckpoint, thrown, jitter: Math.random() });
  if (next.kind !== "end") {
    if (next.kind === "retry") keepReport(paths, job.attempt);
    discardAttemptFiles(paths);
    addToLog(paths, job.options, `The job ${next.note}`);
  } else if (outcome.kind !== "finished") {
    discardEnding(paths);
    if (outcome.isCutShort) addToLog(paths, job.options, `The job has ended: ${next.ending.message}`);
  }
  return next;
}

/** A job whose `checkpoint()` has declined to go on has said as much as an error that is not retryable. */
function thrownIn(paths: JobPaths): unknown {
  const outcome = readOutcome(paths);
  if (!outcome || outcome.ok) return undefined;
  return outcome.hasDeclined ? { retryable: false } : outcome.error;
}

/** Adds the report of an attempt that has failed, if it left one, to those of the attempts before it. */
export function keepReport(paths: JobPaths, attempt: number): void {
  const report = tryReadJson(paths.report);
  if (!report) return;
  const reports = { ...(tryReadJson(paths.earlierReports) as EarlierReports | undefined), [attempt]: report };
  // The keys are whole numbers, and so come in order.
  const latest = Object.entries(reports).slice(-KEPT_ATTEMPTS);
  try {
    writeFileAtomicSync(paths.earlierReports, JSON.stringify(Object.fromEntries(latest)));
  } catch {
    // The attempt's error is still in the job's record and in its log.
  }
}

/** Adds a line of Troupe's own to the job's log. */
export function addToLog(paths: JobPaths, { stderrToStdout }: JobOptions, line: string): void {
  try {
    appendFileSync(stderrToStdout ? paths.stdout : paths.stderr, `[troupe] ${line}\n`, { mode: 0o600 });
  } catch {
    // If the folder has gone, the job's next start reports that.
  }
}

/** Removes what tells of an attempt, so that none of it is taken for a later attempt's. */
export function discardAttemptFiles(paths: JobPaths): void {
  discardEnding(paths);
  tryRemove([paths.stepSummary]);
}

function discardEnding({ result, heldResult, returned, brief, report, requeue, interrupted }: JobPaths): void {
  tryRemove([result, heldResult, returned, brief, report, requeue, interrupted]);
}

function tryRemove(files: readonly string[]): void {
  try {
    for (const path of files) rmSync(path, { force: true });
  } catch {
    // A runner cannot write to such a folder either, and that fails the job.
  }
}

/** For a runner that had to be killed. If its job had returned by then, this makes the job done, with a warning. */
export function rescueResult(paths: JobPaths, options: JobOptions): void {
  if (!existsSync(paths.returned) || !existsSync(paths.heldResult)) return;
  const warning =
    "It was killed after it had returned, because work that it had left behind kept its process busy. What it had yet to write is lost. Await that work before returning.";
  try {
    releaseResult(paths, warning);
    addToLog(paths, options, `Warning about the job: ${warning}`);
  } catch {
    // The job then ends as one whose result was not stored.
  }
}

/** Why nothing can be stored in the job's folder, if that is so. A runner has no way to tell of that. */
export function findWriteProblem({ folder }: JobPaths): string | undefined {
  const probe = join(folder, "probe.tmp");
  try {
    try {
      writeFileSync(probe, Buffer.alloc(PROBE_BYTES));
    } finally {
      rmSync(probe, { force: true });
    }
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

export function readOutcome(paths: JobPaths): JobOutcome | undefined {
  try {
    return decodeValue(readFileSync(paths.result)) as JobOutcome;
  } catch {
    return undefined;
  }
}

/** How the job ended, if its runner got as far as writing that down. */
export function readEnding(paths: JobPaths, root: string): JobEnding | undefined {
  // A result can be large, and the marker says that the job has returned without the result being read.
  if (existsSync(paths.returned) && existsSync(paths.result)) {
    const warning = readText(paths.returned);
    return { state: "DONE", message: warning && withoutEnvironment(warning, paths).slice(0, MAX_MESSAGE_LENGTH) };
  }
  const outcome = readOutcome(paths);
  if (!outcome) return undefined;
  if (outcome.ok) return { state: "DONE", message: "" };
  const { error, isTimeout } = outcome;
  // The report has had the job's own secrets taken out, and knows where a value without a stack was thrown.
  const report = error instanceof TroupeError ? undefined : (tryReadJson(paths.report) as FailureReport | undefined);
  const { file, line = 1, column = 1 } = locationOf(error) ?? report?.frames[0] ?? {};
  const location = file === undefined ? undefined : { file, line, column };
  const explanation = explainFailure(error, report, location, root);
  return {
    state: isTimeout ? "TIMEOUT" : "FAILED",
    ...mapExplanation(explanation, (text) => withoutEnvironment(text, paths).slice(0, MAX_MESSAGE_LENGTH)),
    location,
  };
}

/** Whether the job's `checkpoint()` has ended the job, which then must not run again. */
export function hasDeclined(paths: JobPaths): boolean {
  const outcome = existsSync(paths.returned) ? undefined : readOutcome(paths);
  return outcome?.ok === false && outcome.hasDeclined === true;
}

/**
 * The ending in the folder of an attempt whose supervisor has died. If a stop signal had reached that attempt, both were
 * ended by a shutdown, and the ending does not count.
 */
export function readUnattendedEnding(paths: JobPaths, root: string): JobEnding | undefined {
  return existsSync(paths.interrupted) && !hasDeclined(paths) ? undefined : readEnding(paths, root);
}

function explainFailure(
  error: unknown,
  report: FailureReport | undefined,
  location: SourceLocation | undefined,
  root: string,
): Explanation {
  if (report) {
    const where = location ? ` (${formatLocation(location, root)})` : "";
    return { message: `${report.error.name}: ${report.error.message}${where}` };
  }
  return error instanceof TroupeError && !location ? explanationOf(error) : explainThrown(error, root);
}

/** What a running job tells of itself. */
export type JobActivity = Pick<JobInfo, "progress" | "steps">;

export const NO_ACTIVITY: JobActivity = { progress: null, steps: null };

export function readActivity(paths: JobPaths): JobActivity {
  return { progress: readProgress(paths), steps: readSteps(paths) };
}

/** The runner has masked the steps' names. */
export function readSteps(paths: JobPaths): JobSteps | null {
  // Most jobs have no steps, and asking first is far cheaper than the error of a read that fails.
  const steps = existsSync(paths.stepSummary)
    ? (tryReadJson(paths.stepSummary) as Partial<JobSteps> | undefined)
    : null;
  return Array.isArray(steps?.latest) ? (steps as JobSteps) : null;
}

function readProgress(paths: JobPaths): JobProgress | null {
  const { fraction, message } = (tryReadJson(paths.progress) ?? {}) as Partial<JobProgress>;
  if (typeof fraction !== "number" || typeof message !== "string") return null;
  return { fraction, message: message && withoutEnvironment(message, paths).slice(0, MAX_PROGRESS_LENGTH) };
}

/** A few words on the value that the job returned, or an empty string. */
export function readBrief(paths: JobPaths): string {
  return readText(paths.brief);
}

function readText(path: string): string {
  try {
    return readIfThere(path)?.toString() ?? "";
  } catch {
    return "";
  }
}

/** Cuts a log that has grown too large down to its end. */
export function capLog(path: string): void {
  try {
    if (statSync(path).size > MAX_LOG_BYTES) cutLog(path, KEPT_LOG_BYTES);
  } catch {
    // The next check of the folder tries again.
  }
}

/**
 * Masks the values of the job's variables in a text that goes into the state file and the status, where no such value
 * may be. If the variables cannot be read, all of the text is dropped.
 */
export function withoutEnvironment(text: string, paths: JobPaths): string {
  try {
    return maskSecrets(Scrubber.of(readEnvironment(paths), { all: true }).scrub(text));
  } catch {
    return "";
  }
}

/** Gives `undefined` for a file that is missing or damaged. */
export function tryReadJson(path: string): unknown {
  try {
    return JSON.parse(readFileSync(path, "utf8"));
  } catch {
    return undefined;
  }
}
