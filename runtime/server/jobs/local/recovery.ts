import { existsSync, statSync } from "node:fs";
import type { JobPaths } from "../../../storage/job-folder";
import type { JobRecord } from "../../store/records";
import { readEnding, readUnattendedEnding } from "../job-files";
import type { AttemptOutcome } from "../requeue-policy";

/** What became of the attempt that an earlier runtime left. `times` are set if the attempt ended by itself. */
export interface RecoveredAttempt {
  readonly outcome: AttemptOutcome;
  readonly times?: Pick<JobRecord, "startedAtMs" | "endedAtMs">;
}

/**
 * Records are saved late, so the folder of an unfinished job may show that the job got further than its record says.
 * Gives nothing for a job that was only waiting.
 */
export function recoverAttempt(record: JobRecord, paths: JobPaths, root: string): RecoveredAttempt | undefined {
  const ending = record.isCancelling ? readEnding(paths, root) : readUnattendedEnding(paths, root);
  if (record.isCancelling && ending?.state !== "DONE") return cancelled("");
  if (ending) {
    const logCreatedAtMs = Math.round(statSync(paths.stdout, { throwIfNoEntry: false })?.birthtimeMs ?? 0);
    const queuedAtMs = record.earlierAttempts?.at(-1)?.endedAtMs ?? record.submittedAtMs;
    const startedAtMs = record.startedAtMs ?? Math.max(queuedAtMs, logCreatedAtMs);
    const endedAtMs = Math.round(statSync(paths.result).mtimeMs);
    return { outcome: { kind: "finished", ending }, times: { startedAtMs, endedAtMs } };
  }
  if (record.debug) return cancelled("The runtime stopped while it was being debugged.");
  const wasRunning = record.state === "RUNNING" || (record.attempt === 1 && existsSync(paths.stdout));
  return wasRunning ? { outcome: { kind: "preemption" } } : undefined;
}

function cancelled(message: string): RecoveredAttempt {
  return { outcome: { kind: "finished", ending: { state: "CANCELLED", message } } };
}
