import { Scrubber } from "../../base/secrets";
import type { JobOptions } from "../../contracts/options/types";
import type { TargetRef } from "../../contracts/target";
import { brief } from "../../views/snapshot";
import type { Client } from "../client";
import type { JobBackend, JobCall } from "./executor";
import type { Tracker } from "./job";
import { QueuedJob } from "./queued-job";

/** The folder and environment that a job is to have. */
export interface Surroundings {
  readonly cwd: string;
  readonly env: Record<string, string>;
}

export interface Destination {
  readonly cluster?: string;
  /** With this, a job skips the queue and waits for that watch's debugger. */
  readonly debugWatch?: string;
}

interface Prepared {
  readonly target: TargetRef;
  readonly args: string;
  readonly labels: string[];
  /** `Surroundings` as JSON, by which the jobs that have the same ones can share them. */
  readonly surroundings: string;
}

const MAX_LABELS = 8;

/** Hands jobs to the runtime, which queues them on this machine or submits them to a cluster. */
export class RuntimeBackend implements JobBackend<Prepared> {
  constructor(
    private readonly client: Client,
    private readonly surroundings: () => Surroundings,
    private readonly destination: Destination,
  ) {}

  prepare(calls: readonly JobCall[]): Prepared[] {
    const now = this.surroundings();
    const surroundings = JSON.stringify(now);
    const scrubber = Scrubber.of(now.env, { all: true });
    return calls.map(({ target, args }) => ({
      ...this.client.describeWork("submit a job", target, args),
      labels: args.slice(0, MAX_LABELS).map((value) => brief(value, scrubber)),
      surroundings,
    }));
  }

  async send(prepared: readonly Prepared[], options: JobOptions, isArray: boolean): Promise<Tracker[]> {
    const distinct = [...new Set(prepared.map(({ surroundings }) => surroundings))];
    const infos = await this.client.control.request("jobs.submit", {
      jobs: prepared.map((job) => ({ ...job, surroundings: distinct.indexOf(job.surroundings) })),
      surroundings: distinct.map((json) => JSON.parse(json) as Surroundings),
      options,
      isArray,
      ...this.destination,
    });
    return infos.map((info) => new QueuedJob(this.client, info));
  }
}
