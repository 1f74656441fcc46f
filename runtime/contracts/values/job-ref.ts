/** What a job is in the arguments of another job, which gets that job's result in its place. */
export interface JobRef {
  readonly kind: "job";
  readonly id: string;
}

/** Marks an object that stands for a job. The symbol is global, so that all copies of the SDK agree. */
export const IS_JOB = Symbol.for("troupe.job");

/** What a `JobRef` is read as, wherever the job's result is not wanted. Submitting it again makes the same dependency. */
export class JobReference {
  constructor(readonly jobId: string) {}

  // eslint-disable-next-line @typescript-eslint/class-literal-property-style -- A spread would copy a field.
  get [IS_JOB](): true {
    return true;
  }
}

/** Whether the value is a `Job` or a `JobReference`. */
export function isJob(value: unknown): value is JobReference {
  return typeof value === "object" && value !== null && IS_JOB in value;
}
