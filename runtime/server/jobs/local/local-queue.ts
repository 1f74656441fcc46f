import { existsSync, statSync } from "node:fs";
import { Queue } from "../../../base/queue";
import { messageOf } from "../../../base/thrown";
import { amountOf, fits, mapAmounts, minus, type Resources } from "../../../contracts/cluster/resources";
import { hasEnded } from "../../../contracts/jobs/status";
import type { JobWarning } from "../../../contracts/worker";
import { readEnvironment, readSubmission, rebased } from "../../../storage/job-folder";
import { describeResources } from "../../../views/resources";
import type { Claim } from "../../cluster/node-resources";
import type { Services } from "../../services";
import type { JobRecord } from "../../store/records";
import { type JobEnding, needsOf, noteRequeue, readEnding } from "../job-files";
import type { JobIndex } from "../job-index";
import { type JobDebugging, JobRun } from "../job-run";
import { ArrayThrottle } from "./array-throttle";
import { SpareRunner, type Surroundings } from "./runner-launcher";
import { nextAttempt } from "../requeue-policy";

const SPARE_DELAY_MS = 20;

/** Runs jobs on this machine: first come, first served, within its CPUs, GPUs and memory. */
export class JobQueue {
  readonly running = new Map<string, JobRun>();
  /** It may hold jobs that have been cancelled since, which are passed over. */
  readonly #waiting = new Queue<string>();
  readonly #blocked = new Set<string>();
  readonly #throttle = new ArrayThrottle();
  readonly #claims = new Map<string, Claim>();
  readonly #debugging = new Map<string, JobDebugging>();
  readonly #spare: SpareRunner;

  constructor(
    private readonly index: JobIndex,
    private readonly services: Services,
  ) {
    this.#spare = new SpareRunner(services.workspace.stateFolder, services.reaper);
    for (const record of index.all()) if (!hasEnded(record.state) && !record.cluster) this.#recover(record);
    services.clusters.machine.changes.subscribe(() => this.#schedule());
    this.#schedule();
  }

  get isIdle(): boolean {
    return this.#waiting.length + this.#blocked.size === 0 && this.running.size === 0;
  }

  add(records: readonly JobRecord[], debugging: JobDebugging | undefined): void {
    for (const record of records) {
      if (debugging) this.#debugging.set(record.id, debugging);
      // Somebody is sitting in front of a job that is run for the debugger, so it does not queue.
      if (record.debug) this.#start(record, undefined);
      else this.#enqueue(record);
    }
    this.#schedule();
  }

  /** A job that waits for another lends its CPUs meanwhile, or a machine full of parents would never start a child. */
  async lending<T>(waiterPid: number, wait: () => Promise<T>): Promise<T> {
    const [id = ""] = [...this.running].find(([, { pid }]) => pid === waiterPid) ?? [];
    const claim = this.#claims.get(id);
    if (claim && claim.loans++ === 0) this.#schedule();
    try {
      return await wait();
    } finally {
      if (claim) claim.loans--;
    }
  }

  /** What a queued job is waiting for. */
  waitReasonOf(record: JobRecord): string {
    if (this.#throttle.holds(record)) {
      return `Waiting for its turn: "maxParallel" is ${record.options.maxParallel ?? 0}.`;
    }
    return `Waiting for ${describeResources(needsOf(record.options))} to be free.`;
  }

  async cancel(records: readonly JobRecord[]): Promise<void> {
    for (const { id, state } of records) if (state === "QUEUED") this.#end(id, { state: "CANCELLED", message: "" });
    await Promise.all(records.flatMap(({ id }) => this.running.get(id)?.cancel() ?? []));
    this.#schedule();
    await this.index.saveCancellation(records);
  }

  /** Ends the running jobs, which the next start of the runtime runs again. */
  async preemptAll(limitMs: number): Promise<void> {
    this.#spare.discard();
    await Promise.all([...this.running.values()].map((run) => run.preempt(limitMs)));
    await this.index.save();
  }

  /** A job that had not ended when the last runtime did. */
  #recover({ id, state, debug, submittedAtMs, startedAtMs }: JobRecord): void {
    const paths = this.index.paths(id);
    const ending = readEnding(paths, this.services.workspace.root);
    if (ending) {
      const endedAtMs = Math.round(statSync(paths.result).mtimeMs);
      this.index.update(id, {
        ...ending,
        endedAtMs,
        startedAtMs:
          startedAtMs ??
          Math.max(submittedAtMs, Math.round(statSync(paths.stdout, { throwIfNoEntry: false })?.birthtimeMs ?? 0)),
      });
    } else if (debug) {
      this.#end(id, { state: "CANCELLED", message: "The runtime stopped while it was being debugged." });
    } else if (state === "RUNNING" || (this.index.get(id).attempt === 1 && existsSync(paths.stdout))) {
      this.#requeue(id, "preemption");
    } else this.#enqueue(this.index.get(id));
  }

  #enqueue(record: JobRecord): void {
    if (this.#throttle.admit(record)) this.#waiting.push(record.id);
  }

  #schedule(): void {
    const { stopping, clusters, changes } = this.services;
    for (const id of this.#blocked) if (!stopping.aborted && this.#offer(id)) this.#blocked.delete(id);
    for (let id; !stopping.aborted && (id = this.#waiting.peek()); this.#waiting.shift()) {
      if (this.#offer(id)) continue;
      // Other jobs end, and it may wait its turn. What an actor holds may never be free, and must not hold up the queue.
      const { total } = clusters.machine;
      if (fits(this.#needsOf(id), minus(total, clusters.machine.used("actor")))) break;
      this.#blocked.add(id);
    }
    changes.notify();
  }

  /** Starts the job if there is room for it. Says whether it has no more need to wait. */
  #offer(id: string): boolean {
    if (!this.index.has(id) || this.index.get(id).state !== "QUEUED") return true;
    const { machine } = this.services.clusters;
    const needs = this.#needsOf(id);
    if (!machine.hasRoomFor("job", needs)) return false;
    this.#start(this.index.get(id), machine.take("job", needs));
    return true;
  }

  /** A job from a larger machine still gets its turn, alone. */
  #needsOf(id: string): Resources {
    const { total } = this.services.clusters.machine;
    return mapAmounts(needsOf(this.index.get(id).options), (amount, name) => Math.min(amount, amountOf(total, name)));
  }

  #start(record: JobRecord, claim: Claim | undefined): void {
    const { id } = record;
    const paths = this.index.paths(id);
    const debugging = this.#debugging.get(id);
    const { workspace, reaper, changes, stopping } = this.services;
    let run: JobRun;
    let surroundings: Surroundings;
    try {
      const submission = readSubmission(paths);
      surroundings = {
        cwd: rebased(submission.cwd, submission, workspace.root),
        env: { ...readEnvironment(paths), ...claim?.env },
      };
      run = new JobRun(record, paths, {
        ...surroundings,
        root: workspace.root,
        flags: [`--root=${workspace.root}`],
        reaper,
        spare: this.#spare,
        onProgress: () => changes.notify(),
        debugging: debugging?.watch.ended.aborted && !record.debug ? undefined : debugging,
      });
    } catch (error) {
      this.#end(id, { state: "FAILED", message: `it could not be started: ${messageOf(error)}` });
      // Releasing it schedules, which must not nest as deep as a queue of such jobs is long.
      return queueMicrotask(() => claim?.release());
    }
    if (claim) this.#claims.set(id, claim);
    this.running.set(id, run);
    this.index.update(id, { state: "RUNNING", startedAtMs: record.startedAtMs ?? Date.now() });
    void run.ended.then((ending) => {
      this.running.delete(id);
      this.#claims.delete(id);
      if ("requeue" in ending) this.#requeue(id, ending.requeue);
      else this.#end(id, ending);
      // A folder does not tell of an ending that the runner did not write.
      if (!existsSync(this.index.paths(id).result)) void this.index.save();
      claim?.release();
      changes.notify();
      // Starting a process blocks for a moment, so those who wait for the result hear of it first.
      setTimeout(() => this.isIdle && !stopping.aborted && this.#spare.prepare(surroundings), SPARE_DELAY_MS).unref();
    });
  }

  #requeue(id: string, why: JobWarning): void {
    const record = this.index.get(id);
    const note = noteRequeue(this.index.paths(id), record.options, why);
    this.services.events.add("restart", `Job ${id} ${note}`, `job/${id}`);
    this.#enqueue(this.index.update(id, { state: "QUEUED", ...nextAttempt(record, why) }));
  }

  #end(id: string, ending: JobEnding): void {
    this.#debugging.delete(id);
    const next = this.#throttle.leave(this.index.update(id, { ...ending, endedAtMs: Date.now() }));
    if (next !== undefined) this.#waiting.push(next);
  }
}
