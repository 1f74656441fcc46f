import { rerunOptions, retryJobOptions } from "../../contracts/jobs/options";
import type { JobInfo } from "../../contracts/jobs/status";
import type { JobTableRow } from "../../contracts/jobs/table";
import { jobTableOptions } from "../../contracts/jobs/table-options";
import type { JobTableOptions, RerunOptions, RetryJobOptions } from "../../contracts/options/types";
import type { Client } from "../client";
import { readJobTable, rowsOf } from "../job-table/job-table";
import type { Job } from "./job";
import { queuedJob } from "./queued-job";

/** The workspace's jobs, whoever submitted them. The debug executor's jobs belong to their process, and are not here. */
export class Jobs {
  /** @internal */
  constructor(private readonly client: Client) {}

  /**
   * The job with this id, which any process may have submitted.
   *
   * @example
   * const result = await (await troupe.jobs.get("job-7")).result();
   */
  async get<T = unknown>(id: string): Promise<Job<T>> {
    return queuedJob(this.client, await this.client.control.request("jobs.get", { id }));
  }

  /** The members of an array, in order. A single job's id gives that job alone. */
  async getArray<T = unknown>(id: string): Promise<Job<T>[]> {
    return this.#toJobs(await this.client.control.request("jobs.list", { id }));
  }

  /**
   * One flat row for each job of an array, or for a single job, with its arguments, result and last metrics as they are now.
   *
   * @example
   * const [best] = await troupe.jobs.table("job-7", { sort: "loss" });
   */
  async table(id: string, options: JobTableOptions = {}): Promise<JobTableRow[]> {
    return rowsOf(await readJobTable(this.client, id, jobTableOptions.check(options, "options of table()")));
  }

  /** All jobs that are kept, oldest first. */
  list(): Promise<JobInfo[]> {
    return this.client.control.request("jobs.list", {});
  }

  /** Submits a job or an array again, with the same arguments, environment and options. Members keep their index. */
  async rerun<T = unknown>(id: string, options: RerunOptions = {}): Promise<Job<T>[]> {
    const { failed, code } = rerunOptions.withDefaults(rerunOptions.check(options, "options of rerun()"));
    return this.#toJobs(await this.client.control.request("jobs.rerun", { id, failed, code }));
  }

  /**
   * Gives each job of an array that has failed, timed out or been cancelled, or one such job, a new attempt under the same
   * id. It skips the steps that are done, and goes on from its checkpoint. The result has only the retried jobs.
   *
   * @example
   * for (const job of await troupe.jobs.retry("job-7")) await job.wait();
   */
  async retry<T = unknown>(id: string, options: RetryJobOptions = {}): Promise<Job<T>[]> {
    const { code } = retryJobOptions.withDefaults(retryJobOptions.check(options, "options of retry()"));
    return this.#toJobs(await this.client.control.request("jobs.retry", { id, code }));
  }

  /** Cancels a job, or all that is left of an array. */
  async cancel(id: string): Promise<void> {
    await this.client.control.request("jobs.cancel", { id });
  }

  /** Removes a job or an array that has ended, with its results and logs. */
  async delete(id: string): Promise<void> {
    await this.client.control.request("jobs.delete", { id });
  }

  #toJobs<T>(infos: readonly JobInfo[]): Job<T>[] {
    return infos.map((info) => queuedJob(this.client, info));
  }
}
