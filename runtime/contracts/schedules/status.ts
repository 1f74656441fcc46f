import type { Impairment } from "../condition";
import type { SourceLocation } from "../errors/errors";
import type { JobState } from "../jobs/status";

export interface ScheduleInfo {
  readonly name: string;
  readonly state: "ACTIVE" | "PAUSED";
  readonly cron: string;
  /** The declared time zone, or else that of the runtime's machine. */
  readonly timeZone: string;
  readonly target: string;
  /** `null` for this machine. */
  readonly cluster: string | null;
  /** `null` while the schedule is paused or impaired. A time in the past is a missed run, which is about to start. */
  readonly nextRunAtMs: number | null;
  readonly lastRun: ScheduleRun | null;
  /** The latest run that has ended, if it failed. It stays while the next run is under way. */
  readonly failedRun: ScheduleRun | null;
  /** How often a run was left out because the one before had not ended, since the schedule was added or changed. */
  readonly skippedRuns: number;
  readonly lastSkippedAtMs: number | null;
  /** Set while the schedule can start nothing, as for a variable that the runtime lacks. */
  readonly impairment: Impairment | null;
  /** What else holds the schedule up, such as a run that does not end; otherwise empty. */
  readonly warning: string;
}

export interface ScheduleRun {
  /** `null` if no job could be made, as for code that does not compile. The state is then `FAILED`. */
  readonly jobId: string | null;
  /** When the job was submitted. */
  readonly atMs: number;
  /** `null` if the job is no longer kept. */
  readonly state: JobState | null;
  /** Why the run failed, or what it is waiting for; otherwise empty. */
  readonly message: string;
  /** @internal See `Explanation`. */
  readonly summary?: string | undefined;
  readonly location?: SourceLocation | undefined;
}
