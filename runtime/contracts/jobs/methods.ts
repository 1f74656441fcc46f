import * as z from "zod/mini";
import { pipelineId } from "../data/methods";
import { method, nothing, returns } from "../method";
import { byId, callerEnvironment, targetRef } from "../params";
import { codeVersion } from "./options";
import type { JobInfo } from "./status";

const submittedJob = z.object({
  target: targetRef,
  args: z.base64(),
  /** A few words on each argument. */
  labels: z.array(z.string().check(z.maxLength(500))),
  /** The index of the job's entry in the submission's `surroundings`. */
  surroundings: z.int().check(z.gte(0)),
});

const submission = z.object({
  jobs: z.array(submittedJob).check(z.minLength(1)),
  surroundings: z.array(callerEnvironment),
  options: z.unknown(),
  isArray: z.boolean(),
  cluster: z.optional(z.string()),
  debugWatch: z.optional(z.string()),
});

/** Something that failed and can be run again as a job: a job, a request to a deployment, or a row of a pipeline. */
const failure = z.union([
  z.extend(byId, { kind: z.literal("job") }),
  z.extend(byId, { kind: z.literal("request") }),
  z.object({ kind: z.literal("row"), id: pipelineId, index: z.int().check(z.gte(0)) }),
]);

/** A job that waits for another lends its CPUs meanwhile, so the runtime needs to know which process is waiting. */
const wait = z.extend(byId, { waiterPid: z.int() });

export const jobMethods = {
  "jobs.submit": method({ params: submission, result: returns<JobInfo[]>(), idempotent: false }),
  "jobs.rerun": method({
    params: z.extend(byId, { failed: z.boolean(), code: codeVersion }),
    result: returns<JobInfo[]>(),
    idempotent: false,
  }),
  /** Gives the failed and cancelled jobs of an array, or one such job, a new attempt. The result has only those jobs. */
  "jobs.retry": method({
    params: z.extend(byId, { code: codeVersion }),
    result: returns<JobInfo[]>(),
    idempotent: false,
  }),
  /** Runs a failure again, as a job that waits for the watch's debugger. */
  "jobs.debug": method({
    params: z.object({ watch: z.string(), failure, code: codeVersion }),
    result: returns<JobInfo>(),
    idempotent: false,
  }),
  /** Whether the source of a failure has been edited since it failed. */
  "jobs.hasChanged": method({ params: z.object({ failure }), result: returns<boolean>(), idempotent: false }),
  /** The names of a job's parameters, as far as its source tells. */
  "jobs.parameters": method({ params: byId, result: returns<string[]>(), idempotent: false }),
  "jobs.get": method({ params: byId, result: returns<JobInfo>(), idempotent: true }),
  /** All jobs or, given the id of an array or a job, only those. */
  "jobs.list": method({ params: z.partial(byId), result: returns<JobInfo[]>(), idempotent: true }),
  /** Waits until the job has ended. */
  "jobs.wait": method({ params: wait, result: returns<JobInfo>(), idempotent: true }),
  /** Like `jobs.wait`, but answers at once. */
  "jobs.poll": method({ params: wait, result: returns<JobInfo>(), idempotent: true }),
  /** Takes the id of a job or of an array. */
  "jobs.cancel": method({ params: byId, result: returns<JobInfo[]>(), idempotent: true }),
  /** Takes the id of a job or of an array. */
  "jobs.delete": method({ params: byId, result: nothing, idempotent: false }),
};
