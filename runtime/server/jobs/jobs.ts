import { readConfig } from "../../code/config-file";
import { troupeError } from "../../contracts/errors/errors";
import type { jobMethods } from "../../contracts/jobs/methods";
import { hasEnded, type JobInfo } from "../../contracts/jobs/status";
import type { LogSource } from "../../contracts/runtime";
import { formatTarget } from "../../contracts/target";
import type { HandlersOf } from "../feature";
import type { Services } from "../services";
import type { JobRecord } from "../store/records";
import { ClusterQueue } from "./cluster/cluster-queue";
import { readBrief } from "./job-files";
import { JobIndex } from "./job-index";
import { JobQueue } from "./job-queue";
import { expiredJobs } from "./pruning";
import { type FindRequest, Submitter } from "./submitter";

/** The workspace's jobs, as the rest of the runtime and its clients see them. */
export class Jobs {
  readonly index: JobIndex;
  readonly queue: JobQueue;
  readonly #clusterQueues = new Map<string, ClusterQueue>();
  readonly #submitter: Submitter;
  /** The info of a job that has ended never changes, and takes a file to make. */
  readonly #ended = new WeakMap<JobRecord, JobInfo>();

  constructor(
    private readonly services: Services,
    findRequest: FindRequest,
  ) {
    this.index = new JobIndex(services);
    this.queue = new JobQueue(this.index, services);
    this.#submitter = new Submitter(
      this.index,
      { local: this.queue, on: (name) => this.#queueOn(name) },
      services,
      findRequest,
    );
    for (const record of this.index.all()) {
      if (record.cluster && !hasEnded(record.state)) this.#queueOn(record.cluster.name).add([record]);
    }
  }

  get isIdle(): boolean {
    return this.queue.isIdle && [...this.#clusterQueues.values()].every(({ jobs }) => jobs.size === 0);
  }

  hasUnfinishedOn(cluster: string): boolean {
    return this.index.all().some((job) => job.cluster?.name === cluster && !hasEnded(job.state));
  }

  /** What the control requests about jobs do. */
  handlers(): HandlersOf<typeof jobMethods> {
    const { index, queue } = this;
    const infoOf = ({ id }: { id: string }): JobInfo => this.#infoOf(index.get(id));
    return {
      "jobs.submit": async (request, session) => (await this.#submitter.submit(request, session)).map(infoOf),
      "jobs.rerun": async (request) => (await this.#submitter.rerun(request)).map(infoOf),
      "jobs.debug": async (request) => infoOf(await this.#submitter.debug(request)),
      "jobs.hasChanged": ({ failure }) => this.#submitter.hasChanged(failure),
      "jobs.parameters": ({ id }) => this.#submitter.parameterNames({ ...index.get(id), ...index.paths(id) }),
      "jobs.get": infoOf,
      "jobs.list": ({ id }) => (id === undefined ? this.status() : index.select(id).map(infoOf)),
      "jobs.wait": ({ id, waiterPid }, { signal }) =>
        queue.lending(waiterPid, () => index.ended(id, signal).then(() => infoOf({ id }))),
      "jobs.poll": ({ id, waiterPid }) => queue.lending(waiterPid, () => Promise.resolve(infoOf({ id }))),
      "jobs.cancel": ({ id }) => this.#cancel(index.select(id)).then(() => index.select(id).map(infoOf)),
      "jobs.delete": ({ id }) => this.#delete(id),
    };
  }

  status(): JobInfo[] {
    return this.index.all().map((record) => this.#infoOf(record));
  }

  logsOf(id: string): LogSource[] {
    return (this.index.knows(id) ? this.index.select(id) : []).flatMap((job) => {
      const { stdout, stderr } = this.index.paths(job.id);
      return [stdout, stderr].map((path) => ({
        label: job.id === id ? "" : job.id,
        path,
        isComplete: hasEnded(job.state),
      }));
    });
  }

  /** While `troupe.json` is broken its rule is unknown, and nothing is removed. */
  async prune(): Promise<void> {
    let rule;
    try {
      rule = readConfig(this.services.workspace.root)?.jobs;
    } catch {
      return;
    }
    const expired = expiredJobs(this.index.all(), rule, Date.now());
    if (expired.length > 0) await this.index.remove(expired);
  }

  #queueOn(cluster: string): ClusterQueue {
    const queue = this.#clusterQueues.get(cluster) ?? new ClusterQueue(cluster, this.index, this.services);
    this.#clusterQueues.set(cluster, queue);
    return queue;
  }

  #cancel(records: readonly JobRecord[]): Promise<void> {
    const cluster = records[0]?.cluster;
    return (cluster ? this.#queueOn(cluster.name) : this.queue).cancel(records);
  }

  async #delete(id: string): Promise<void> {
    const records = this.index.select(id);
    const array = this.index.has(id) && this.index.get(id).array;
    if (array) {
      throw troupeError(
        "INVALID_ARGUMENT",
        `${id} is part of an array, whose results go by position. Delete ${array.id} as a whole.`,
      );
    }
    if (records.some(({ state }) => !hasEnded(state))) {
      throw troupeError("INVALID_ARGUMENT", `${id} has not ended. Cancel it first.`);
    }
    await this.index.remove(records);
  }

  #infoOf(record: JobRecord): JobInfo {
    const known = this.#ended.get(record);
    if (known) return known;
    const {
      id,
      array = null,
      label,
      code,
      cluster,
      state,
      message,
      location,
      attempt,
      submittedAtMs,
      startedAtMs,
      endedAtMs,
    } = record;
    const remote = cluster && this.#queueOn(cluster.name);
    const run = this.queue.running.get(id);
    const progress = state === "RUNNING" ? (run ?? remote?.jobs.get(id))?.progress : null;
    // A job on a cluster that cannot be reached is taken to stand as it last did.
    const doubt = state === "RUNNING" ? remote?.outage : undefined;
    const info: JobInfo = {
      id,
      array,
      target: formatTarget(code),
      label,
      state,
      isDebugRun: record.debug,
      message: state === "QUEUED" ? (remote ?? this.queue).waitReasonOf(record) : (doubt ?? message),
      cluster: cluster ? { name: cluster.name, engineId: cluster.engineId ?? null } : null,
      location,
      result: state === "DONE" ? readBrief(this.index.paths(id)) : "",
      progress: progress ?? null,
      attempt,
      pid: run?.pid ?? null,
      submittedAtMs,
      startedAtMs,
      endedAtMs,
    };
    if (hasEnded(state)) this.#ended.set(record, info);
    return info;
  }
}
