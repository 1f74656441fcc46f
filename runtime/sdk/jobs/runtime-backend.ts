import { Scrubber } from "../../base/secrets";
import type { JobOptions } from "../../contracts/options/types";
import type { TargetRef } from "../../contracts/target";
import { sharedRefsIn } from "../../contracts/values/find-shared";
import { accessTo, type UnsettledCall } from "../../contracts/values/shared-ref";
import type { RequestSize } from "../../contracts/values/size-limits";
import { brief } from "../../views/snapshot";
import type { Client } from "../client";
import type { JobBackend, JobCall } from "./executor";
import type { JobTracker } from "./job";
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
      const work = this.client.describeWork("submit a job", target, args);
      size.add(work.args.length);
      for (const ref of sharedRefsIn(work.args)) accessTo(this.client.handle(ref))?.holdFor(submission);
      return { ...work, labels: args.slice(0, MAX_LABELS).map((value) => brief(value, scrubber)), surroundings };
    });
  }

  async send(prepared: readonly EncodedCall[], options: JobOptions, isArray: boolean): Promise<JobTracker[]> {
    const distinct = [...new Set(prepared.map(({ surroundings }) => surroundings))];
    const infos = await this.client.control.request("jobs.submit", {
      jobs: prepared.map((job) => ({ ...job, surroundings: distinct.indexOf(job.surroundings) })),
      surroundings: distinct.map((json) => JSON.parse(json) as CallerEnvironment),
      options,
      isArray,
      ...this.placement,
    });
    return infos.map((info) => new QueuedJob(this.client, info));
  }
}
