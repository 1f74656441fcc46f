import { existsSync, rmSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { ignore } from "../../../base/deferred";
import { randomId } from "../../../base/ids";
import { KeyedLock } from "../../../base/keyed-lock";
import { codeOf, messageOf } from "../../../base/thrown";
import { hasCode, troupeError } from "../../../contracts/errors/errors";
import { CONFIG_FILE } from "../../../contracts/names";
import { describeResources } from "../../../views/resources";
import type { Engine } from "../../cluster/engine";
import type { Services } from "../../services";
import type { JobRecord } from "../../store/records";
import { needsOf } from "../job-files";
import type { JobIndex } from "../job-index";
import { ClusterJob } from "./cluster-job";
import { dispatch } from "./job-dispatch";

const LOOK_MS = 300;
/** An engine is shared with other people. While nothing changes, it is asked ever more seldom. */
const POLL_MS = { least: 1000, most: 15_000, growth: 1.15 };
/** With more jobs than this, only the folders of those that the engine says are running are read. */
const MAX_WATCHED = 50;
const RETRY_MS = 10_000;

/** The jobs of one cluster that have not ended. It hands them to the engine, and follows them until they have. */
export class ClusterQueue {
  readonly jobs = new Map<string, ClusterJob>();
  /** Keeps a cancellation from passing a job that is on its way to the engine. */
  readonly #lock = new KeyedLock();
  /** Jobs that the engine may have, since it was offered them and gave no answer. */
  readonly #inDoubt = new WeakSet<ClusterJob>();
  #lastEngine: Engine | undefined;
  #isTending = false;
  #pollMs = POLL_MS.least;
  #refusal: { readonly message: string; readonly atMs: number } | undefined;

  constructor(
    private readonly name: string,
    private readonly index: JobIndex,
    private readonly services: Services,
  ) {}

  /** Hands the first of a submission's jobs to the engine, and gives all records as they are to be stored. */
  async begin(records: readonly JobRecord[]): Promise<JobRecord[]> {
    const { engine } = this.services.clusters.get(this.name);
    const cluster = { name: this.name, nonce: randomId(8), formerTasks: 0, firstAttempt: 1 };
    const jobs = records.map((record) => ({ record: { ...record, cluster }, paths: this.index.paths(record.id) }));
    const terms = { maxParallel: records[0]?.options.maxParallel, after: undefined, isRepeatable: false };
    const ids = await dispatch(engine, jobs, terms);
    return records.map((record, place) => ({ ...record, cluster: { ...cluster, engineId: ids[place] } }));
  }

  /** Undoes `begin`, for jobs that could not be stored. */
  async abandon(records: readonly JobRecord[]): Promise<void> {
    await this.#engine?.provider.stop(records.flatMap(({ cluster }) => cluster?.engineId ?? [])).catch(ignore);
  }

  add(records: readonly JobRecord[]): void {
    const changed = (): void => {
      this.#pollMs = POLL_MS.least;
      this.services.changes.notify();
    };
    for (const { id } of records) this.jobs.set(id, new ClusterJob(id, this.index, changed));
    changed();
    if (!this.#isTending) void this.#tend();
  }

  /** Why nothing can be learnt of its jobs at the moment. */
  get outage(): string | undefined {
    const { info } = this.#engine ?? {};
    if (!info) return `${CONFIG_FILE} no longer names the cluster "${this.name}".`;
    return info.state === "UNREACHABLE" ? info.message : undefined;
  }

  /** What a queued job is waiting for. */
  waitReasonOf({ id, options, cluster }: JobRecord): string {
    if (this.outage) return this.outage;
    if (cluster?.engineId === undefined) {
      return this.#refusal?.message ?? `Waiting for its turn to be sent to "${this.name}".`;
    }
    const { phase, detail = "" } = this.jobs.get(id)?.task ?? {};
    const why = phase === "pending" && !/^(resources|none)$/i.test(detail) ? ` (${detail})` : "";
    return `Waiting for ${describeResources(needsOf(options))} on "${this.name}"${why}.`;
  }

  /** Rejects, and cancels none of them, if the engine cannot be told. */
  cancel(records: readonly JobRecord[]): Promise<void> {
    return this.#lock.run("", async () => {
      const jobs = records.flatMap(({ id }) => this.jobs.get(id) ?? []).filter((job) => (job.look(), !job.hasEnded));
      // Only the same offer again tells which tasks they are.
      const engine = this.#engine;
      if (engine && jobs.some((job) => this.#inDoubt.has(job))) await this.#feed(engine);
      const sent = jobs.filter(({ engineId }) => engineId !== undefined);
      if (sent.length > 0) await this.#stop(sent);
      for (const job of jobs) job.end({ state: "CANCELLED", message: "" });
      await this.index.saveCancellation(records);
    });
  }

  /** The engine of a cluster that has been taken out of `troupe.json` goes on serving the jobs that it has. */
  get #engine(): Engine | undefined {
    return (this.#lastEngine = this.services.clusters.find(this.name)?.engine ?? this.#lastEngine);
  }

  async #stop(jobs: readonly ClusterJob[]): Promise<void> {
    const engine = this.#engine;
    if (!engine) {
      throw troupeError("CLUSTER_NOT_FOUND", `${this.outage ?? ""} Put it back, so that its jobs can be cancelled.`);
    }
    try {
      // It tells the keeper not to take the engine's signal for a pre-emption.
      for (const { paths } of jobs) if (existsSync(paths.folder)) writeFileSync(paths.cancel, "");
      await engine.ask((provider) => provider.stop(jobs.map(({ engineId = "" }) => engineId)));
    } catch (error) {
      for (const { paths } of jobs) rmSync(paths.cancel, { force: true });
      throw error;
    }
  }

  async #tend(): Promise<void> {
    this.#isTending = true;
    for (let polledMs = -Infinity; this.jobs.size > 0 && !this.services.stopping.aborted; await sleep(LOOK_MS)) {
      try {
        for (const job of this.jobs.values()) {
          if (this.jobs.size <= MAX_WATCHED || job.task?.phase === "running") job.look();
        }
        const engine = this.#engine;
        if (engine && performance.now() - polledMs >= this.#pollMs) {
          this.#pollMs = Math.min(POLL_MS.most, POLL_MS.growth * this.#pollMs);
          await this.#poll(engine).finally(() => (polledMs = performance.now()));
        }
        if (engine && engine.info.state !== "UNREACHABLE") await this.#lock.run("", () => this.#feed(engine));
      } catch (error) {
        // The jobs stay as they are, and their status says that the cluster cannot be reached.
        if (!hasCode(error, "CLUSTER_UNAVAILABLE", "CLUSTER_UNAUTHORISED")) {
          console.error(`Following "${this.name}" failed:`, error);
        }
      }
      for (const job of this.jobs.values()) if (job.hasEnded) this.jobs.delete(job.id);
    }
    this.#isTending = false;
  }

  async #poll(engine: Engine): Promise<void> {
    const sent = [...this.jobs.values()].filter((job) => !job.hasEnded && job.engineId !== undefined);
    if (sent.length === 0) return void (await engine.nodes());
    const states = await engine.ask((provider) => provider.states(sent.map(({ engineId = "" }) => engineId)));
    for (const job of sent) {
      try {
        if (!job.hasEnded) await job.hear(engine, states.get(job.engineId ?? ""));
      } catch (error) {
        if (codeOf(error) !== "ENOENT") throw error;
        job.end({ state: "FAILED", message: `its files are no longer in ${job.paths.folder}.` });
      }
    }
  }

  /** Hands over what is left of each submission, as far as the engine and `maxParallel` allow. */
  async #feed(engine: Engine): Promise<void> {
    if (this.#refusal && performance.now() - this.#refusal.atMs < RETRY_MS) return;
    const submissions = new Map<string, ClusterJob[]>();
    for (const job of this.jobs.values()) {
      const key = job.hasEnded ? "" : (job.record.array?.id ?? job.id);
      if (key && !submissions.get(key)?.push(job)) submissions.set(key, [job]);
    }
    for (const jobs of submissions.values()) {
      const unsent = jobs.filter((job) => job.engineId === undefined);
      const sent = jobs.filter((job) => job.engineId !== undefined);
      const limit = jobs[0]?.record.options.maxParallel;
      // Slurm throttles each array by itself, so the parts of a large one follow each other.
      const throttle =
        engine.config.type === "slurm"
          ? { maxParallel: limit, after: limit === undefined ? undefined : sent.at(-1)?.engineId }
          : { maxParallel: limit === undefined ? undefined : limit - sent.length, after: undefined };
      if (unsent.length === 0 || (throttle.maxParallel ?? 1) <= 0) continue;
      for (const job of unsent) this.#inDoubt.delete(job);
      try {
        const ids = await dispatch(engine, unsent, { ...throttle, isRepeatable: true });
        ids.forEach((id, place) => ((unsent[place] as ClusterJob).engineId = id));
        this.#refusal = undefined;
        await this.index.save();
      } catch (error) {
        if (hasCode(error, "CLUSTER_UNAVAILABLE")) for (const job of unsent) this.#inDoubt.add(job);
        if (hasCode(error, "CLUSTER_UNAVAILABLE", "CLUSTER_UNAUTHORISED")) throw error;
        // A limit on jobs in the queue passes as the others end. With none of them left, it is something else.
        this.#refusal = { message: messageOf(error), atMs: performance.now() };
        if (sent.length === 0) {
          for (const job of unsent) {
            job.end({ state: "FAILED", message: `it could not be submitted: ${messageOf(error)}` });
          }
        }
      }
    }
  }
}
