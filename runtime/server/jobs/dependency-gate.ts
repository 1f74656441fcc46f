import { messageOf } from "../../base/thrown";
import { troupeError } from "../../contracts/errors/errors";
import { dependencyFailure } from "../../contracts/jobs/dependencies";
import { hasEnded, hasEndedUndone } from "../../contracts/jobs/status";
import { jobIdsIn } from "../../contracts/values/find-shared";
import { readSubmission } from "../../storage/job-folder";
import type { Services } from "../services";
import type { JobRecord } from "../store/records";
import { bySubmission } from "./by-submission";
import { forEachFolder, shareResults } from "./job-folders";
import type { JobIndex } from "./job-index";
import type { FindQueue } from "./job-queue";
import type { JobDebugging } from "./job-run";

interface HeldJob {
  readonly id: string;
  readonly dependencies: readonly string[];
  readonly debugging: JobDebugging | undefined;
  /** The dependencies that were not done when they were last looked at. */
  awaited: readonly string[];
  /** Set from when all of its dependencies are done until its queue has the job. */
  isLeaving: boolean;
}

/** How a job or a whole array stands, for the jobs that depend on it. */
type Standing =
  { readonly kind: "done" | "unfinished" } | { readonly kind: "failed"; readonly id: string; readonly reason: string };

const MAX_NAMED = 3;

/**
 * Stands between a new job and its queue, and holds the job back until the jobs that it depends on are done. A held job
 * has no process, no claim on a CPU and no task on a cluster.
 *
 * A record has `dependencies` until its job is let through. By then the results that the job takes as arguments are in
 * its own folder, so no later attempt needs the other jobs.
 */
export class DependencyGate {
  readonly #held = new Map<string, HeldJob>();
  /** The held jobs, by the id of each job or array that they depend on. */
  readonly #dependents = new Map<string, Set<HeldJob>>();
  /** The held jobs that the next review is to look at. */
  readonly #stale = new Set<HeldJob>();

  constructor(
    private readonly index: JobIndex,
    private readonly queueOf: FindQueue,
    private readonly services: Pick<Services, "clock" | "changes">,
  ) {
    index.subscribe(({ id, array, state }) => {
      if (!hasEnded(state)) return;
      for (const key of [id, array?.id ?? ""]) {
        for (const job of this.#dependents.get(key) ?? []) this.#reviewSoon(job);
      }
    });
  }

  get isIdle(): boolean {
    return this.#held.size === 0;
  }

  holdsJobFor(cluster: string): boolean {
    return [...this.#held.keys()].some((id) => this.index.get(id).cluster?.name === cluster);
  }

  /** Takes charge of jobs of one submission that are in the index. Those that depend on nothing go on at once. */
  add(records: readonly JobRecord[], debugging?: JobDebugging): void {
    const free = records.filter(({ dependencies }) => !dependencies);
    if (free.length > 0) this.queueOf(free[0]?.cluster?.name).add(free, debugging);
    for (const { id, dependencies } of records) {
      if (dependencies) this.#hold({ id, dependencies, debugging, awaited: dependencies, isLeaving: false });
    }
  }

  /** Ends those of the jobs that are held here. The caller saves their records. */
  cancel(records: readonly JobRecord[]): void {
    for (const { id } of records) {
      const job = this.#held.get(id);
      if (job) this.#end(job, { state: "CANCELLED", message: "" });
    }
  }

  /** The id of a held job that depends on one of these jobs, which therefore must not be removed. */
  findDependent(records: readonly Pick<JobRecord, "id" | "array">[]): string | undefined {
    for (const { id, array } of records) {
      const [dependent] = this.#dependents.get(id) ?? this.#dependents.get(array?.id ?? "") ?? [];
      if (dependent) return dependent.id;
    }
    return undefined;
  }

  /** What the job is waiting for, if it is held here. */
  waitReasonOf(id: string): string | undefined {
    const awaited = this.#held.get(id)?.awaited;
    if (!awaited) return undefined;
    const others = awaited.length > MAX_NAMED ? ` and ${awaited.length - MAX_NAMED} more` : "";
    return `Waiting for ${awaited.slice(0, MAX_NAMED).join(", ")}${others} to be done.`;
  }

  #hold(job: HeldJob): void {
    this.#held.set(job.id, job);
    for (const id of job.dependencies) this.#dependents.set(id, (this.#dependents.get(id) ?? new Set()).add(job));
    this.#reviewSoon(job);
  }

  #forget(job: HeldJob): void {
    this.#held.delete(job.id);
    for (const id of job.dependencies) {
      const dependents = this.#dependents.get(id);
      dependents?.delete(job);
      if (dependents?.size === 0) this.#dependents.delete(id);
    }
  }

  #isHeld(job: HeldJob): boolean {
    return this.#held.get(job.id) === job;
  }

  #end(job: HeldJob, ending: Partial<JobRecord>): void {
    this.#forget(job);
    this.index.update(job.id, { ...ending, endedAtMs: this.services.clock.epochMs() });
  }

  /** Many jobs may end together, as when an array is cancelled, and one review then serves them all. */
  #reviewSoon(job: HeldJob): void {
    if (this.#stale.size === 0) queueMicrotask(() => this.#review());
    this.#stale.add(job);
  }

  #review(): void {
    const jobs = [...this.#stale].filter((job) => this.#isHeld(job) && !job.isLeaving);
    this.#stale.clear();
    const known = new Map<string, Standing>();
    const standingOf = (id: string): Standing => {
      if (!known.has(id)) known.set(id, this.#standingOf(id));
      return known.get(id) as Standing;
    };
    for (const job of jobs) {
      const failed = job.awaited.map(standingOf).find((standing) => standing.kind === "failed");
      const awaited = job.awaited.filter((id) => standingOf(id).kind !== "done");
      if (failed) this.#end(job, { state: "FAILED", message: failed.reason, failedDependency: failed.id });
      else if (awaited.length > 0) job.awaited = awaited;
      else job.isLeaving = true;
    }
    this.services.changes.notify();
    const leaving = jobs.filter(({ isLeaving }) => isLeaving);
    if (leaving.length > 0) void this.#letThrough(leaving);
  }

  #standingOf(dependency: string): Standing {
    if (!this.index.hasJobOrArray(dependency)) {
      return {
        kind: "failed",
        id: dependency,
        reason: `it did not start, because its dependency ${dependency} is no longer kept.`,
      };
    }
    const records = this.index.select(dependency);
    const failed = records.find(({ state }) => hasEndedUndone(state));
    if (!failed) return { kind: records.every(({ state }) => state === "DONE") ? "done" : "unfinished" };
    return { kind: "failed", id: failed.id, reason: dependencyFailure(failed) };
  }

  async #letThrough(jobs: readonly HeldJob[]): Promise<void> {
    await forEachFolder(jobs, async (job) => {
      try {
        await this.#takeResults(job);
      } catch (error) {
        if (this.#isHeld(job)) {
          this.#end(job, { state: "FAILED", message: `it could not be started: ${messageOf(error)}` });
        }
      }
    });
    const stillHeld = (): HeldJob[] => jobs.filter((job) => this.#isHeld(job));
    for (const { id } of stillHeld()) this.index.update(id, { dependencies: undefined });
    // A runtime that found the job still held after a crash would start it again, even if it had been done by then.
    await this.index.save();
    for (const together of bySubmission(stillHeld(), ({ id }) => this.index.get(id))) {
      for (const job of together) this.#forget(job);
      this.add(
        together.map(({ id }) => this.index.get(id)),
        together[0]?.debugging,
      );
    }
  }

  async #takeResults({ id }: HeldJob): Promise<void> {
    const paths = this.index.existingPaths(id);
    const inputs = jobIdsIn(readSubmission(paths).args);
    await shareResults(new Map(inputs.map((input) => [input, this.index.paths(input).result])), paths);
  }
}

/**
 * Checks the ids that a job is to wait for, and gives them each once. An array stands in for its members if all of them
 * are named, which keeps the record of a job that comes after a whole sweep small.
 */
export function checkedDependencies(ids: readonly string[], index: JobIndex): string[] {
  const unknown = ids.find((id) => !index.hasJobOrArray(id));
  if (unknown !== undefined) {
    const message = `The job cannot wait for "${unknown}", because there is no such job or array. "troupe job list" shows those that are kept.`;
    throw troupeError("SUBMISSION_FAILED", message);
  }
  const named = new Set(ids.flatMap((id) => index.select(id)));
  return bySubmission(named, (record) => record).flatMap((jobs) => {
    const arrayId = jobs[0]?.array?.id;
    const isWholeArray = arrayId !== undefined && index.sizeOf(arrayId) === jobs.length;
    return isWholeArray ? [arrayId] : jobs.map(({ id }) => id);
  });
}
