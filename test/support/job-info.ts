import type { JobInfo } from "../../runtime/contracts/jobs/status";

/** A job as the status has it. An id such as `job-1_0` makes it a member of an array. */
export function jobInfo(id: string, state: JobInfo["state"], changes: Partial<JobInfo> = {}): JobInfo {
  const [arrayId, index] = id.split("_") as [string, string?];
  return {
    id,
    state,
    array: index === undefined ? null : { id: arrayId, index: Number(index) },
    target: "a.ts:fit",
    label: index ?? "",
    result: "",
    progress: null,
    cluster: null,
    isDebugRun: Boolean(changes.repeats),
    repeats: null,
    schedule: null,
    attempt: 1,
    earlierAttempts: [],
    steps: null,
    message: state === "FAILED" ? "RangeError: no" : "",
    pid: null,
    submittedAtMs: 1,
    startedAtMs: state === "QUEUED" ? null : 1,
    endedAtMs: state === "QUEUED" || state === "RUNNING" ? null : 2,
    ...changes,
  };
}

/** The changes that make a job's attempt its second, after a first that failed. */
export const RETRIED: Partial<JobInfo> = {
  attempt: 2,
  earlierAttempts: [{ attempt: 1, state: "FAILED", message: "RangeError: no", endedAtMs: 2 }],
};
