import type { JobRecord } from "../store/records";

/** Groups jobs by what they were submitted as: the members of an array go together, and a single job stands alone. */
export function bySubmission<Job>(
  jobs: Iterable<Job>,
  recordOf: (job: Job) => Pick<JobRecord, "id" | "array">,
): Job[][] {
  const groups = new Map<string, Job[]>();
  for (const job of jobs) {
    const { id, array } = recordOf(job);
    const group = groups.get(array?.id ?? id);
    if (group) group.push(job);
    else groups.set(array?.id ?? id, [job]);
  }
  return [...groups.values()];
}
