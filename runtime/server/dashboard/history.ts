import { type Activity, HISTORY_MS, type Sample, SAMPLE_MS } from "../../contracts/dashboard/messages";
import type { PipelineInfo } from "../../contracts/data/status";
import type { Pipelines } from "../data/pipelines";
import type { Applications } from "../deployments/applications";
import type { Jobs } from "../jobs/jobs";
import type { Services } from "../services";
import { workerUsage } from "./worker-usage";

export interface HistorySources {
  readonly applications: Applications;
  readonly pipelines: Pipelines;
  readonly jobs: Jobs;
}

/** A stage finishes whole blocks, so its rate over a single second would jump about. */
const RATE_SAMPLES = 4;

/**
 * The last minutes of each deployment's and pipeline's figures, so that a dashboard has them when it opens. Processes
 * are measured only while one is open, since that costs a read for each.
 */
export class History {
  readonly #series = new Map<string, Sample[]>();
  readonly #stageRows = new Map<string, { readonly atMs: number; readonly rows: readonly number[] }[]>();
  #usage: Awaited<ReturnType<typeof workerUsage>> = { busiest: [], totals: {}, count: 0 };
  #measuredMs = 0;

  constructor(
    private readonly features: HistorySources,
    private readonly services: Services,
  ) {
    setInterval(() => this.#sample(), SAMPLE_MS).unref();
  }

  async since(sinceMs: number): Promise<Activity> {
    // Windows starts a program to measure, which takes a second or so.
    const isSlow = process.platform === "win32";
    if (Date.now() - this.#measuredMs > (isSlow ? 4 * SAMPLE_MS : SAMPLE_MS / 2)) {
      this.#measuredMs = Infinity;
      const measuring = this.#measure().finally(() => (this.#measuredMs = Date.now()));
      if (!isSlow) await measuring;
    }
    const usage = this.#usage;
    const nowMs = Date.now();
    const samples = [...this.#series].map(
      ([row, all]) => [row, all.filter(({ atMs }) => atMs > sinceMs && atMs <= nowMs)] as const,
    );
    return {
      nowMs,
      samples,
      events: this.services.events.between(sinceMs, nowMs),
      workers: usage.busiest,
      workerCount: usage.count,
    };
  }

  async #measure(): Promise<void> {
    this.#usage = await workerUsage(this.services.supervisor, this.features.jobs.queue);
    this.#add("workers", this.#usage.totals);
  }

  #sample(): void {
    const { applications, pipelines } = this.features;
    for (const deployment of applications.deployments) this.#add(deployment.row, deployment.sample());
    const running = pipelines.status().filter(({ state }) => state === "RUNNING");
    for (const pipeline of running) this.#add(`pipeline/${pipeline.id}`, this.#stageRates(pipeline));
    for (const id of this.#stageRows.keys()) if (!running.some((each) => each.id === id)) this.#stageRows.delete(id);
    for (const [row, samples] of this.#series) {
      while (Date.now() - (samples[0]?.atMs ?? Infinity) > HISTORY_MS) samples.shift();
      if (samples.length === 0) this.#series.delete(row);
    }
  }

  /** Rows a second, by the stage's place in the pipeline. */
  #stageRates({ id, stages, startedAtMs }: PipelineInfo): Sample["values"] {
    const now = { atMs: Date.now(), rows: stages.map(({ rows }) => rows) };
    const recent = [...(this.#stageRows.get(id) ?? [{ atMs: startedAtMs, rows: [] }]), now].slice(-RATE_SAMPLES - 1);
    this.#stageRows.set(id, recent);
    const [then = now] = recent;
    const rates = now.rows.map(
      (rows, index) => (1000 * (rows - (then.rows[index] ?? 0))) / Math.max(1, now.atMs - then.atMs),
    );
    return Object.fromEntries(rates.entries());
  }

  #add(row: string, values: Sample["values"]): void {
    const samples = this.#series.get(row) ?? [];
    this.#series.set(row, samples);
    samples.push({ atMs: Date.now(), values });
  }
}
