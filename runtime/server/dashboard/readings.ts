import { MAX_CHARTED_STAGES, type Sample } from "../../contracts/dashboard/activity";
import type { HostReport } from "../../contracts/worker";
import { rowId } from "../../views/row-ids";
import type { Supervisor } from "../actors/supervisor";
import type { Pipelines } from "../data/pipelines";
import type { Applications } from "../deployments/applications";
import { END, type Figures, type Reading } from "./tier";

export interface MeasuredThings {
  readonly applications: Applications;
  readonly pipelines: Pipelines;
  readonly supervisor: Supervisor;
}

/** How many rows each stage of a pipeline had finished at one moment. */
interface RowCounts {
  readonly monotonicMs: number;
  readonly rows: readonly number[];
}

type Flow = NonNullable<HostReport["flow"]>;

/** A stage's rate is averaged over this many readings. It finishes whole blocks, so one second's rate would jump about. */
const RATE_READINGS = 4;

/** Measures each deployment, batcher and running pipeline. Counts are those since the previous measurement. */
export class Readings {
  /** The latest counts of each running pipeline, by its id. */
  #rowCounts = new Map<string, RowCounts[]>();
  /** The pipelines that have had their last reading. */
  #endedPipelines: Set<string>;
  /** What each batcher had last reported, by its id. */
  #flows = new Map<string, Flow>();

  constructor(private readonly things: MeasuredThings) {
    const ended = things.pipelines.status().filter(({ endedAtMs }) => endedAtMs !== null);
    this.#endedPipelines = new Set(ended.map(({ id }) => id));
  }

  /** By the id of each thing's row in the editor's tree. */
  take(): Map<string, Reading> {
    const readings = new Map<string, Reading>();
    for (const deployment of this.things.applications.deployments) {
      readings.set(deployment.row, deploymentReading(deployment.sample()));
    }
    this.#readBatchers(readings);
    this.#readPipelines(readings);
    return readings;
  }

  #readBatchers(readings: Map<string, Reading>): void {
    const flows = new Map<string, Flow>();
    for (const { spec, report } of this.things.supervisor.living()) {
      const { batcher, flow } = report;
      if (spec.host.role !== "batcher" || !batcher || !flow) continue;
      flows.set(spec.id, flow);
      const counts = flowSince(this.#flows.get(spec.id), flow);
      const { rows, unfinishedBatches, failedBatches } = batcher;
      readings.set(rowId.batcher(spec.host.name), {
        counts,
        peaks: nonZero({ peakAddedPerS: counts.added, peakFinishedPerS: counts.finished }),
        levels: { rows, unfinishedBatches, failedBatches },
      });
    }
    this.#flows = flows;
  }

  /** A run that has just ended gets a last reading, which is the only one of a run that took less than a second. */
  #readPipelines(readings: Map<string, Reading>): void {
    const rowCounts = new Map<string, RowCounts[]>();
    const ended = new Set<string>();
    for (const { id, stages, startedAtMs, endedAtMs } of this.things.pipelines.status()) {
      if (endedAtMs !== null) ended.add(id);
      if (endedAtMs !== null && this.#endedPipelines.has(id)) continue;
      const start = { monotonicMs: monotonicTimeOf(startedAtMs), rows: [] };
      const earlier = this.#rowCounts.get(id)?.slice(-RATE_READINGS) ?? [start];
      const rows = stages.slice(0, MAX_CHARTED_STAGES).map((stage) => stage.rows);
      const latest = { monotonicMs: monotonicTimeOf(endedAtMs ?? Date.now()), rows };
      rowCounts.set(id, [...earlier, latest]);
      const rates = stageRates(earlier[0] as RowCounts, latest);
      readings.set(
        rowId.pipeline(id),
        endedAtMs === null ? { counts: {}, peaks: {}, levels: rates } : { ...END, peaks: rates },
      );
    }
    this.#rowCounts = rowCounts;
    this.#endedPipelines = ended;
  }
}

function deploymentReading(values: Sample["values"]): Reading {
  const pick = (...keys: string[]): Figures => Object.fromEntries(keys.map((key) => [key, values[key] ?? 0]));
  return {
    counts: pick("requests", "errors"),
    peaks: values.requests ? nonZero(pick("peakRequestsPerS", "p50", "p95", "p99")) : {},
    levels: pick("ongoing", "connections", "queued", "replicas", "target"),
  };
}

/** A batcher that has restarted counts from zero again. */
function flowSince(before: Flow | undefined, now: Flow): Flow {
  if (!before || now.added < before.added || now.finished < before.finished) return now;
  return { added: now.added - before.added, finished: now.finished - before.finished };
}

function monotonicTimeOf(epochMs: number): number {
  return performance.now() - (Date.now() - epochMs);
}

/** Each stage's rows a second, keyed by the stage's index. */
function stageRates(oldest: RowCounts, latest: RowCounts): Figures {
  const elapsedMs = Math.max(1, latest.monotonicMs - oldest.monotonicMs);
  const rates = latest.rows.map((rows, index) => rounded((1000 * (rows - (oldest.rows[index] ?? 0))) / elapsedMs));
  return Object.fromEntries(rates.entries());
}

function nonZero(figures: Figures): Figures {
  const entries = Object.entries(figures).filter(([, value]) => value > 0);
  return Object.fromEntries(entries.map(([key, value]) => [key, rounded(value)]));
}

/** Further digits are never shown, and would only fill the file. */
function rounded(value: number): number {
  return Number(value.toPrecision(4));
}
