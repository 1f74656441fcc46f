import type { JobInfo } from "../../contracts/jobs/status";
import type { JobRecord } from "../store/records";
import type { JobActivity } from "./job-files";
import type { JobDebugging } from "./job-run";

/**
 * Sees jobs through from their submission to their end, on this machine or on one cluster. A queue writes each change
 * of a job's state to the `JobIndex`, which is where everybody else reads the state.
 *
 * A submission calls `begin`, and stores the records. If a step fails, it calls `abandon`. Otherwise the `DependencyGate`
 * calls `add` for each job, as soon as that job has nothing to wait for.
 */
export interface JobQueue {
  /** Whether none of the queue's jobs is waiting or running. */
  readonly isIdle: boolean;
  /**
   * Runs once the jobs' folders are written, and is the last step that can refuse the submission: a cluster's queue hands
   * the first jobs to the engine here. Gives the records as they are to be stored.
   */
  begin(records: readonly JobRecord[]): Promise<readonly JobRecord[]>;
  /** Undoes `begin`. It never rejects. */
  abandon(records: readonly JobRecord[]): Promise<void>;
  /** Takes charge of jobs that are in the index. Only jobs on this machine can be debugged. */
  add(records: readonly JobRecord[], debugging?: JobDebugging): void;
  /**
   * Resolves when the jobs have ended and their records are saved. Jobs that had ended before stay as they are. If the
   * cancellation has to wait for its turn, it is dropped when `signal` aborts meanwhile.
   */
  cancel(records: readonly JobRecord[], signal: AbortSignal): Promise<void>;
  /** Resolves when no process of these jobs, which have ended, can write to their folders any more. */
  untilVacated(records: readonly JobRecord[], signal: AbortSignal): Promise<void>;
  liveInfoOf(record: JobRecord): LiveInfo;
}

/** The part of a job's info that is not stored, because only the job's queue knows it. */
export interface LiveInfo extends Pick<JobInfo, "message" | "pid"> {
  /** Absent unless the job is running. */
  readonly activity: JobActivity | undefined;
}

/** Gives the queue of the cluster with this name or, without a name, the queue of this machine. */
export type FindQueue = (cluster: string | undefined) => JobQueue;
