import * as z from "zod/mini";
import { launchOptions } from "../cluster/options";
import { resourceOptions } from "../options/common";
import { option, optionSet, typed } from "../options/option-set";
import { aboveZero, nonEmptyText, oneOf, seconds, trueOrFalse, wholeNumber } from "../options/schemas";
import { retryOptions } from "../retries/options";
import { isJobsOrIds, type JobsOrIds } from "./dependencies";
import { TIMEOUT_DEFAULTS } from "./timeout-defaults";

const notMinutes = { error: "must be a number above 0" };
/** A timer holds a little under 25 days. */
const minutes = z
  .number(notMinutes)
  .check(z.positive(notMinutes), z.lte(35_000, { error: "must be at most 35,000, which is 24 days" }));

const jobsOrIds = typed(
  "string | { readonly jobId: string } | readonly (string | { readonly jobId: string })[]",
  z.custom<JobsOrIds>(isJobsOrIds, { error: 'must be a job, an id, or a list of those. Put "await" before submit()' }),
);

export const jobOptions = optionSet({
  name: "JobOptions",
  description: "A job waits in the queue until the resources that it needs are free.",
  extends: [resourceOptions, launchOptions, retryOptions],
  options: {
    cpus: option(wholeNumber(1), "Whole CPUs to reserve.", { default: 1 }),
    maxParallel: option(wholeNumber(1), "The most jobs of one array that run at once.", { note: "no limit" }),
    timeoutMin: option(minutes, "Minutes after which an attempt is killed.", { note: "none" }),
    signalDelayS: option(
      seconds,
      "How many seconds before the timeout Troupe asks the job to save a checkpoint. If this is as long as the timeout, Troupe asks halfway through.",
      { default: TIMEOUT_DEFAULTS.signalDelayS },
    ),
    maxNumTimeout: option(wholeNumber(0), "How often the job goes on from a checkpoint after a timeout.", {
      default: TIMEOUT_DEFAULTS.maxNumTimeout,
    }),
    after: option(jobsOrIds, "Jobs or arrays, or their ids, that must be done before the job starts."),
    envFile: option(
      nonEmptyText,
      "A dotenv file, relative to the workspace, whose variables the job gets too. It is read for each attempt.",
      { note: "none" },
    ),
    stderrToStdout: option(trueOrFalse, "Writes the job's standard error to the log of its standard output.", {
      default: false,
    }),
    captureLocals: option(trueOrFalse, "Whether a failure report has local variables, which costs some speed.", {
      default: true,
    }),
  },
});

export const codeVersion = oneOf("current", "frozen");

export const rerunOptions = optionSet({
  name: "RerunOptions",
  options: {
    failed: option(trueOrFalse, "Runs only the jobs that failed, timed out or were cancelled.", { default: false }),
    code: option(codeVersion, "The code as it is now, or as it was submitted.", { default: "current" }),
  },
});

export const retryJobOptions = optionSet({
  name: "RetryJobOptions",
  options: { code: rerunOptions.options.code },
});

export const reportOptions = optionSet({
  options: { attempt: option(wholeNumber(1), "The number of an attempt.", { note: "the last" }) },
});

export const asCompletedOptions = optionSet({
  options: { timeoutS: option(aboveZero, "Seconds after which to stop waiting.", { note: "none" }) },
});

/** The `jobs` key of `troupe.json`. */
export const retentionOptions = optionSet({
  options: {
    keepDays: option(z.number().check(z.positive()), "Days after its end at which a job is removed.", { default: 30 }),
    keepLatest: option(z.int().check(z.gte(1)), "Jobs beyond this many are removed, oldest first.", { default: 1000 }),
  },
});
