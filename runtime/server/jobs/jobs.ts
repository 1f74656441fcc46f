import { appendFileSync, existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { type JobPaths, jobPaths } from "../../io/job-folder";
import type { LogSource, Params } from "../../protocol/control";
import { ignore } from "../../protocol/deferred";
import { messageOf, troupeError } from "../../protocol/errors";
import { count } from "../../protocol/format";
import { check, jobOptions } from "../../protocol/option-schemas";
import { Queue } from "../../protocol/queue";
import { hasEnded, type JobInfo } from "../../protocol/status";
import { formatTarget } from "../../protocol/target";
import type { Services } from "../services";
import type { JobRecord } from "../store/records";
import { type JobEnding, readEnding, writeJobFolder } from "./job-files";
import { JobRun } from "./job-run";

const MAX_ENDED_JOBS = 1000;

/** The local job queue: first come, first served, within the machine's CPUs. */
export class Jobs {
  readonly #records = new Map<string, JobRecord>();
  readonly #queued = new Queue<string>();
  readonly #running = new Map<string, JobRun>();
  readonly #cpus = availableParallelism();
  #lastNumber = 0;

  constructor(private readonly services: Services) {
    for (const record of services.store.all("jobs")) {
      this.#records.set(record.id, record);
      this.#lastNumber = Math.max(this.#lastNumber, Number(/\d+/.exec(record.id)?.[0] ?? 0));
      if (!hasEnded(record.state)) this.#recover(record);
    }
    this.#schedule();
  }

  get isIdle(): boolean {
    return this.#queued.length === 0 && this.#running.size === 0;
  }

  async submit({ target, args, options, cwd, env, debug }: Params<"jobs.submit">): Promise<JobInfo> {
    const { bundler, store, workspace } = this.services;
    const { cpus = 1 } = check(jobOptions, options, "executor options");
    if (cpus > this.#cpus) {
      const message = `The job asks for ${cpus} CPUs, and this machine has ${this.#cpus}, so it could never start. Ask for fewer.`;
      throw troupeError("SUBMISSION_FAILED", message);
    }
    const code = await bundler.freeze(target);
    const id = this.#newId();
    const times = { submittedAtMs: Date.now(), startedAtMs: null, endedAtMs: null };
    const record: JobRecord = { id, code, cpus, debug, state: "QUEUED", message: "", ...times };
    try {
      await writeJobFolder(this.#paths(id), { id, code, args, cwd, root: workspace.root }, env, workspace);
      await store.put("jobs", record);
    } catch (cause) {
      await rm(this.#paths(id).folder, { recursive: true, force: true });
      throw troupeError("SUBMISSION_FAILED", `The job could not be stored: ${messageOf(cause)}`, { cause });
    }
    this.#records.set(id, record);
    // Somebody is sitting in front of a job that is being debugged, so it does not queue.
    if (debug) this.#start(record);
    else this.#queued.push(id);
    this.#schedule();
    return this.get(id);
  }

  get(id: string): JobInfo {
    const { code, cpus, state, message, location, submittedAtMs, startedAtMs, endedAtMs } = this.#existing(id);
    return {
      id,
      target: formatTarget(code),
      state,
      message: state === "QUEUED" ? `Waiting for ${count(cpus, "free CPU")}.` : message,
      location,
      pid: this.#running.get(id)?.pid ?? null,
      submittedAtMs,
      startedAtMs,
      endedAtMs,
    };
  }

  status(): JobInfo[] {
    return [...this.#records.keys()].map((id) => this.get(id));
  }

  /** A job that waits for another lends its CPUs meanwhile, or a machine full of parents would never start a child. */
  async wait(id: string, waiterPid: number, signal: AbortSignal): Promise<JobInfo> {
    const waiter = [...this.#running.values()].find(({ pid }) => pid === waiterPid);
    if (waiter && waiter.waits++ === 0) this.#schedule();
    try {
      return await this.services.changes.until(() => hasEnded(this.#existing(id).state) && this.get(id), signal);
    } finally {
      if (waiter) waiter.waits--;
    }
  }

  async cancel(id: string): Promise<JobInfo> {
    if (this.#queued.remove(id)) this.#end(id, { state: "CANCELLED", message: "" });
    await this.#running.get(id)?.cancel();
    await this.services.store.settled();
    return this.get(id);
  }

  inspector(id: string, signal: AbortSignal): Promise<string> {
    return this.services.changes.until(() => {
      const { state, message } = this.#existing(id);
      if (hasEnded(state))
        throw troupeError("JOB_UNCOMPLETED", `Job ${id} ended before a debugger could attach: ${message}`);
      return this.#running.get(id)?.inspectorUrl;
    }, signal);
  }

  release(id: string): void {
    this.#running.get(id)?.release();
  }

  logsOf(id: string): LogSource[] {
    const { stdout, stderr } = this.#paths(id);
    const record = this.#records.get(id);
    return record ? [stdout, stderr].map((path) => ({ label: "", path, isComplete: hasEnded(record.state) })) : [];
  }

  /** Kills the running jobs and leaves their records, so that the next start runs them again. */
  async interruptAll(): Promise<void> {
    await Promise.all([...this.#running.values()].map((run) => run.kill()));
  }

  /** Removes the oldest of the jobs that have ended, with their folders. */
  async prune(): Promise<void> {
    const old = [...this.#records.values()].filter(({ state }) => hasEnded(state)).slice(0, -MAX_ENDED_JOBS);
    await Promise.all(old.map(({ id }) => this.services.store.remove("jobs", id)));
    for (const { id } of old) {
      this.#records.delete(id);
      await rm(this.#paths(id).folder, { recursive: true, force: true });
    }
    if (old.length > 0) this.services.changes.notify();
  }

  /** A job that had not ended when the last runtime did. */
  #recover({ id, state, debug }: JobRecord): void {
    const paths = this.#paths(id);
    const ending = readEnding(paths, this.services.workspace.root);
    if (ending) return this.#end(id, ending);
    if (debug)
      return this.#end(id, { state: "CANCELLED", message: "The runtime stopped while it was being debugged." });
    if (state === "RUNNING" && existsSync(paths.folder)) {
      appendFileSync(
        paths.stderr,
        "[troupe] The runtime stopped during this job, which now runs again from the start.\n",
      );
    }
    this.#update(id, { state: "QUEUED", startedAtMs: null });
    this.#queued.push(id);
  }

  #schedule(): void {
    for (let id; !this.services.stopping.aborted && (id = this.#queued.peek());) {
      const record = this.#existing(id);
      const busy = [...this.#running].reduce(
        (sum, [other, { waits }]) => sum + (waits > 0 ? 0 : this.#existing(other).cpus),
        0,
      );
      // A job from a larger machine still gets its turn, alone.
      if (busy > 0 && busy + record.cpus > this.#cpus) break;
      this.#queued.shift();
      this.#start(record);
    }
    this.services.changes.notify();
  }

  #start({ id, debug }: JobRecord): void {
    let run: JobRun;
    try {
      run = new JobRun(this.#paths(id), debug, this.services);
    } catch (error) {
      return this.#end(id, { state: "FAILED", message: `it could not be started: ${messageOf(error)}` });
    }
    this.#running.set(id, run);
    this.#update(id, { state: "RUNNING", startedAtMs: Date.now() });
    void run.ended.then((ending) => {
      this.#running.delete(id);
      if (this.services.stopping.aborted) return;
      this.#end(id, ending);
      this.#schedule();
    });
  }

  #end(id: string, ending: JobEnding): void {
    this.#update(id, { ...ending, endedAtMs: Date.now() });
    this.services.changes.notify();
  }

  /** Nobody waits for this write: should it be lost, the job's folder still tells the truth. */
  #update(id: string, changes: Partial<JobRecord>): void {
    const record = { ...this.#existing(id), ...changes };
    this.#records.set(id, record);
    this.services.store.put("jobs", record).catch(ignore);
  }

  #existing(id: string): JobRecord {
    const record = this.#records.get(id);
    if (record) return record;
    throw troupeError("JOB_NOT_FOUND", `There is no job "${id}". "troupe job list" shows the jobs that are kept.`);
  }

  #newId(): string {
    for (;;) {
      const id = `job-${++this.#lastNumber}`;
      if (!existsSync(this.#paths(id).folder)) return id;
    }
  }

  #paths(id: string): JobPaths {
    return jobPaths(this.services.workspace.jobFolder(id));
  }
}
