import { messageOf } from "../../base/thrown";
import type { JobWarning } from "../../contracts/worker";

/** A job that has a `checkpoint()` of its own. */
export interface CheckpointableJob {
  /** False once the job has returned or thrown. */
  isRunning(): boolean;
  /** Calls the job's `checkpoint()`. */
  take(): unknown;
  save(checkpoint: unknown): void;
  /** Ends the job, because its `checkpoint()` has given `null`. */
  decline(warning: JobWarning): void;
}

/**
 * Asks a job for checkpoints. In a shutdown, several signals and the supervisor all ask within a moment, so the requests
 * that come while `checkpoint()` runs share that checkpoint.
 */
export class CheckpointRequests {
  #isSaving = false;
  /** What ends the process once a checkpoint has been saved. It is unset while the job is to go on. */
  #leave: (() => void) | undefined;

  constructor(private readonly job: CheckpointableJob) {}

  /** Saves a checkpoint, and then calls `leave`. Without `leave`, the checkpoint is a precaution and the job goes on. */
  add(warning: JobWarning, leave: (() => void) | undefined): void {
    this.#leave ??= leave;
    if (this.#isSaving || !this.job.isRunning()) return;
    const saving = this.#save(warning);
    // Otherwise a failure stays unhandled, and so becomes the job's.
    if (!leave) void saving.catch((error: unknown) => this.#precautionFailed(error));
  }

  async #save(warning: JobWarning): Promise<void> {
    let checkpoint: unknown;
    this.#isSaving = true;
    try {
      // The job goes on during any `await`, and could change the state. So a checkpoint that is no promise is not awaited.
      const given = this.job.take();
      checkpoint = given instanceof Promise ? await given : given;
    } finally {
      this.#isSaving = false;
    }
    if (!this.job.isRunning()) return;
    if (checkpoint !== null) {
      this.job.save(checkpoint);
      this.#leave?.();
    } else if (this.#leave) {
      this.job.decline(warning);
    }
  }

  #precautionFailed(error: unknown): void {
    // A later request has been waiting for this very checkpoint.
    if (this.#leave) throw error;
    console.error(`[troupe] The job's checkpoint could not be saved: ${messageOf(error)}`);
  }
}
