import { appendFileSync } from "node:fs";
import { readIfThere } from "../base/read-if-there";
import type { MetricPoint } from "../contracts/jobs/metrics";

// A job's metrics are a file with one `MetricPoint` on each line, as JSON. A number that JSON cannot hold is a string
// there, such as "NaN". Each line begins with its line break, so that a line which a kill has cut short spoils no other.

/** The point is in the file when this returns, so it outlasts a cancellation or a crash of the process. */
export function appendMetrics(path: string, point: MetricPoint): void {
  const spelled = (_: string, value: unknown): unknown =>
    typeof value === "number" && !Number.isFinite(value) ? String(value) : value;
  appendFileSync(path, `\n${JSON.stringify(point, spelled)}`, { mode: 0o600 });
}

/** All points, oldest first. An attempt that starts again at an earlier `step` replaces the points from that step on. */
export function readMetrics(path: string): MetricPoint[] {
  let points: MetricPoint[] = [];
  for (const line of readIfThere(path)?.toString().split("\n") ?? []) {
    const point = parsePoint(line);
    if (!point) continue;
    const { step } = point.values;
    const isNewAttempt = point.attempt !== points.at(-1)?.attempt;
    if (isNewAttempt && step !== undefined) points = points.filter(({ values }) => (values.step ?? -Infinity) < step);
    points.push(point);
  }
  return points;
}

/** Gives nothing for a line that is empty, or whose writing is unfinished. */
function parsePoint(line: string): MetricPoint | undefined {
  if (!line.endsWith("}}")) return undefined;
  try {
    return JSON.parse(line, (_, value: unknown) => (typeof value === "string" ? Number(value) : value)) as MetricPoint;
  } catch {
    return undefined;
  }
}
