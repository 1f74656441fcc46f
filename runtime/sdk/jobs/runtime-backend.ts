import { Scrubber } from "../../base/secrets";
import { troupeError } from "../../contracts/errors/errors";
import { jobOptions } from "../../contracts/jobs/options";
import { DEBUG_ID_PREFIX } from "../../contracts/names";
import type { JobOptions } from "../../contracts/options/types";
import type { TargetRef } from "../../contracts/target";
import { sharedRefsIn } from "../../contracts/values/find-shared";
import { isJob, type JobRef } from "../../contracts/values/job-ref";
import { accessTo, type UnsettledCall } from "../../contracts/values/shared-ref";
import type { RequestSize } from "../../contracts/values/size-limits";
import { brief } from "../../views/snapshot";
import type { Client } from "../client";
import type { JobBackend, JobCall } from "./executor";
import type { Job, JobTracker } from "./job";
import { QueuedJob } from "./queued-job";

/** The working folder and the variables that a job is to have. */
export interface CallerEnvironment {
  readonly cwd: string;
  readonly env: Record<string, string>;
}

/** Where a backend's jobs run. The default is the queue of this machine. */
export interface JobPlacement {
  readonly cluster?: string;
  /** The id of a watch. A job then skips the queue, and waits for that watch's debugger. */
  readonly debugWatch?: string;
}

interface EncodedCall {
  readonly target: TargetRef;
  readonly args: string;
  /** A few words on each of the first arguments, which tell the members of an array apart in a list. */
  readonly labels: string[];
  /** The working folder and the variables as JSON. Jobs whose JSON is equal share one entry of the request. */
  readonly surroundings: string;
}

const MAX_LABELS = 8;

/** Hands jobs to the runtime, which queues them on this machine or submits them to a cluster. */
export class RuntimeBackend implements JobBackend<EncodedCall> {
  constructor(
    private readonly client: Client,
    private readonly surroundings: () => CallerEnvironment,
    private readonly placement: JobPlacement,
  ) {}

  prepare(calls: readonly JobCall[], size: RequestSize, submission: UnsettledCall): EncodedCall[] {
    const current = this.surroundings();
    const surroundings = JSON.stringify(current);
    const scrubber = Scrubber.of(current.env, { all: true });
    return calls.map(({ target, args }) => {
      const work = this.client.describeWork("submit a job", target, args, this.#refOfJob);
      size.add(work.args.length);
      for (const ref of sharedRefsIn(work.args)) accessTo(this.client.handle(ref))?.holdFor(submission);
      const labels = args.slice(0, MAX_LABELS).map((value) => (isJob(value) ? value.jobId : brief(value, scrubber)));
      return { ...work, labels, surroundings };
    });
  }

  async send(prepared: readonly EncodedCall[], options: JobOptions, isArray: boolean): Promise<JobTracker[]> {
    const distinct = [...new Set(prepared.map(({ surroundings }) => surroundings))];
    const infos = await this.client.control.request("jobs.submit", {
      jobs: prepared.map((job) => ({ ...job, surroundings: distinct.indexOf(job.surroundings) })),
      surroundings: distinct.map((json) => JSON.parse(json) as CallerEnvironment),
      options: this.#withIds(options),
      isArray,
      ...this.placement,
    });
    return infos.map((info) => new QueuedJob(this.client, info));
  }

  readonly #refOfJob = (object: object): JobRef | undefined =>
    isJob(object) ? { kind: "job", id: this.#idOf(object) } : undefined;

  /** The runtime checks the options, but JSON would not carry a job, nor a promise that stands where a job should. */
  #withIds(options: JobOptions): JobOptions {
    const { after } = jobOptions.check({ after: options.after }, "executor options");
    if (after === undefined) return options;
    return { ...options, after: [after].flat().map((each) => (typeof each === "string" ? each : this.#idOf(each))) };
  }

  /** Every workspace has a "job-1", so an id alone could lead to the wrong job. */
  #idOf(job: { readonly jobId: string }): string {
    const { jobId, paths } = job as Partial<Job> & typeof job;
    if (jobId.startsWith(DEBUG_ID_PREFIX)) {
      const message = `A job cannot wait for ${jobId}, which runs in this process. Await its result(), or use one executor for both.`;
      throw troupeError("SUBMISSION_FAILED", message);
    }
    if (paths && paths.folder !== this.client.workspace.jobFolder(jobId)) {
      const message = `A job cannot wait for ${jobId}, which belongs to another runtime. Await its result() first.`;
      throw troupeError("SUBMISSION_FAILED", message);
    }
    return jobId;
  }
}
