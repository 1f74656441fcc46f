import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { deferred } from "../../base/deferred";
import { troupeError } from "../../contracts/errors/errors";
import { describeThrown, locationOf } from "../../contracts/errors/stack";
import type { JobFiles, RunningJob } from "../../contracts/jobs/running-job";
import type { JobInfo } from "../../contracts/jobs/status";
import { DEBUG_ID_PREFIX } from "../../contracts/names";
import { formatTarget } from "../../contracts/target";
import { processHome } from "../../rpc/process-role";
import { jobPaths } from "../../storage/job-folder";
import { BUNDLE_FILE } from "../../storage/workspace";
import { hostBundlesAsGuest, loadExport } from "../bundles";
import type { Client } from "../client";
import { exportsOfLoaded } from "../loaded-modules";
import { environmentIn } from "../namespace";
import { resolveTarget } from "../targets";
import { callableOf, perform } from "./callable";
import { asJob, inTurn, isWithinJob } from "./debug-scope";
import type { JobBackend, JobCall } from "./executor";
import { filesOf, type JobResult, type Submission, type Tracker } from "./job";

interface Prepared extends JobCall {
  readonly environment: NodeJS.ProcessEnv;
}

/** Runs jobs in the caller's own process, when their outcome is first asked for. */
export class DebugBackend implements JobBackend<Prepared> {
  constructor(
    private readonly client: Client,
    private readonly namespace: string,
  ) {}

  prepare(calls: readonly JobCall[]): Prepared[] {
    const environment = environmentIn(this.namespace);
    return calls.map((call) => ({ ...call, environment }));
  }

  async send(prepared: readonly Prepared[], _options: unknown, isArray: boolean): Promise<Tracker[]> {
    const id = DEBUG_ID_PREFIX + randomBytes(6).toString("hex");
    const works = new Map<unknown, Work>();
    for (const { target } of prepared) if (!works.has(target)) works.set(target, await this.#find(target));
    return prepared.map(
      (each, index) => new DebugJob(this.client, each, works.get(each.target) as Work, isArray ? { id, index } : id),
    );
  }

  async #find(target: unknown): Promise<Work> {
    if (typeof target === "function") {
      return { name: target.name || "(anonymous)", load: () => Promise.resolve(target) };
    }
    const { control, workspace } = this.client;
    const ref = resolveTarget(target, workspace.root);
    // A program that Troupe compiled has the file already, and could not load its own a second time.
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

interface Work {
  readonly name: string;
  load(): Promise<unknown>;
}

class DebugJob implements Tracker {
  info: JobInfo;
  readonly paths: JobFiles;
  readonly #ended = deferred();
  #ending!: JobResult;

  constructor(
    private readonly client: Client,
    private readonly call: Prepared,
    private readonly work: Work,
    place: string | NonNullable<JobInfo["array"]>,
  ) {
    const [id, array] = typeof place === "string" ? [place, null] : [`${place.id}_${place.index}`, place];
    this.paths = filesOf(jobPaths(client.workspace.jobFolder(id)));
    this.info = {
      id,
      array,
      target: work.name,
      label: "",
      state: "QUEUED",
      message: "",
      result: "",
      progress: null,
      isDebugRun: false,
      cluster: null,
      attempt: 1,
      pid: null,
      submittedAtMs: Date.now(),
      startedAtMs: null,
      endedAtMs: null,
    };
  }

  refresh(): Promise<void> {
    return Promise.resolve();
  }

  poll(): Promise<void> {
    return isWithinJob(this.info.id) ? this.refresh() : this.wait();
  }

  async wait(): Promise<void> {
    if (isWithinJob(this.info.id)) throw troupeError("CALL_CYCLE", `Job ${this.info.id} waits for itself.`);
    // It may be in line at the top level already, behind the very job that now waits for it. The first turn counts.
    if (this.info.state === "QUEUED") inTurn(() => this.#run());
    await this.#ended.promise;
  }

  ending(): JobResult {
    return this.#ending;
  }

  report(): null {
    return null;
  }

  cancel(): Promise<void> {
    const error = Object.assign(troupeError("JOB_UNCOMPLETED", `Job ${this.info.id} was cancelled before it ran.`), {
      state: "CANCELLED",
    });
    if (this.info.state === "QUEUED") this.#end({ error }, { state: "CANCELLED" });
    return Promise.resolve();
  }

  submission(): Submission {
    return { target: this.call.target, args: this.call.args };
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
      progress: (progress) => (this.info = { ...this.info, progress }),
      saveCheckpoint: () => undefined,
    };
    try {
      this.#end({ value: await asJob(job, this.call.environment, () => this.#perform()) }, { state: "DONE" });
    } catch (error) {
      this.#end(
        { error },
        { state: "FAILED", message: describeThrown(error, this.client.workspace.root), location: locationOf(error) },
      );
    }
  }

  async #perform(): Promise<unknown> {
    try {
      return await perform(callableOf(await this.work.load(), this.work.name), this.call.args);
    } catch (error) {
      console.error(`Job ${this.info.id} failed:`, error);
      // The job has failed with `error`. To stop at the throw itself, have the debugger pause on caught exceptions.
      // eslint-disable-next-line no-debugger -- It pauses only if a debugger is attached.
      debugger;
      throw error;
    }
  }

  #end(ending: JobResult, facts: Partial<JobInfo>): void {
    this.#ending = ending;
    this.info = { ...this.info, ...facts, pid: null, endedAtMs: Date.now() };
    this.#ended.resolve();
  }
}
