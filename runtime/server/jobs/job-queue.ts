import { appendFileSync, existsSync, statSync } from "node:fs";
import { availableParallelism } from "node:os";
import { messageOf } from "../../protocol/errors";
import { Queue } from "../../protocol/queue";
import { hasEnded } from "../../protocol/status";
import type { JobWarning } from "../../protocol/worker";
import type { Services } from "../services";
import type { JobRecord } from "../store/records";
import { type JobEnding, readEnding } from "./job-files";
import type { JobIndex } from "./job-index";
import { type JobDebugging, JobRun } from "./job-run";

/** Runs jobs on this machine: first come, first served, within its CPUs. */
export class JobQueue {
  readonly cpus = availableParallelism();
  readonly running = new Map<string, JobRun>();
  /** It may hold jobs that have been cancelled since, which are passed over. */
  readonly #waiting = new Queue<string>();
  readonly #debugging = new Map<string, JobDebugging>();

  constructor(
    private readonly index: JobIndex,
    private readonly services: Services,
  ) {
    for (const record of index.all()) if (!hasEnded(record.state)) this.#recover(record);
    this.#schedule();
  }

  get isIdle(): boolean {
    return this.#waiting.length === 0 && this.running.size === 0;
  }

  add(records: readonly JobRecord[], debugging: JobDebugging | undefined): void {
    for (const record of records) {
      if (debugging) this.#debugging.set(record.id, debugging);
      // Somebody is sitting in front of a job that is run for the debugger, so it does not queue.
      if (record.debug) this.#start(record);
      else this.#waiting.push(record.id);
    }
    this.#schedule();
  }

  /** A job that waits for another lends its CPUs meanwhile, or a machine full of parents would never start a child. */
  async lending<T>(waiterPid: number, wait: () => Promise<T>): Promise<T> {
    const waiter = [...this.running.values()].find(({ pid }) => pid === waiterPid);
    if (waiter && waiter.waits++ === 0) this.#schedule();
    try {
      return await wait();
    } finally {
      if (waiter) waiter.waits--;
    }
  }

  async cancel(records: readonly JobRecord[]): Promise<void> {
    for (const { id, state } of records) if (state === "QUEUED") this.#end(id, { state: "CANCELLED", message: "" });
    await Promise.all(records.flatMap(({ id }) => this.running.get(id)?.cancel() ?? []));
    this.#schedule();
    await this.index.save();
  }

  /** Ends the running jobs, which the next start of the runtime runs again. */
  async preemptAll(limitMs: number): Promise<void> {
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
    } else if (debug)
      this.#end(id, { state: "CANCELLED", message: "The runtime stopped while it was being debugged." });
    else if (state === "RUNNING" || (this.index.get(id).attempt === 1 && existsSync(paths.stdout)))
      this.#requeue(id, "preemption");
    else this.#waiting.push(id);
  }

  #schedule(): void {
    for (let id; !this.services.stopping.aborted && (id = this.#waiting.peek()); this.#waiting.shift()) {
      if (!this.index.has(id) || this.index.get(id).state !== "QUEUED") continue;
      const record = this.index.get(id);
      const busy = [...this.running].reduce(
        (sum, [other, { waits }]) => sum + (waits > 0 ? 0 : this.index.get(other).cpus),
        0,
      );
      // A job from a larger machine still gets its turn, alone.
      if (busy > 0 && busy + record.cpus > this.cpus) break;
      this.#start(record);
    }
    this.services.changes.notify();
  }

  #start(record: JobRecord): void {
    const { id } = record;
    const debugging = this.#debugging.get(id);
    let run: JobRun;
    try {
      run = new JobRun(
        record,
        this.index.paths(id),
        debugging?.watch.ended.aborted && !record.debug ? undefined : debugging,
        this.services,
      );
    } catch (error) {
      return this.#end(id, { state: "FAILED", message: `it could not be started: ${messageOf(error)}` });
    }
    this.running.set(id, run);
    this.index.update(id, { state: "RUNNING", startedAtMs: record.startedAtMs ?? Date.now() });
    void run.ended.then((ending) => {
      this.running.delete(id);
      if ("requeue" in ending) this.#requeue(id, ending.requeue);
      else this.#end(id, ending);
      // A folder does not tell of an ending that the runner did not write.
      if (!existsSync(this.index.paths(id).result)) void this.index.save();
      this.#schedule();
    });
  }

  #requeue(id: string, why: JobWarning): void {
    const [{ attempt, timeouts, options }, paths] = [this.index.get(id), this.index.paths(id)];
    const from = existsSync(paths.checkpoint) ? "from its checkpoint" : "from the start";
    try {
      const note = `[troupe] The job ${why === "timeout" ? "reached its time limit" : "was pre-empted"}, and runs again ${from}.\n`;
      appendFileSync(options.stderrToStdout ? paths.stdout : paths.stderr, note);
    } catch {
      // If its folder has gone, its next start says so.
    }
    this.index.update(id, { state: "QUEUED", attempt: attempt + 1, timeouts: timeouts + Number(why === "timeout") });
    this.#waiting.push(id);
  }

  #end(id: string, ending: JobEnding): void {
    this.#debugging.delete(id);
    this.index.update(id, { ...ending, endedAtMs: Date.now() });
  }
}
