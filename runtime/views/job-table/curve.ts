import type { Curve } from "../../contracts/dashboard/sweep";
import type { MetricPoint } from "../../contracts/jobs/metrics";

type Point = readonly [step: number, value: number];

/** A chart is not wider than this many stretches of two or three points can show. */
const MAX_STRETCHES = 300;

/**
 * One metric of one job, by `step` or, if it was never logged with one, by its count. A long curve keeps its ends and the
 * lowest and highest point of each stretch, so no spike is lost.
 */
export function curveOf(id: string, points: readonly MetricPoint[], metric: string): Curve {
  const all: Point[] = [];
  let step = 0;
  for (const { values } of points) {
    if (!Object.hasOwn(values, metric)) continue;
    step = Number.isFinite(values.step) ? (values.step as number) : step + 1;
    all.push([step, values[metric] as number]);
  }
  all.sort(([a], [b]) => a - b);
  const kept = all.length > 2 * MAX_STRETCHES ? thinned(all) : all;
  return {
    id,
    steps: kept.map(([at]) => at),
    values: kept.map(([, value]) => (Number.isFinite(value) ? value : null)),
    pointCount: all.length,
  };
}

function thinned(points: readonly Point[]): Point[] {
  const length = Math.ceil(points.length / MAX_STRETCHES);
  const kept = new Set([points[0], points.at(-1)]);
  for (let start = 0; start < points.length; start += length) {
    const stretch = points.slice(start, start + length);
    const finite = stretch.filter(([, value]) => Number.isFinite(value));
    if (finite.length < stretch.length) kept.add(stretch.find(([, value]) => !Number.isFinite(value)));
    if (finite.length === 0) continue;
    kept.add(finite.reduce((lowest, point) => (point[1] < lowest[1] ? point : lowest)));
    kept.add(finite.reduce((highest, point) => (point[1] > highest[1] ? point : highest)));
  }
  return points.filter((point) => kept.has(point));
}
