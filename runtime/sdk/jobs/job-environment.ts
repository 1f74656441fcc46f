import { hostname } from "node:os";
import { troupeError } from "../../contracts/errors/errors";
import type { Metrics } from "../../contracts/jobs/metrics";
import type { Checkpoint, JobFiles, RunningJob } from "../../contracts/jobs/running-job";
import { sharedBetweenCopies } from "../../contracts/shared-state";
import { processRole } from "../../rpc/process-role";

/** @internal Holds the id of the debug job that has the process's environment at the moment. */
export const DEBUG_JOB_VARIABLE = "TROUPE_DEBUG_JOB_ID";

const shared = sharedBetweenCopies<{ debugJobs: Map<string, RunningJob> }>();

/** @internal The debug executor's jobs that are running in this process, by id. */
export function debugJobs(): Map<string, RunningJob> {
  shared.debugJobs ??= new Map();
  return shared.debugJobs;
}

/** @internal The job that the calling code is in. `subject` begins the error for code that is in none. */
export function runningJob(subject: string): RunningJob {
  const role = processRole();
  const debugJob = shared.debugJobs?.get(process.env[DEBUG_JOB_VARIABLE] ?? "");
  const job = debugJob ?? (role.kind === "job" ? role.job : undefined);
  if (job) return job;
  throw troupeError("NO_CONTEXT", `${subject} only inside a job. Submit the function to an executor, such as "debug".`);
}

/**
 * What a job knows about itself. Outside a job the constructor throws.
 *
 * @example
 * const job = new JobEnvironment();
 * job.reportProgress(epoch / epochs, `loss ${loss}`);
 */
export class JobEnvironment {
  readonly jobId: string;
  readonly cluster: "local" | "debug" | "ray" | "slurm";
  /** For a member of an array: the array's id, and the member's index in the array, from 0. */
  readonly arrayJobId: string | null;
  readonly arrayTaskId: number | null;
  /** The number of this attempt, from 1. It rises with each retry, timeout and pre-emption. */
  readonly attempt: number;
  readonly paths: JobFiles;
  readonly hostname = hostname();
  // A job has one task, on one node.
  readonly hostnames: readonly string[] = [this.hostname];
  readonly numTasks = 1;
  readonly numNodes = 1;
  readonly node = 0;
  readonly globalRank = 0;
  readonly localRank = 0;

  readonly #job: RunningJob;

  constructor() {
    const job = runningJob("JobEnvironment exists");
    this.#job = job;
    this.jobId = job.id;
    this.cluster = job.cluster;
    this.arrayJobId = job.array?.id ?? null;
    this.arrayTaskId = job.array?.index ?? null;
    this.attempt = job.attempt;
    this.paths = job.paths;
  }

  /**
   * Shows how far the job has come, from 0 to 1. It is cheap enough to call in a loop, and works in one that never
   * yields.
   */
  reportProgress(fraction: number, message = ""): void {
    if (typeof fraction !== "number" || !(fraction >= 0 && fraction <= 1) || typeof message !== "string") {
      throw troupeError(
        "INVALID_ARGUMENT",
        `reportProgress() takes a number from 0 to 1, such as done / total, and a text. It got ${String(fraction)}.`,
      );
    }
    this.#job.progress({ fraction, message });
  }

  /**
   * Adds numbers to the job's curves. They are kept however the job ends, and the last of each shows in its sweep's table.
   *
   * @example
   * job.logMetrics({ step: epoch, loss, accuracy });
   */
  logMetrics(values: Metrics): void {
    const isRecord = typeof values === "object" && (values as unknown) !== null && !Array.isArray(values);
    const entries: [string, unknown][] = isRecord ? Object.entries(values) : [];
    const wrong = entries.find(([, value]) => typeof value !== "number");
    if (entries.length === 0 || wrong) {
      const got = wrong ? ` "${wrong[0]}" is ${wrong[1] === null ? "null" : `of type ${typeof wrong[1]}`}.` : "";
      throw troupeError("INVALID_ARGUMENT", `logMetrics() takes an object of numbers, such as { step, loss }.${got}`);
    }
    this.#job.logMetrics({ ...values });
  }

  /**
   * Saves a checkpoint now, from which the job goes on if it is timed out or pre-empted. With no argument, it saves
   * what the job's own `checkpoint()` returns. The checkpoint is on disk when this returns.
   */
  saveCheckpoint(checkpoint?: Checkpoint): void {
    this.#job.saveCheckpoint(checkpoint);
  }
}

/**
 * A job's class that goes on from its `state`, with the same arguments, after a timeout or a pre-emption.
 *
 * @example
 * export class Training extends Checkpointable {
 *   state = { epoch: 0 };
 *   async run(epochs: number) {
 *     for (; this.state.epoch < epochs; this.state.epoch++) await trainOneEpoch();
 *   }
 * }
 */
export abstract class Checkpointable {
  abstract state: unknown;

  checkpoint(...args: unknown[]): Checkpoint | null | Promise<Checkpoint | null> {
    return { args, state: this.state };
  }
}
