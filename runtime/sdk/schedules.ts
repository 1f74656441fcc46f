import type { ScheduleInfo } from "../contracts/schedules/status";
import type { Client } from "./client";
import type { Job } from "./jobs/job";
import { queuedJob } from "./jobs/queued-job";

/** The schedules that `troupe.json` declares, once it has been deployed. */
export class Schedules {
  /** @internal */
  constructor(private readonly client: Client) {}

  /** Each schedule, with its next and its last run. */
  list(): Promise<ScheduleInfo[]> {
    return this.client.control.request("schedules.list", {});
  }

  /**
   * Starts a run now, even if the schedule is paused. Rejects while an earlier run has not ended.
   *
   * @example
   * const job = await troupe.schedules.run("nightly");
   * console.log(await job.result());
   */
  async run<T = unknown>(name: string): Promise<Job<T>> {
    return queuedJob(this.client, await this.client.control.request("schedules.run", { name }));
  }

  /** Starts no more runs until `resume`, even after a restart or a deploy. A run that is under way goes on. */
  pause(name: string): Promise<ScheduleInfo> {
    return this.client.control.request("schedules.pause", { name });
  }

  /** Goes on with the next time. The times that have passed during the pause are not made up for. */
  resume(name: string): Promise<ScheduleInfo> {
    return this.client.control.request("schedules.resume", { name });
  }
}
