import { readConfigSection } from "../../code/config-file";
import { troupeError } from "../../contracts/errors/errors";
import { hasEnded, type JobInfo } from "../../contracts/jobs/status";
import type { LogSource } from "../../contracts/runtime";
import { formatTarget } from "../../contracts/target";
import type { Services } from "../services";
import type { JobRecord } from "../store/records";
import { bySubmission } from "./by-submission";
import { ClusterQueue } from "./cluster/cluster-queue";
import { DependencyGate } from "./dependency-gate";
import { readBrief, readSteps } from "./job-files";
import { forEachFolder, removeJobFolder } from "./job-folders";
import { JobIndex } from "./job-index";
import type { JobQueue } from "./job-queue";
import { LocalQueue } from "./local/local-queue";
import { RunnerLauncher } from "./local/runner-launcher";
import { sweepOrphans } from "./orphans";
import { expiredJobs } from "./pruning";
import { type FindRequest, Reproductions } from "./reproductions";
import { Retrier } from "./retrier";
import { Submitter } from "./submitter";

/**
 * The workspace's jobs, as the rest of the runtime and its clients see them. The `Submitter` makes jobs, the `JobIndex`
 * holds their records, and the `DependencyGate` keeps them until they may start. A `JobQueue` for this machine and one for
 * each cluster then see them through, and the `Retrier` puts jobs that have failed back at the gate.
 */
export class Jobs {
  readonly localQueue: LocalQueue;
  readonly submitter: Submitter;
  readonly retrier: Retrier;
  readonly #index: JobIndex;
  readonly #gate: DependencyGate;
  readonly #clusterQueues = new Map<string, JobQueue>();
  /** The info for a record of a job that has ended never changes, and making it takes the reading of files. */
  readonly #endedInfos = new WeakMap<JobRecord, JobInfo>();

  /** Takes up the jobs that the last runtime left unfinished. */
  constructor(
    private readonly services: Services,
    findRequest: FindRequest,
  ) {
    const { clock, changes, stopping, events, workspace, clusters, reaper } = services;
    this.#index = new JobIndex(services);
    this.localQueue = new LocalQueue(this.#index, {
      clock,
      changes,
      stopping,
      events,
      root: workspace.root,
      machine: clusters.machine,
      runners: new RunnerLauncher(workspace.stateFolder, reaper, clock),
    });
    const queueOf = (cluster: string | undefined): JobQueue => this.#queueOf(cluster);
    this.#gate = new DependencyGate(this.#index, queueOf, services);
    const reproductions = new Reproductions(this.#index, workspace, findRequest);
    this.submitter = new Submitter(this.#index, queueOf, this.#gate, reproductions, services);
    this.retrier = new Retrier(this.#index, queueOf, this.#gate, services);
    for (const record of this.#index.all()) {
      const isInLocalQueue = !record.cluster && !record.dependencies;
      if (!isInLocalQueue && !hasEnded(record.state)) this.#gate.add([record]);
    }
  }

  get isIdle(): boolean {
    return [this.#gate, this.localQueue, ...this.#clusterQueues.values()].every(({ isIdle }) => isIdle);
  }

  hasUnfinishedOn(cluster: string): boolean {
    return this.#clusterQueues.get(cluster)?.isIdle === false || this.#gate.holdsJobFor(cluster);
  }

  get(id: string): JobInfo {
    return this.#infoOf(this.#index.get(id));
  }

  /** All jobs or, given the id of an array or a job, only those. */
  list(id?: string): JobInfo[] {
    const records = id === undefined ? this.#index.all() : this.#index.select(id);
    return records.map((record) => this.#infoOf(record));
  }

  /** Gives the job's info once the job has ended. */
  async wait(id: string, signal: AbortSignal): Promise<JobInfo> {
    await this.#index.untilEnded(id, signal);
    return this.get(id);
  }

  /** Cancels a job, or all that is left of an array. */
  cancel(id: string, signal: AbortSignal): Promise<void> {
    this.#gate.cancel(this.#index.select(id));
    const records = this.#index.select(id);
    return this.#queueOf(records[0]?.cluster?.name).cancel(records, signal);
  }

  async delete(id: string): Promise<void> {
    const records = this.#index.select(id);
    const array = this.#index.has(id) ? this.#index.get(id).array : undefined;
    if (array) {
      throw troupeError(
        "INVALID_ARGUMENT",
        `${id} is part of an array, whose results go by position. Delete ${array.id} as a whole.`,
      );
    }
    if (records.some(({ state }) => !hasEnded(state))) {
      throw troupeError("INVALID_ARGUMENT", `${id} has not ended. Cancel it first.`);
    }
    const dependent = this.#gate.findDependent(records);
    if (dependent !== undefined) {
      throw troupeError(
        "INVALID_ARGUMENT",
        `${dependent} depends on ${id}, and has yet to start. Wait, or cancel it first.`,
      );
    }
    await this.#remove(records);
  }

  /** Has `listener` hear of the unfinished jobs now, and of each change to any job until that job has ended. */
  watchUnfinished(listener: (record: JobRecord) => void): void {
    this.#index.subscribe(listener);
    for (const record of this.#index.all()) {
      if (!hasEnded(record.state)) listener(record);
    }
  }

  /** The logs of all jobs that have started. */
  allLogs(): LogSource[] {
    const started = this.#index.all().filter(({ state, attempt }) => state !== "QUEUED" || attempt > 1);
    return started.flatMap(({ id }) => this.logsOf(id).map((source) => ({ ...source, label: id })));
  }

  logsOf(id: string): LogSource[] {
    if (!this.#index.hasJobOrArray(id)) return [];
    return this.#index.select(id).flatMap((job) => {
      const { stdout, stderr } = this.#index.paths(job.id);
      const label = job.id === id ? "" : job.id;
      return [stdout, stderr].map((path) => ({ label, path, isComplete: hasEnded(job.state) }));
    });
  }

  /** Removes folders that have no record, and the jobs that `troupe.json` no longer keeps, unless that file is broken. */
  async prune(): Promise<void> {
    const index = this.#index;
    const orphans = await sweepOrphans(index);
    let rule;
    try {
      rule = readConfigSection(this.services.workspace.root, "jobs");
    } catch {
      return;
    }
    const nowMs = this.services.clock.epochMs();
    const isInUse = (jobs: JobRecord[]): boolean =>
      this.#gate.findDependent(jobs) !== undefined || jobs.some(({ id, array }) => index.isChanging(array?.id ?? id));
    const expired = bySubmission(expiredJobs(index.all(), rule, nowMs), (record) => record).filter(
      (jobs) => !isInUse(jobs),
    );
    if (expired.length > 0) await this.#remove(expired.flat());
    if (orphans.length === 0) return;
    // Orphans rank among the jobs, but never push one of those out.
    const expiredOrphans = expiredJobs([...index.all(), ...orphans], rule, nowMs).filter(({ id }) => !index.has(id));
    await forEachFolder(expiredOrphans, ({ id }) => removeJobFolder(index.paths(id)));
  }

  #remove(records: readonly JobRecord[]): Promise<void> {
    return this.#index.whileChanging(records, () => this.#index.remove(records));
  }

  #queueOf(cluster: string | undefined): JobQueue {
    if (cluster === undefined) return this.localQueue;
    const queue = this.#clusterQueues.get(cluster) ?? new ClusterQueue(cluster, this.#index, this.services);
    this.#clusterQueues.set(cluster, queue);
    return queue;
  }

  #infoOf(record: JobRecord): JobInfo {
    const known = this.#endedInfos.get(record);
    if (known) return known;
    const { id, state, cluster } = record;
    const { message, activity, pid } = this.#queueOf(cluster?.name).liveInfoOf(record);
    const running = state === "RUNNING" ? activity : undefined;
    const info: JobInfo = {
      id,
      array: record.array ?? null,
      target: formatTarget(record.code),
      label: record.label,
      state,
      isDebugRun: record.debug,
      message: this.#gate.waitReasonOf(id) ?? message,
      failedDependency: record.failedDependency,
      summary: record.summary,
      cluster: cluster ? { name: cluster.name, engineId: cluster.engineId ?? null } : null,
      location: record.location,
      result: state === "DONE" ? readBrief(this.#index.paths(id)) : "",
      progress: running?.progress ?? null,
      repeats: record.repeats ?? null,
      schedule: record.schedule ?? null,
      attempt: record.attempt,
      earlierAttempts: record.earlierAttempts ?? [],
      steps: hasEnded(state) ? readSteps(this.#index.paths(id)) : (running?.steps ?? null),
      pid,
      submittedAtMs: record.submittedAtMs,
      startedAtMs: record.startedAtMs,
      endedAtMs: record.endedAtMs,
    };
    if (hasEnded(state)) this.#endedInfos.set(record, info);
    return info;
  }
}
