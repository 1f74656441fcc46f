import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { deferred, ignore } from "../../base/deferred";
import { troupeError } from "../../contracts/errors/errors";
import { describeThrown, locationOf } from "../../contracts/errors/stack";
import { dependencyFailure, idsOf, type JobsOrIds } from "../../contracts/jobs/dependencies";
import { jobOptions } from "../../contracts/jobs/options";
import type { JobFiles, RunningJob } from "../../contracts/jobs/running-job";
import type { JobInfo } from "../../contracts/jobs/status";
import { DEBUG_ID_PREFIX } from "../../contracts/names";
import type { JobOptions } from "../../contracts/options/types";
import { formatTarget } from "../../contracts/target";
import { isJob } from "../../contracts/values/job-ref";
import { holdersOfObjects } from "../../contracts/values/object-graph";
import { replaceObjects, withSharedValues } from "../../contracts/values/replace-shared";
import { processHome } from "../../rpc/process-role";
import { readJobEnvFile } from "../../storage/job-env-file";
import { jobPaths, type JobPaths } from "../../storage/job-folder";
import { appendMetrics } from "../../storage/job-metrics";
import { BUNDLE_FILE } from "../../storage/workspace";
import { hostBundlesAsGuest, loadExport } from "../bundles";
import type { Client } from "../client";
import { exportsOfLoaded } from "../loaded-modules";
import { environmentIn } from "../namespace";
import { resolveTarget } from "../targets";
import { callableOf, perform } from "./callable";
import { asJob, inTurn, isWithinJob } from "./debug-scope";
import type { JobBackend, JobCall } from "./executor";
import { filesOf, type Job, type JobResult, type JobTracker, type Submission } from "./job";
import { Jobs } from "./jobs";

/** A call, with the variables as they were when it was submitted. */
interface DebugCall extends JobCall {
  readonly environment: NodeJS.ProcessEnv;
  /** The arguments with their shared values, which are read at once, since the job may run after their release. */
  readonly received: Promise<unknown[]>;
  /** The jobs in the arguments. */
  readonly inputs: readonly Job[];
}

/** A job's function or class. It is loaded only when the job runs, so that a failure to load is the job's failure. */
interface JobCode {
  readonly name: string;
  load(): Promise<unknown>;
}

/**
 * Runs jobs in the caller's own process, when their outcome is first asked for. Such a job has no time limit and cannot
 * be pre-empted, so it has exactly one attempt, and its checkpoints and steps are not kept.
 */
export class DebugBackend implements JobBackend<DebugCall> {
  constructor(
    private readonly client: Client,
    private readonly namespace: string,
  ) {}

  prepare(calls: readonly JobCall[]): DebugCall[] {
    const environment = environmentIn(this.namespace);
    return calls.map((call) => {
      const received = withSharedValues(call.args);
      // `send` reports the failure, but a batch may never be sent.
      received.catch(ignore);
      const inputs = [...holdersOfObjects(call.args).keys()].filter(isJob) as unknown as Job[];
      return { ...call, environment, received, inputs };
    });
  }

  async send(prepared: readonly DebugCall[], options: JobOptions, isArray: boolean): Promise<JobTracker[]> {
    const { after, envFile } = jobOptions.check({ after: options.after, envFile: options.envFile }, "executor options");
    const awaited = await findJobs(this.client, after);
    const fromFile = readJobEnvFile({ envFile }, this.client.workspace.root);
    const id = DEBUG_ID_PREFIX + randomBytes(6).toString("hex");
    const codeByTarget = new Map<unknown, JobCode>();
    for (const { target, received } of prepared) {
      await received;
      if (!codeByTarget.has(target)) codeByTarget.set(target, await this.#find(target));
    }
    return prepared.map((call, index) => {
      const identity = isArray ? { id: `${id}_${index}`, array: { id, index } } : { id, array: null };
      const whole = { ...call, environment: { ...call.environment, ...fromFile }, after: awaited };
      return new DebugJob(this.client, whole, codeByTarget.get(call.target) as JobCode, identity);
    });
  }

  async #find(target: unknown): Promise<JobCode> {
    if (typeof target === "function") {
      return { name: target.name || "(anonymous)", load: () => Promise.resolve(target) };
    }
    const { control, workspace } = this.client;
    const ref = resolveTarget(target, workspace.root);
    // A program that Troupe compiled may hold the file already. If that is the program's own file, loading it a second
    // time would run the program again.
    const exports = processHome() && exportsOfLoaded(ref.file);
    const loaded = (exports as Record<string, unknown> | undefined)?.[ref.exportName];
    if (typeof loaded === "function") return this.#find(loaded);
    const code = await control.request("pool.freeze", { target: ref });
    hostBundlesAsGuest(workspace.root);
    return {
      name: formatTarget(code),
      load: () => loadExport(join(workspace.bundleFolder(code.bundle), BUNDLE_FILE), code),
    };
  }
}

/** The jobs that `after` names. An id is that of one of the runtime's jobs or arrays. */
async function findJobs(client: Client, after: JobsOrIds = []): Promise<Job[]> {
  const find = async (each: unknown): Promise<Job[]> =>
    isJob(each) && "tracker" in each
      ? [each as unknown as Job]
      : new Jobs(client).getArray(idsOf(each as JobsOrIds)[0] as string);
  return (await Promise.all([after].flat().map(find))).flat();
}

/** One job of the debug executor. It has no record in the runtime, and its folder holds only its logs. */
class DebugJob implements JobTracker {
  info: JobInfo;
  readonly paths: JobFiles;
  readonly #paths: JobPaths;
  readonly #ended = deferred();
  #result!: JobResult;

  constructor(
    private readonly client: Client,
    private readonly call: DebugCall & { readonly after: readonly Job[] },
    private readonly code: JobCode,
    { id, array }: Pick<JobInfo, "id" | "array">,
  ) {
    this.#paths = jobPaths(client.workspace.jobFolder(id));
    this.paths = filesOf(this.#paths);
    this.info = {
      id,
      array,
      target: code.name,
      label: "",
      state: "QUEUED",
      message: "",
      result: "",
      progress: null,
      isDebugRun: false,
      cluster: null,
      repeats: null,
      schedule: null,
      attempt: 1,
      earlierAttempts: [],
      steps: null,
      pid: null,
      submittedAtMs: Date.now(),
      startedAtMs: null,
      endedAtMs: null,
    };
  }

  refresh(): Promise<void> {
    return Promise.resolve();
  }

  /** The job runs only when it is waited for, so a caller that polls would otherwise poll for ever. */
  poll(): Promise<void> {
    return isWithinJob(this.info.id) ? this.refresh() : this.wait();
  }

  async wait(): Promise<void> {
    if (isWithinJob(this.info.id)) throw troupeError("CALL_CYCLE", `Job ${this.info.id} waits for itself.`);
    const hasDependencies = this.call.after.length + this.call.inputs.length > 0;
    if (hasDependencies && this.info.state === "QUEUED") await this.#awaitDependencies();
    // This job may be in line at the top level already, behind the very job that waits for it here. So it lines up once
    // more, and runs at whichever turn comes first.
    if (this.info.state === "QUEUED") inTurn(() => this.#run());
    await this.#ended.promise;
  }

  ending(): JobResult {
    return this.#result;
  }

  report(): null {
    return null;
  }

  /** A job that has begun cannot be stopped, because it runs in this very process. */
  cancel(): Promise<void> {
    if (this.info.state === "QUEUED") {
      const error = troupeError("JOB_UNCOMPLETED", `Job ${this.info.id} was cancelled before it ran.`);
      this.#end({ error: Object.assign(error, { state: "CANCELLED" }) }, { state: "CANCELLED" });
    }
    return Promise.resolve();
  }

  submission(): Submission {
    return { target: this.call.target, args: this.call.args };
  }

  /** This comes before the job's turn, because the jobs that it depends on need turns of their own. */
  async #awaitDependencies(): Promise<void> {
    for (const job of [...this.call.after, ...this.call.inputs]) {
      await job.wait();
      if (job.state === "DONE" || this.info.state !== "QUEUED") continue;
      const message = dependencyFailure(job.tracker.info);
      const error = troupeError("JOB_FAILED", `Job ${this.info.id} failed: ${message}`);
      this.#end({ error }, { state: "FAILED", message, failedDependency: job.jobId });
      return;
    }
  }

  async #run(): Promise<void> {
    if (this.info.state !== "QUEUED") return;
    this.info = { ...this.info, state: "RUNNING", pid: process.pid, startedAtMs: Date.now() };
    const { id, array } = this.info;
    const job: RunningJob = {
      id,
      array: array ?? undefined,
      cluster: "debug",
      attempt: 1,
      paths: this.paths,
      progress: (progress) => {
        this.info = { ...this.info, progress };
      },
      step: async (_name, work) => await work(),
      logMetrics: (values) => appendMetrics(this.#paths.metrics, { attempt: 1, atMs: Date.now(), values }),
      saveCheckpoint: () => undefined,
    };
    try {
      const value = await asJob(job, this.call.environment, () => this.#perform());
      this.#end({ value }, { state: "DONE" });
    } catch (error) {
      const message = describeThrown(error, this.client.workspace.root);
      this.#end({ error }, { state: "FAILED", message, location: locationOf(error) });
    }
  }

  async #perform(): Promise<unknown> {
    try {
      const callable = callableOf(await this.code.load(), this.code.name);
      const args = await replaceObjects(await this.call.received, isJob, (job) => (job as Job).result());
      return await perform(callable, args);
    } catch (error) {
      console.error(`Job ${this.info.id} failed:`, error);
      // The job has failed with `error`. To stop at the throw itself, have the debugger pause on caught exceptions.
      // eslint-disable-next-line no-debugger -- It pauses only if a debugger is attached.
      debugger;
      throw error;
    }
  }

  #end(result: JobResult, facts: Partial<JobInfo>): void {
    this.#result = result;
    this.info = { ...this.info, ...facts, pid: null, endedAtMs: Date.now() };
    this.#ended.resolve();
  }
}
