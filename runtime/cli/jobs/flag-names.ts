// The runtime's messages name options as a program writes them. This file turns those names into the flags of `job run`,
// and only in Troupe's own sentences: what a job has thrown or logged may name the same words, and means its own options.

import { hasCode } from "../../contracts/errors/errors";
import { withoutLogTail } from "../../contracts/errors/explanation";
import type { FailureReport, ReportedError } from "../../contracts/jobs/report";
import type { JobInfo } from "../../contracts/jobs/status";
import { flagOf } from "../arguments";

/** The options for which `job run` has a flag of the same name. */
export const FLAGGED_OPTIONS = [
  "cpus",
  "gpus",
  "memoryGb",
  "maxParallel",
  "timeoutMin",
  "signalDelayS",
  "maxNumTimeout",
  "retries",
  "after",
  "envFile",
] as const;

const READING_OPTION =
  /"(format|encoding|delimiter|decimal|header|columns|skipLines|nullValues|types|keepBlankLines)"/g;

const WORDINGS: readonly [inProgram: string, onCommandLine: string][] = [
  ...FLAGGED_OPTIONS.map((name): [string, string] => [`"${name}"`, flagOf(name)]),
  ['"backoff.initialS"', "--backoff-initial-s"],
  ['"backoff.maxS"', "--backoff-max-s"],
  ['"captureLocals" was off', "it ran with --no-locals"],
  ["the envFile ", "the --env-file "],
  ["Invalid executor options", "Invalid options"],
];

/** Rewords the error with which a submission was refused, and throws it. */
export function throwWithFlagNames(error: unknown): never {
  if (hasCode(error, "INVALID_ARGUMENT", "SUBMISSION_FAILED", "VERSION_MISMATCH", "FILE_NOT_FOUND")) {
    (error as Error).message = reworded((error as Error).message);
  }
  throw error;
}

/** Rewords the error with which a file of cases was refused, and throws it. */
export function throwWithReadingFlags(error: unknown): never {
  if (error instanceof Error && hasCode(error, "BAD_DATA")) {
    // No case may be left out, so `job run` has no flag for skipping.
    const message = error.message.replace(/,? or set "onError" to "skip"[^.]*/, "");
    error.message = message.replace(READING_OPTION, (_, name: string) => flagOf(name));
  }
  throw error;
}

/** The job's info, for people. A schedule's options stand in `troupe.json`, so its runs keep the names that they have there. */
export function jobWithFlagNames(job: JobInfo): JobInfo {
  const isRuntimesMessage = job.state === "QUEUED" || job.state === "TIMEOUT" || job.startedAtMs === null;
  if (!isRuntimesMessage || job.schedule) return job;
  const sentence = withoutLogTail(job);
  const message = rewordedUpToQuote(sentence) + job.message.slice(sentence.length);
  return { ...job, message, summary: job.summary && rewordedUpToQuote(job.summary) };
}

/** Rewords the job's own message within an error that quotes it, and throws the error. */
export function throwJobErrorWithFlagNames(error: unknown, job: JobInfo): never {
  if (error instanceof Error && job.message && !job.schedule) {
    error.message = logWithFlagNames(error.message.replace(job.message, () => jobWithFlagNames(job).message));
  }
  throw error;
}

/** Rewords the lines that the runtime has added to a job's log. */
export function logWithFlagNames(log: string): string {
  return log.replace(/^\[troupe\] The job .*/gm, rewordedUpToQuote);
}

/** A report of a job that was ended from outside has the job's state for an error's name, and the runtime's message. */
export function reportWithFlagNames(report: FailureReport, job: JobInfo): FailureReport {
  if (job.schedule) return report;
  const withNote = (reported: ReportedError): ReportedError => ({
    ...reported,
    note: reported.note && reworded(reported.note),
  });
  const { error, frames } = report;
  const isRuntimesMessage = frames.length === 0 && (error.name === "TIMEOUT" || job.startedAtMs === null);
  return {
    ...report,
    ...withNote(report),
    error: isRuntimesMessage ? { ...error, message: rewordedUpToQuote(error.message) } : error,
    causes: report.causes.map(withNote),
  };
}

/** The message of a retry or of a dependent job ends by quoting a failure, which is the user's own unless it is a timeout. */
function rewordedUpToQuote(text: string): string {
  const quoteStart = text.search(/ failed: (?!it timed out after )/);
  return quoteStart < 0 ? reworded(text) : reworded(text.slice(0, quoteStart)) + text.slice(quoteStart);
}

function reworded(text: string): string {
  return WORDINGS.reduce((result, [inProgram, onCommandLine]) => result.replaceAll(inProgram, onCommandLine), text);
}
