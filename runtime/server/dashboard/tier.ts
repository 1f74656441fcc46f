import { type Range, type Sample, SAMPLE_MS, WORKERS_SERIES } from "../../contracts/dashboard/activity";

export type Figures = Readonly<Record<string, number>>;

/** What was measured of one thing in a stretch of time. */
export interface Reading {
  /** Figures that add up over time, such as requests. */
  readonly counts: Figures;
  /** Figures of which a longer stretch keeps the highest, such as a latency. */
  readonly peaks: Figures;
  /** Figures that hold until the next reading, such as the number of replicas. With `null`, a gap follows instead. */
  readonly levels: Figures | null;
}

/** The reading with which a series ends, because its thing has gone or the runtime is not there to measure it. */
export const END: Reading = { counts: {}, peaks: {}, levels: null };

/** All readings of one step. Its peaks include the highest of each level. */
export interface Point extends Reading {
  readonly atMs: number;
}

/** Enough for 25 things that are never idle. */
export const MAX_POINTS = 10_000;
/** Making room takes a pass over all points, so it makes enough for a while. */
const POINTS_AFTER_TRIM = 0.95 * MAX_POINTS;

/**
 * The history of every series, in the steps of one range.
 *
 * A step has a point only if something happened in it. In the steps between points, nothing was counted and the levels
 * of the point before held. So an idle thing costs nothing, and a point from before the range may still be needed.
 */
export class Tier {
  /** Each series' points, in order of time. */
  readonly series = new Map<string, Point[]>();
  /** Points before this time were dropped for want of room, although they were still in the range. */
  cutAtMs = 0;
  /** The time of the latest point of the ended series that were dropped whole for want of room. */
  droppedAtMs = 0;
  #size = 0;

  constructor(readonly range: Range) {}

  /** Continues a series. A point that is not later than the series' last becomes part of that. */
  append(name: string, added: readonly Point[]): void {
    const points = this.series.get(name) ?? [];
    this.series.set(name, points);
    for (const point of added) {
      const last = points.at(-1);
      if (last && point.atMs <= last.atMs) {
        points[points.length - 1] = merged(last, point);
      } else {
        points.push(point);
        this.#size++;
      }
    }
  }

  /** `atMs` must not be before the time of an earlier reading. */
  add(name: string, atMs: number, reading: Reading): void {
    const stepAtMs = this.#stepOf(atMs);
    const last = this.series.get(name)?.at(-1);
    if (last?.atMs === stepAtMs) return this.append(name, [{ ...reading, atMs: stepAtMs }]);
    const isStepUnderWay = atMs - stepAtMs >= SAMPLE_MS;
    const soFar = last && isStepUnderWay ? idleAfter(last) : END;
    this.append(name, [merged({ ...soFar, atMs: stepAtMs }, reading)]);
  }

  endAll(atMs: number): void {
    for (const [name, points] of this.series) if (!hasEnded(points)) this.add(name, atMs, END);
  }

  /** The samples of the steps from the one that holds `fromMs` to the one that holds `toMs`, the time of the latest reading. */
  samples(name: string, fromMs: number, toMs: number): Sample[] {
    const { stepMs } = this.range;
    const points = this.series.get(name) ?? [];
    const firstMs = this.#stepOf(Math.max(fromMs, this.cutAtMs));
    const measuredUntilMs = (Math.floor(toMs / SAMPLE_MS) + 1) * SAMPLE_MS;
    const samples: Sample[] = [];
    let index = points.findLastIndex(({ atMs }) => atMs < firstMs);
    for (let atMs = firstMs; atMs <= toMs; atMs += stepMs) {
      if (points[index + 1]?.atMs === atMs) index++;
      const point = points[index];
      const isInGap = !point || (point.levels === null && atMs > point.atMs + stepMs);
      if (isInGap) continue;
      const reading = point.atMs === atMs ? point : idleAfter(point);
      samples.push({ atMs, values: valuesOf(reading, Math.min(stepMs, measuredUntilMs - atMs)) });
    }
    return samples;
  }

  /** For a clock that has been set back: moves the points that would lie in the future to just before now, in their order. */
  pullBack(nowMs: number): void {
    this.cutAtMs = Math.min(this.cutAtMs, nowMs - this.range.spanMs);
    this.droppedAtMs = Math.min(this.droppedAtMs, nowMs);
    for (const points of this.series.values()) {
      let latestMs = this.#stepOf(nowMs);
      for (let index = points.length - 1; index >= 0; index--) {
        const point = points[index] as Point;
        if (point.atMs <= latestMs) break;
        points[index] = { ...point, atMs: latestMs };
        latestMs -= this.range.stepMs;
      }
    }
  }

  dropExpired(nowMs: number): void {
    this.#dropBefore(this.#stepOf(nowMs - this.range.spanMs));
  }

  /** Keeps to `MAX_POINTS`. What has expired goes first, then the series that have ended, and then the oldest points. */
  trim(nowMs: number): void {
    if (this.#size <= MAX_POINTS) return;
    this.dropExpired(nowMs);
    // The workers' series has no levels, so it always looks as if it had ended.
    const ended = [...this.series].filter(([name, points]) => hasEnded(points) && name !== WORKERS_SERIES);
    ended.sort(([, a], [, b]) => (a.at(-1)?.atMs ?? 0) - (b.at(-1)?.atMs ?? 0));
    for (const [name, points] of ended) {
      if (this.#size <= POINTS_AFTER_TRIM) return;
      this.series.delete(name);
      this.#size -= points.length;
      this.droppedAtMs = Math.max(this.droppedAtMs, points.at(-1)?.atMs ?? 0);
    }
    if (this.#size <= MAX_POINTS) return;
    const times = [...this.series.values()].flatMap((points) => points.slice(1).map(({ atMs }) => atMs));
    times.sort((a, b) => a - b);
    this.cutAtMs = times[this.#size - POINTS_AFTER_TRIM] ?? this.#stepOf(nowMs);
    this.#dropBefore(this.cutAtMs);
  }

  #dropBefore(cutoffMs: number): void {
    for (const [name, points] of this.series) {
      const lastOld = points.findLastIndex(({ atMs }) => atMs < cutoffMs);
      const dropped = points.splice(0, points[lastOld]?.levels ? lastOld : lastOld + 1);
      this.#size -= dropped.length;
      if (points.length === 0) this.series.delete(name);
    }
  }

  #stepOf(atMs: number): number {
    return Math.floor(atMs / this.range.stepMs) * this.range.stepMs;
  }
}

function hasEnded(points: readonly Point[]): boolean {
  return !points.at(-1)?.levels;
}

/** What holds after a reading, for as long as nothing happens. */
function idleAfter({ counts, levels }: Reading): Reading {
  if (!levels) return END;
  return { counts: Object.fromEntries(Object.keys(counts).map((key) => [key, 0])), peaks: levels, levels };
}

function merged(point: Point, { counts, peaks, levels }: Reading): Point {
  return {
    atMs: point.atMs,
    counts: combined(point.counts, counts, (a, b) => a + b),
    peaks: combined(point.peaks, { ...peaks, ...levels }, Math.max),
    levels,
  };
}

function combined(before: Figures, added: Figures, combine: (a: number, b: number) => number): Figures {
  const result = { ...before };
  for (const [key, value] of Object.entries(added)) result[key] = combine(result[key] ?? 0, value);
  return result;
}

function valuesOf({ counts, peaks }: Reading, spanMs: number): Figures {
  const values = { ...peaks, ...counts };
  for (const [key, amount] of Object.entries(counts)) values[`${key}PerS`] = (1000 * amount) / spanMs;
  return values;
}
