import { readIfThere } from "../../base/read-if-there";
import { troupeError } from "../../contracts/errors/errors";
import { reportOptions } from "../../contracts/jobs/options";
import type { FailureReport } from "../../contracts/jobs/report";
import type { JobFiles } from "../../contracts/jobs/running-job";
import { hasEnded, type JobInfo, type JobState } from "../../contracts/jobs/status";
import { IS_JOB } from "../../contracts/values/job-ref";
import type { JobPaths } from "../../storage/job-folder";

/** What a job runs. */
export interface Submission {
  /** As `path/file.ts:Export`; for the debug executor, the target as it was given. */
  readonly target: unknown;
  readonly args: readonly unknown[];
}

/** @internal What `result()` gives, or rejects with. */
export type JobResult = { readonly value: unknown } | { readonly error: unknown };

/** @internal How an executor follows one of its jobs. */
export interface JobTracker {
  /** The info as it was last known. `refresh`, `poll`, `wait` and `cancel` bring it up to date. */
  readonly info: JobInfo;
  readonly paths: JobFiles;
  refresh(): Promise<void>;
  /** Like `refresh`, for a caller that is waiting for the job's end by asking again and again. */
  poll(): Promise<void>;
  /** Resolves when the job has ended. A wait in the `background` does not keep the process alive. */
  wait(options?: { background: boolean }): Promise<void>;
  /** May be called only once the job has ended. */
  ending(): JobResult;
  /** The report of the attempt with this number, which has ended. */
  report(attempt: number): Promise<FailureReport | null> | null;
  cancel(): Promise<void>;
  submission(): Submission;
}

/** @internal */
export function filesOf({ folder, stdout, stderr, result }: JobPaths): JobFiles {
  return { folder, stdout, stderr, result };
}

/**
 * One run of a function or class. All executors give the same kind of job. Once this object has seen its job end, it keeps
 * that ending; `troupe.jobs.retry()` gives new objects.
 */
export class Job<T = unknown> {
  readonly numTasks = 1;
  #tracker: JobTracker | undefined;

  /** @internal A job that a batch holds back has no tracker yet. */
  constructor(tracker?: JobTracker) {
    this.#tracker = tracker;
  }

  /** @internal */
  get tracker(): JobTracker {
    if (this.#tracker) return this.#tracker;
    throw troupeError(
      "JOB_HELD",
      "This job belongs to a batch that has not been sent. It can be used once batch() has resolved, and never if that threw.",
    );
  }

  /** @internal */
  set tracker(tracker: JobTracker) {
    this.#tracker = tracker;
  }

  /** @internal */
  // eslint-disable-next-line @typescript-eslint/class-literal-property-style -- A spread would copy a field.
  get [IS_JOB](): true {
    return true;
  }

  /** The id of a member of an array is `<array's id>_<index>`. */
  get jobId(): string {
    return this.tracker.info.id;
  }

  get paths(): JobFiles {
    return this.tracker.paths;
  }

  /** The state when this object last asked. `getInfo()` asks again. */
  get state(): JobState {
    return this.tracker.info.state;
  }

  async getInfo(): Promise<JobInfo> {
    await this.tracker.refresh();
    return this.tracker.info;
  }

  /** Whether the job has ended, in any way. */
  async done(): Promise<boolean> {
    await this.tracker.poll();
    return hasEnded(this.state);
  }

  /** Waits until the job has ended. It does not throw because the job failed. */
  async wait(): Promise<void> {
    await this.tracker.wait();
  }

  /** Waits, and gives what the job returned or rejects with its error. */
  async result(): Promise<T> {
    await this.wait();
    const ending = this.tracker.ending();
    if ("error" in ending) throw ending.error;
    return ending.value as T;
  }

  /** The result, in an array with one entry for each task. */
  async results(): Promise<[T]> {
    return [await this.result()];
  }

  /** Waits, and gives the error with which `result()` would reject, or `null`. */
  async exception(): Promise<Error | null> {
    await this.wait();
    if (this.state === "DONE") return null;
    const { error } = this.tracker.ending() as { error: Error };
    return error;
  }

  /**
   * Waits, and gives the error, frames, arguments and local variables of a job that has failed, or else `null`. With
   * `attempt`, it gives those of that attempt, and waits only if the attempt has yet to end.
   */
  async report(options: { attempt?: number } = {}): Promise<FailureReport | null> {
    const { attempt } = reportOptions.check(options, "options of report()");
    if (attempt !== undefined) await this.tracker.refresh();
    if (attempt === undefined || attempt >= this.tracker.info.attempt) await this.wait();
    return this.tracker.report(attempt ?? this.tracker.info.attempt);
  }

  /** Stops the job and every process that it started. It has no effect on a job that has ended. */
  async cancel(): Promise<void> {
    await this.tracker.cancel();
  }

  /** The standard output so far, or `null` before the job has started. */
  stdout(): Promise<string | null> {
    return this.#read("stdout");
  }

  /** The standard error so far, or `null` before the job has started. */
  stderr(): Promise<string | null> {
    return this.#read("stderr");
  }

  /** What the job runs: as it was submitted, or as its latest checkpoint has it. */
  submission(): Submission {
    return this.tracker.submission();
  }

  #read(log: "stdout" | "stderr"): Promise<string | null> {
    // Inside the promise, a failure to read becomes a rejection.
    return new Promise((resolve) => resolve(readIfThere(this.paths[log])?.toString() ?? null));
  }
}
