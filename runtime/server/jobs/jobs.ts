import { readConfigSection } from "../../code/config-file";
import { troupeError } from "../../contracts/errors/errors";
import { hasEnded, type JobInfo } from "../../contracts/jobs/status";
import type { LogSource } from "../../contracts/runtime";
import { formatTarget } from "../../contracts/target";
import type { Services } from "../services";
import type { JobRecord } from "../store/records";
import { ClusterQueue } from "./cluster/cluster-queue";
import { readBrief } from "./job-files";
import { forEachFolder, removeJobFolder } from "./job-folders";
import { JobIndex } from "./job-index";
import type { JobQueue } from "./job-queue";
import { LocalQueue } from "./local/local-queue";
import { RunnerLauncher } from "./local/runner-launcher";
import { sweepOrphans } from "./orphans";
import { expiredJobs } from "./pruning";
import { type FindRequest, Submitter } from "./submitter";

/**
 * The workspace's jobs, as the rest of the runtime and its clients see them. The `Submitter` makes jobs, the `JobIndex`
 * holds their records, and a `JobQueue` for this machine and one for each cluster see them through.
 */
export class Jobs {
  readonly localQueue: LocalQueue;
  readonly submitter: Submitter;
  readonly #index: JobIndex;
  readonly #clusterQueues = new Map<string, JobQueue>();
  /** The info of a job that has ended never changes, and making it takes the reading of a file. */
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
    this.submitter = new Submitter(this.#index, (cluster) => this.#queueOf(cluster), services, findRequest);
    for (const record of this.#index.all()) {
      if (record.cluster && !hasEnded(record.state)) this.#queueOf(record.cluster.name).add([record]);
    }
  }

  get isIdle(): boolean {
    return [this.localQueue, ...this.#clusterQueues.values()].every((queue) => queue.isIdle);
  }

  hasUnfinishedOn(cluster: string): boolean {
    return this.#clusterQueues.get(cluster)?.isIdle === false;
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
    await this.#index.remove(records);
  }

  /** Has `listener` hear of the unfinished jobs now, and of each change to any job until that job has ended. */
  watchUnfinished(listener: (record: JobRecord) => void): void {
    this.#index.onUpdate = listener;
    for (const record of this.#index.all()) {
      if (!hasEnded(record.state)) listener(record);
    }
  }

  /** The logs of all jobs that have started. */
  allLogs(): LogSource[] {
    const started = this.#index.all().filter(({ state }) => state !== "QUEUED");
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
    const expired = expiredJobs(index.all(), rule, nowMs);
    if (expired.length > 0) await index.remove(expired);
    if (orphans.length === 0) return;
    // Orphans rank among the jobs, but never push one of those out.
    const expiredOrphans = expiredJobs([...index.all(), ...orphans], rule, nowMs).filter(({ id }) => !index.has(id));
    await forEachFolder(expiredOrphans, ({ id }) => removeJobFolder(index.paths(id)));
  }

  /** The queue of the cluster with this name or, without a name, the queue of this machine. */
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
    const { message, progress, pid } = this.#queueOf(cluster?.name).liveInfoOf(record);
    const info: JobInfo = {
      id,
      array: record.array ?? null,
      target: formatTarget(record.code),
      label: record.label,
      state,
      isDebugRun: record.debug,
      message,
      summary: record.summary,
      cluster: cluster ? { name: cluster.name, engineId: cluster.engineId ?? null } : null,
      location: record.location,
      result: state === "DONE" ? readBrief(this.#index.paths(id)) : "",
      progress: state === "RUNNING" ? progress : null,
      repeats: record.repeats ?? null,
      schedule: record.schedule ?? null,
      attempt: record.attempt,
      earlierAttempts: record.earlierAttempts ?? [],
      steps: null,
      pid,
      submittedAtMs: record.submittedAtMs,
      startedAtMs: record.startedAtMs,
      endedAtMs: record.endedAtMs,
    };
    if (hasEnded(state)) this.#endedInfos.set(record, info);
    return info;
  }
}
