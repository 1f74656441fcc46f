import { existsSync } from "node:fs";
import type { Metrics } from "../../contracts/jobs/metrics";
import type { JobProgress } from "../../contracts/jobs/status";
import type { ReviveHandle } from "../../contracts/values/value-reader";
import type { JobPaths } from "../../storage/job-folder";
import { appendMetrics } from "../../storage/job-metrics";
import { ActivityFile } from "./activity-file";
import { Steps } from "./steps";

/** More is kept than is shown, so that a secret which straddles the end of the shown part is still masked. */
const MAX_PROGRESS_LENGTH = 4096;

/** What a job's own code puts into the job's folder as it runs: its progress, its metrics and its steps. */
export class AttemptRecords {
  /** Set once the job's code is loaded, if the job has a `checkpoint()`. */
  isCheckpointable = false;
  readonly #hasResumed: boolean;
  /** Whether this attempt repeats all the work of the earlier ones, and has yet to say so in the metrics. */
  #isAfresh: boolean;
  readonly #progressFile: ActivityFile;
  #progress: JobProgress | undefined;
  /** Only a job that calls `step()` gets a journal. */
  #steps: Steps | undefined;

  constructor(
    private readonly paths: JobPaths,
    private readonly attempt: number,
    private readonly revive: ReviveHandle,
  ) {
    this.#hasResumed = existsSync(paths.checkpoint);
    this.#isAfresh = attempt > 1 && !this.#hasResumed && !existsSync(paths.steps);
    // The attempt may log nothing, and the metrics of one that has failed must not pass for its own.
    if (this.#isAfresh && existsSync(paths.metrics)) this.logMetrics({});
    this.#progressFile = new ActivityFile(paths.progress, () => this.#progress);
  }

  setProgress({ fraction, message }: JobProgress): void {
    this.#progress = { fraction, message: message.slice(0, MAX_PROGRESS_LENGTH) };
    this.#progressFile.noteChange();
  }

  logMetrics(values: Metrics): void {
    const startsOver = this.#isAfresh || undefined;
    appendMetrics(this.paths.metrics, { attempt: this.attempt, atMs: Date.now(), startsOver, values });
    this.#isAfresh = false;
  }

  step(name: string, work: () => unknown): Promise<unknown> {
    this.#steps ??= new Steps(this.paths, this.revive, {
      hasResumed: this.#hasResumed,
      isInUse: () => this.isCheckpointable || existsSync(this.paths.checkpoint),
    });
    return this.#steps.run(name, work);
  }

  beforeOwnCheckpoint(): void {
    this.#steps?.endRound();
  }

  /** For the end of the process. */
  flush(): void {
    this.#steps?.flush();
  }
}
