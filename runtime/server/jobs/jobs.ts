import { readConfig } from "../../code/config-file";
import type { LogSource, Method } from "../../protocol/control";
import { troupeError } from "../../protocol/errors";
import { count } from "../../protocol/format";
import { hasEnded, type JobInfo } from "../../protocol/status";
import { formatTarget } from "../../protocol/target";
import type { Handlers } from "../control/session";
import type { Services } from "../services";
import type { JobRecord } from "../store/records";
import { readBrief } from "./job-files";
import { JobIndex } from "./job-index";
import { JobQueue } from "./job-queue";
import { expiredJobs } from "./pruning";
import { type FindRequest, Submitter } from "./submitter";

/** The workspace's jobs, as the rest of the runtime and its clients see them. */
export class Jobs {
  readonly index: JobIndex;
  readonly queue: JobQueue;
  readonly #submitter: Submitter;
  /** The info of a job that has ended never changes, and takes a file to make. */
  readonly #ended = new WeakMap<JobRecord, JobInfo>();

  constructor(
    private readonly services: Services,
    findRequest: FindRequest,
  ) {
    this.index = new JobIndex(services);
    this.queue = new JobQueue(this.index, services);
    this.#submitter = new Submitter(this.index, this.queue, services, findRequest);
  }

  /** What the control requests about jobs do. */
  handlers(): Pick<Handlers, Extract<Method, `jobs.${string}`>> {
    const { index, queue } = this;
    const infoOf = ({ id }: { id: string }): JobInfo => this.#infoOf(index.get(id));
    return {
      "jobs.submit": async (request, session) => (await this.#submitter.submit(request, session)).map(infoOf),
      "jobs.rerun": async (request) => (await this.#submitter.rerun(request)).map(infoOf),
      "jobs.debug": async (request) => infoOf(await this.#submitter.debug(request)),
      "jobs.hasChanged": ({ failure }) => this.#submitter.hasChanged(failure),
      "jobs.get": infoOf,
      "jobs.list": ({ id }) => (id === undefined ? this.status() : index.select(id).map(infoOf)),
      "jobs.wait": ({ id, waiterPid }, { signal }) =>
        queue.lending(waiterPid, () => index.ended(id, signal).then(() => infoOf({ id }))),
      "jobs.poll": ({ id, waiterPid }) => queue.lending(waiterPid, () => Promise.resolve(infoOf({ id }))),
      "jobs.cancel": ({ id }) => queue.cancel(index.select(id)).then(() => index.select(id).map(infoOf)),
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

  async #delete(id: string): Promise<void> {
    const records = this.index.select(id);
    const array = this.index.has(id) && this.index.get(id).array;
    if (array)
      throw troupeError(
        "INVALID_ARGUMENT",
        `${id} is part of an array, whose results go by position. Delete ${array.id} as a whole.`,
      );
    if (records.some(({ state }) => !hasEnded(state)))
      throw troupeError("INVALID_ARGUMENT", `${id} has not ended. Cancel it first.`);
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
      cpus,
      state,
      message,
      location,
      attempt,
      submittedAtMs,
      startedAtMs,
      endedAtMs,
    } = record;
    const run = this.queue.running.get(id);
    const info: JobInfo = {
      ...{ id, array, target: formatTarget(code), label, state, isDebugRun: record.debug },
      message: state === "QUEUED" ? `Waiting for ${count(cpus, "free CPU")}.` : message,
      location,
      result: state === "DONE" ? readBrief(this.index.paths(id)) : "",
      ...{ progress: run?.progress ?? null, attempt, pid: run?.pid ?? null, submittedAtMs, startedAtMs, endedAtMs },
    };
    if (hasEnded(state)) this.#ended.set(record, info);
    return info;
  }
}
