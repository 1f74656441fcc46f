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
