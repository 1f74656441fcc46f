import { firstLine } from "../../base/words";
import type { JobInfo } from "./status";

type JobOrId = string | { readonly jobId: string };

/** What the option `after` takes. */
export type JobsOrIds = JobOrId | readonly JobOrId[];

export function isJobsOrIds(value: unknown): value is JobsOrIds {
  const idOf = (each: unknown): unknown => (each as { jobId?: unknown } | null | undefined)?.jobId ?? each;
  return [value].flat().every((each) => typeof idOf(each) === "string");
}

export function idsOf(jobs: JobsOrIds = []): string[] {
  return [jobs].flat().map((each) => (typeof each === "string" ? each : each.jobId));
}

/** The message of a job that fails because this job, which it depends on, has ended without being done. */
export function dependencyFailure(dependency: Pick<JobInfo, "id" | "state" | "message" | "failedDependency">): string {
  const { id, state, message, failedDependency } = dependency;
  if (state === "CANCELLED") return `it did not start, because its dependency ${id} was cancelled.`;
  // The message would otherwise grow with each link of a chain.
  const cause = failedDependency === undefined ? firstLine(message) : `it depends on ${failedDependency}.`;
  return `it did not start, because its dependency ${id} failed: ${cause}`;
}
