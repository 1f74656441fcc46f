import type { JobInfo } from "../../protocol/status";
import type { Client } from "../client";
import { Job } from "./job";

/** The workspace's jobs, whoever submitted them. */
export class Jobs {
  /** @internal */
  constructor(private readonly client: Client) {}

  /**
   * @example
   * const result = await (await troupe.jobs.get("job-7")).result();
   */
  async get<T = unknown>(id: string): Promise<Job<T>> {
    return new Job(this.client, await this.client.control.request("jobs.get", { id }));
  }

  /** All jobs that are kept, oldest first. */
  list(): Promise<JobInfo[]> {
    return this.client.control.request("jobs.list", {});
  }
}
