import { rmSync } from "node:fs";
import { sleep } from "../../../base/clock";
import { ignore } from "../../../base/deferred";
import { randomId } from "../../../base/ids";
import { KeyedLock } from "../../../base/keyed-lock";
import { codeOf, messageOf } from "../../../base/thrown";
import { hasCode, troupeError } from "../../../contracts/errors/errors";
import { CONFIG_FILE } from "../../../contracts/names";
import { tryMark } from "../../../storage/job-folder";
import { describeResources } from "../../../views/resources";
import type { Engine } from "../../cluster/engine";
import type { Services } from "../../services";
import type { JobRecord } from "../../store/records";
import { backoffLeftMs, describeBackoff } from "../attempt-history";
import { bySubmission } from "../by-submission";
import type { JobIndex } from "../job-index";
import { needsOf } from "../job-needs";
import type { JobQueue, LiveInfo } from "../job-queue";
import { ClusterJob } from "./cluster-job";
import { dispatch, type DispatchOptions, findUnansweredTasks, untilTasksOver } from "./job-dispatch";

const PASS_INTERVAL_MS = 300;
/** An engine is shared with other people. While nothing changes, the time between two polls of the engine grows. */
const POLL_INTERVAL_MS = { least: 1000, most: 15_000, growth: 1.15 };
/** With more jobs than this, a pass reads only the folders of the jobs that the engine says are running. */
const MAX_FOLDERS_READ = 50;
/** How long after the engine has refused jobs they are offered again. */
const REFUSAL_RETRY_MS = 10_000;
/** How long a retry waits for the engine to end the task of a job that was cancelled. */
const VACATING_LIMIT_MS = 60_000;
/** How long a cancellation waits for that, in order to read all that the task has written. */
const LAST_OUTPUT_LIMIT_MS = 5000;

/**
 * Hands the jobs of one cluster to its engine, and follows them until they have ended.
 *
 * While there are such jobs, one loop repeats a pass: it reads the jobs' folders, polls the engine, and dispatches each
 * job that has no task. New jobs, jobs that run again and jobs that an earlier runtime left all take that one path.
 * While the engine cannot be reached, the jobs stay as they last were.
 */
export class ClusterQueue implements JobQueue {
  /** A job that has ended stays in here until the end of the pass. */
  readonly #jobs = new Map<string, ClusterJob>();
  /** Keeps a cancellation from overtaking a job that is on its way to the engine. */
  readonly #lock = new KeyedLock();
  #lastEngine: Engine | undefined;
  #isFollowing = false;
  #pollIntervalMs = POLL_INTERVAL_MS.least;
  #polledAtMs = -Infinity;
  /** Set from when the engine refuses jobs until it takes some. */
  #refusal: { readonly message: string; readonly atMs: number } | undefined;

  constructor(
    private readonly name: string,
    private readonly index: JobIndex,
    private readonly services: Pick<Services, "clock" | "clusters" | "changes" | "stopping" | "workspace">,
  ) {}

  get isIdle(): boolean {
    return this.#jobs.size === 0;
  }

  /**
   * Dispatches the first of the jobs that depend on nothing, so that the submitter hears of it if the engine refuses them.
   * The records are stored before that, so that a crash cannot leave the engine with a task that no runtime knows of.
   */
  async begin(records: readonly JobRecord[]): Promise<JobRecord[]> {
    const { engine } = this.services.clusters.get(this.name);
    const cluster = { name: this.name, nonce: randomId(8), formerTasks: 0, firstAttempt: 1 };
    const jobs = records
      .filter(({ dependencies }) => !dependencies)
      .map((record) => ({ record: { ...record, cluster }, paths: this.index.paths(record.id) }));
    const withTasks = (engineIds: readonly (string | undefined)[]): JobRecord[] => {
      const tasks = new Map(jobs.map(({ record }, index) => [record.id, engineIds[index]]));
      return records.map((record) => ({ ...record, cluster: { ...cluster, engineId: tasks.get(record.id) } }));
    };
    if (jobs.length === 0) return withTasks([]);
    await this.index.storeAhead(withTasks([]));
    try {
      return withTasks(
        await dispatch(engine, jobs, this.services.workspace.root, {
          maxParallel: records[0]?.options.maxParallel,
          isRepeatable: false,
        }),
      );
    } catch (error) {
      const isInDoubt = hasCode(error, "CLUSTER_UNAVAILABLE");
      await this.abandon(withTasks(isInDoubt ? await findUnansweredTasks(engine, jobs).catch(() => []) : []));
      throw error;
    }
  }

  async abandon(records: readonly JobRecord[]): Promise<void> {
    // Only `begin` gives a record its cluster, and stores it.
    if (!records[0]?.cluster) return;
    const started = records.filter(({ cluster }) => cluster?.engineId !== undefined);
    for (const { id } of started) tryMark(this.index.paths(id).cancel);
    const engineIds = started.map(({ cluster }) => cluster?.engineId ?? "");
    await this.#engine()?.provider.stop(engineIds).catch(ignore);
    await this.index.remove(records).catch((error: unknown) => console.error("A refused job has left traces:", error));
  }

  add(records: readonly JobRecord[]): void {
    const onChange = (): void => {
      this.#pollIntervalMs = POLL_INTERVAL_MS.least;
      this.services.changes.notify();
    };
    for (const { id } of records) this.#jobs.set(id, new ClusterJob(id, this.index, this.services.clock, onChange));
    onChange();
    if (!this.#isFollowing) void this.#follow();
  }

  /** Rejects, and cancels none of the jobs, if the engine cannot be told. */
  cancel(records: readonly JobRecord[], signal: AbortSignal): Promise<void> {
    const cancel = async (): Promise<void> => {
      const followed = records.flatMap(({ id }) => this.#jobs.get(id) ?? []);
      // A job that has ended since the last pass keeps its result.
      for (const job of followed) job.readFolder();
      const jobs = followed.filter((job) => !job.hasEnded);
      await this.#setCancelling(jobs, true);
      try {
        await this.#completeCancellation(jobs);
      } catch (error) {
        for (const { paths } of jobs) rmSync(paths.cancel, { force: true });
        await this.#setCancelling(jobs, false);
        throw error;
      }
      await this.index.saveCancellation(records);
    };
    return this.#lock.run(this.name, cancel, signal);
  }

  /** A job counts as cancelled once its engine has been told, which is some time before its task has ended. */
  async untilVacated(records: readonly JobRecord[], signal: AbortSignal): Promise<void> {
    const { clock, clusters } = this.services;
    const engineIds = records.flatMap(({ state, cluster }) => (state === "CANCELLED" && cluster?.engineId) || []);
    if (engineIds.length === 0) return;
    const { engine } = clusters.get(this.name);
    if (await untilTasksOver(engine, engineIds, VACATING_LIMIT_MS, clock, signal)) return;
    throw troupeError(
      "SUBMISSION_FAILED",
      `"${this.name}" is still ending the job that was cancelled. Try again later.`,
    );
  }

  liveInfoOf(record: JobRecord): LiveInfo {
    return { message: this.#messageOf(record), activity: this.#jobs.get(record.id)?.activity, pid: null };
  }

  #messageOf(record: JobRecord): string {
    if (record.state === "QUEUED") return this.#outage() || this.#waitReasonOf(record);
    if (record.state === "RUNNING") return this.#outage() ?? record.message;
    return record.message;
  }

  /** Why nothing can be learnt of the jobs at the moment, if that is so. */
  #outage(): string | undefined {
    const info = this.#engine()?.info;
    if (!info) return `${CONFIG_FILE} no longer names the cluster "${this.name}".`;
    return info.state === "UNREACHABLE" ? info.message : undefined;
  }

  #isBackingOff(record: JobRecord): boolean {
    return backoffLeftMs(record, this.services.clock.epochMs()) > 0;
  }

  #waitReasonOf(record: JobRecord): string {
    const { id, options, cluster } = record;
    if (this.#isBackingOff(record)) return describeBackoff(record);
    if (cluster?.engineId === undefined) {
      return this.#refusal?.message ?? `Waiting for its turn to be sent to "${this.name}".`;
    }
    const { phase, detail = "" } = this.#jobs.get(id)?.task ?? {};
    const isDetailWorthShowing = phase === "pending" && !/^(resources|none)$/i.test(detail);
    const why = isDetailWorthShowing ? ` (${detail})` : "";
    return `Waiting for ${describeResources(needsOf(options))} on "${this.name}"${why}.`;
  }

  /** If the cluster is taken out of `troupe.json`, its last engine goes on serving the jobs that it has. */
  #engine(): Engine | undefined {
    this.#lastEngine = this.services.clusters.find(this.name)?.engine ?? this.#lastEngine;
    return this.#lastEngine;
  }

  #setCancelling(jobs: readonly ClusterJob[], isCancelling: boolean): Promise<void> {
    for (const { id } of jobs) this.index.update(id, { isCancelling });
    return this.index.save();
  }

  /** Stops the jobs' tasks, and then ends the jobs. The lock must be held. */
  async #completeCancellation(jobs: readonly ClusterJob[]): Promise<void> {
    // This marker tells the supervisor not to take the engine's signal for a pre-emption.
    for (const { paths } of jobs) tryMark(paths.cancel);
    const engine = this.#engine();
    if (engine) await this.#settleDoubts(engine, new Set(jobs));
    const engineIds = engineIdsOf(jobs.filter(isSent));
    if (engineIds.length > 0) {
      const advice = "Put it back, so that its jobs can be cancelled.";
      if (!engine) throw troupeError("CLUSTER_NOT_FOUND", `${this.#outage() ?? ""} ${advice}`);
      await engine.ask((provider) => provider.stop(engineIds));
      // The cancellation has taken effect, whether or not these jobs' last lines can still be had.
      await this.#readLastOutput(engine, jobs).catch(ignore);
    }
    for (const job of jobs) job.end({ state: "CANCELLED", message: "" });
  }

  /** Where no folder is shared, the last logs, metrics and steps of a cancelled job are still on their way. */
  async #readLastOutput(engine: Engine, jobs: readonly ClusterJob[]): Promise<void> {
    const hasTunnel = ({ record }: ClusterJob): boolean => engine.folderFor(record.options) === undefined;
    const started = jobs.filter((job) => isSent(job) && hasTunnel(job) && job.task?.phase === "running");
    await untilTasksOver(engine, engineIdsOf(started), LAST_OUTPUT_LIMIT_MS, this.services.clock);
    for (const job of started) await job.readWholeTunnel(engine);
  }

  /** Learns which of these jobs the engine has taken without saying so, along with the others of the same launch. */
  async #settleDoubts(engine: Engine, jobs: ReadonlySet<ClusterJob>): Promise<void> {
    const allUnsent = this.#unfinished().filter((job) => !isSent(job));
    for (const unsent of bySubmission(allUnsent, (job) => job.record)) {
      if (!unsent.some((job) => jobs.has(job))) continue;
      const engineIds = await findUnansweredTasks(engine, unsent);
      for (const [index, engineId] of engineIds.entries()) {
        if (engineId !== undefined) unsent[index]?.setTask(engineId);
      }
    }
  }

  async #follow(): Promise<void> {
    const { clock, stopping } = this.services;
    this.#isFollowing = true;
    this.#polledAtMs = -Infinity;
    while (this.#jobs.size > 0 && !stopping.aborted) {
      try {
        await this.#pass();
      } catch (error) {
        // An outage needs no line in the log, because the status of each job says that the cluster cannot be reached.
        if (!isOutage(error)) console.error(`Following "${this.name}" failed:`, error);
      }
      for (const job of this.#jobs.values()) {
        if (job.hasEnded) this.#jobs.delete(job.id);
      }
      await sleep(clock, PASS_INTERVAL_MS);
    }
    this.#isFollowing = false;
  }

  async #pass(): Promise<void> {
    const { clock } = this.services;
    for (const job of this.#jobs.values()) {
      if (this.#jobs.size <= MAX_FOLDERS_READ || job.task?.phase === "running") job.readFolder();
    }
    const engine = this.#engine();
    if (!engine) return;
    if (clock.monotonicMs() - this.#polledAtMs >= this.#pollIntervalMs) {
      this.#pollIntervalMs = Math.min(POLL_INTERVAL_MS.most, POLL_INTERVAL_MS.growth * this.#pollIntervalMs);
      try {
        await this.#poll(engine);
      } finally {
        this.#polledAtMs = clock.monotonicMs();
      }
    }
    if (engine.info.state === "UNREACHABLE") return;
    await this.#lock.run(this.name, async () => {
      // With the lock held, such a job can only be left from a runtime that died while it cancelled the job.
      const cancelling = this.#unfinished().filter(({ record }) => record.isCancelling);
      if (cancelling.length > 0) await this.#completeCancellation(cancelling);
      await this.#dispatchUnsent(engine);
    });
  }

  async #poll(engine: Engine): Promise<void> {
    const sent = this.#unfinished().filter(isSent);
    if (sent.length === 0) {
      // With no task to ask about, this is what finds out that an engine can be reached again.
      await engine.nodes();
      return;
    }
    const states = await engine.ask((provider) => provider.states(engineIdsOf(sent)));
    for (const job of sent) {
      try {
        if (!job.hasEnded) await job.applyTaskState(engine, states.get(job.engineId ?? ""));
      } catch (error) {
        if (codeOf(error) !== "ENOENT") throw error;
        job.end({ state: "FAILED", message: `its files are no longer in ${job.paths.folder}.` });
      }
    }
  }

  #unfinished(): ClusterJob[] {
    return [...this.#jobs.values()].filter((job) => !job.hasEnded);
  }

  /** Dispatches the jobs that have no task, as far as the engine and `maxParallel` allow. The lock must be held. */
  async #dispatchUnsent(engine: Engine): Promise<void> {
    if (this.#refusal && this.services.clock.monotonicMs() - this.#refusal.atMs < REFUSAL_RETRY_MS) return;
    for (const jobs of bySubmission(this.#unfinished(), (job) => job.record)) {
      await this.#dispatchRest(engine, jobs);
    }
  }

  /** `jobs` are the unfinished jobs of one submission. */
  async #dispatchRest(engine: Engine, jobs: readonly ClusterJob[]): Promise<void> {
    const sent = jobs.filter(isSent);
    const unsent = jobs.filter((job) => !isSent(job) && !this.#isBackingOff(job.record));
    const throttle = throttleFor(engine, jobs[0]?.record.options.maxParallel, sent);
    const hasRoom = throttle.maxParallel === undefined || throttle.maxParallel > 0;
    if (unsent.length === 0 || !hasRoom) return;

    try {
      const engineIds = await dispatch(engine, unsent, this.services.workspace.root, {
        ...throttle,
        isRepeatable: true,
      });
      for (const [index, engineId] of engineIds.entries()) (unsent[index] as ClusterJob).setTask(engineId);
      this.#refusal = undefined;
      await this.index.save();
    } catch (error) {
      if (isOutage(error)) throw error;
      const reason = messageOf(error);
      this.#refusal = { message: reason, atMs: this.services.clock.monotonicMs() };
      // An engine may limit the jobs in its queue, and such a refusal passes as the sent jobs end. If none of them is
      // left, the refusal has another cause.
      if (sent.length > 0) return;
      for (const job of unsent) job.end({ state: "FAILED", message: `it could not be submitted: ${reason}` });
    }
  }
}

/** How to keep an array within `maxParallel`, when the engine has the members in `sent` already. */
function throttleFor(engine: Engine, maxParallel: number | undefined, sent: readonly ClusterJob[]): DispatchOptions {
  if (maxParallel === undefined) return {};
  // Slurm throttles each launch by itself, so the launches of a large array must follow each other.
  if (engine.config.type === "slurm") return { maxParallel, after: sent.at(-1)?.engineId };
  return { maxParallel: maxParallel - sent.length };
}

function isSent(job: ClusterJob): boolean {
  return job.engineId !== undefined;
}

function engineIdsOf(sent: readonly ClusterJob[]): string[] {
  return sent.map(({ engineId = "" }) => engineId);
}

function isOutage(error: unknown): boolean {
  return hasCode(error, "CLUSTER_UNAVAILABLE", "CLUSTER_UNAUTHORISED");
}
