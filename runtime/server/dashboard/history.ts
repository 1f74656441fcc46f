import { type Activity, HISTORY_MS, type Sample, SAMPLE_MS } from "../../contracts/dashboard/messages";
import type { PipelineInfo } from "../../contracts/data/status";
import { rowId } from "../../views/row-ids";
import type { Pipelines } from "../data/pipelines";
import type { Applications } from "../deployments/applications";
import type { Jobs } from "../jobs/jobs";
import type { Services } from "../services";
import { measureProcesses, type ProcessUsage } from "./worker-usage";

export interface HistorySources {
  readonly applications: Applications;
  readonly pipelines: Pipelines;
  readonly jobs: Jobs;
}

/** How many rows each stage of a pipeline had finished at one moment. */
interface RowCounts {
  readonly atMs: number;
  readonly rows: readonly number[];
}

/** A stage's rate is averaged over this many samples. It finishes whole blocks, so one second's rate would jump about. */
const RATE_SAMPLES = 4;

/** On Windows, measuring processes starts a program and takes about a second. So it is done rarely, and not awaited. */
const IS_MEASURING_SLOW = process.platform === "win32";
const MEASURE_GAP_MS = IS_MEASURING_SLOW ? 4 * SAMPLE_MS : SAMPLE_MS / 2;

/**
 * The last minutes of each deployment's and pipeline's figures. They are sampled all the time, so that a dashboard has
 * them when it opens. CPU and memory are measured only while a dashboard asks, since that costs a read for each process.
 */
export class History {
  /** By the id of a row in the editor's tree. */
  readonly #series = new Map<string, Sample[]>();
  /** The latest counts of each running pipeline, by its id. */
  readonly #rowCounts = new Map<string, RowCounts[]>();
  #usage: ProcessUsage = { busiest: [], totals: {}, count: 0 };
  #isMeasuring = false;
  #measuredAtMs = 0;

  constructor(
    private readonly sources: HistorySources,
    private readonly services: Services,
  ) {
    setInterval(() => this.#sample(), SAMPLE_MS).unref();
  }

  async since(sinceMs: number): Promise<Activity> {
    if (!this.#isMeasuring && Date.now() - this.#measuredAtMs > MEASURE_GAP_MS) {
      const measuring = this.#measure();
      if (!IS_MEASURING_SLOW) await measuring;
    }
    const nowMs = Date.now();
    const isInSpan = ({ atMs }: Sample): boolean => atMs > sinceMs && atMs <= nowMs;
    return {
      nowMs,
      samples: [...this.#series].map(([row, samples]) => [row, samples.filter(isInSpan)]),
      events: this.services.events.between(sinceMs, nowMs),
      workers: this.#usage.busiest,
      workerCount: this.#usage.count,
    };
  }

  async #measure(): Promise<void> {
    this.#isMeasuring = true;
    try {
      this.#usage = await measureProcesses(this.services.supervisor, this.sources.jobs.localQueue);
      this.#add("workers", this.#usage.totals);
    } finally {
      this.#isMeasuring = false;
      this.#measuredAtMs = Date.now();
    }
  }

  #sample(): void {
    const { applications, pipelines } = this.sources;
    for (const deployment of applications.deployments) this.#add(deployment.row, deployment.sample());
    const running = pipelines.status().filter(({ state }) => state === "RUNNING");
    for (const pipeline of running) this.#add(rowId.pipeline(pipeline.id), this.#stageRates(pipeline));
    for (const id of this.#rowCounts.keys()) {
      if (!running.some((pipeline) => pipeline.id === id)) this.#rowCounts.delete(id);
    }
    this.#dropOldSamples();
  }

  /** Records the pipeline's row counts, and gives each stage's rows a second, keyed by the stage's index. */
  #stageRates({ id, stages, startedAtMs }: PipelineInfo): Sample["values"] {
    const latest = { atMs: Date.now(), rows: stages.map(({ rows }) => rows) };
    const earlier = this.#rowCounts.get(id)?.slice(-RATE_SAMPLES) ?? [{ atMs: startedAtMs, rows: [] }];
    this.#rowCounts.set(id, [...earlier, latest]);
    const oldest = earlier[0] as RowCounts;
    const elapsedMs = Math.max(1, latest.atMs - oldest.atMs);
    const rates = latest.rows.map((rows, index) => (1000 * (rows - (oldest.rows[index] ?? 0))) / elapsedMs);
    return Object.fromEntries(rates.entries());
  }

  #add(row: string, values: Sample["values"]): void {
    const samples = this.#series.get(row) ?? [];
    this.#series.set(row, samples);
    samples.push({ atMs: Date.now(), values });
  }

  #dropOldSamples(): void {
    const cutoffMs = Date.now() - HISTORY_MS;
    for (const [row, samples] of this.#series) {
      while (samples[0] && samples[0].atMs < cutoffMs) samples.shift();
      if (samples.length === 0) this.#series.delete(row);
    }
  }
}
