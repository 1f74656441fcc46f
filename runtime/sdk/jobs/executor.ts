import type { JobOptions } from "../../protocol/options";
import type { AnyFunction, Received } from "../calls/handle-types";
import type { Client } from "../client";
import { environmentIn } from "../process-context";
import type { Target } from "../targets";
import { Job } from "./job";

/** Submits jobs to this machine's queue. */
export class Executor {
  /** @internal */
  constructor(
    private readonly client: Client,
    private readonly namespace: string,
    private readonly options: JobOptions,
  ) {}

  /**
   * Runs an exported function as a job, with the code, arguments, environment and working folder as they are now.
   *
   * @example
   * const job = await troupe.executor("local").submit(train, { rate: 0.1 });
   * const model = await job.result();
   */
  submit<F extends AnyFunction>(
    target: F | Target<F>,
    ...args: Parameters<F>
  ): Promise<Job<Received<Awaited<ReturnType<F>>>>>;
  submit<T = unknown>(target: string, ...args: unknown[]): Promise<Job<T>>;
  submit(target: unknown, ...args: unknown[]): Promise<Job> {
    return submitJob(this.client, { target, args, options: this.options, env: environmentIn(this.namespace) });
  }
}

/** @internal */
export interface Submission {
  readonly target: unknown;
  readonly args: unknown[];
  readonly options?: JobOptions;
  readonly cwd?: string;
  readonly env: NodeJS.ProcessEnv;
  /** Whether the job is to wait for a debugger before it begins. */
  readonly debug?: boolean;
}

/** @internal */
export async function submitJob(client: Client, submission: Submission): Promise<Job> {
  const { target, args, options = {}, cwd = process.cwd(), env, debug = false } = submission;
  const work = client.describeWork("submit a job", target, args);
  const params = { ...work, options, cwd, env: { ...env } as Record<string, string>, debug };
  return new Job(client, await client.control.request("jobs.submit", params));
}
