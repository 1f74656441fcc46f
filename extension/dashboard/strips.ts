import type { JobBar, JobStrip } from "../../runtime/contracts/dashboard/messages";
import type { JobInfo } from "../../runtime/contracts/jobs/status";
import type { JobGroup } from "../../runtime/views/jobs";
import { callOf } from "./tables";

const MAX_BARS = 300;
const LATEST_ARRAYS = 3;

/**
 * The strips of the timeline: the latest arrays, the one in the sweep's table, and all single jobs. Each has an axis and
 * a limit of its own, so nothing that runs later squeezes an array or pushes it out. `groups` has the latest first.
 */
export function stripsOf(groups: readonly JobGroup[], chosen: JobGroup | undefined): JobStrip[] {
  const arrays = groups.filter(({ isArray }) => isArray);
  const shown = arrays.filter((array, index) => index < LATEST_ARRAYS || array === chosen);
  const singles = groups.filter(({ isArray }) => !isArray).map(({ jobs }) => jobs[0]);
  const strips = [
    stripOf("singles", "Single jobs", singles),
    ...shown.map(({ id, jobs }) => stripOf(id, `${id} ${jobs[0].target}`, jobs)),
  ];
  return strips.filter(({ bars }) => bars.length > 0);
}

function stripOf(id: string, title: string, jobs: readonly JobInfo[]): JobStrip {
  const bars = jobs.flatMap(barOf).sort((a, b) => a.startedAtMs - b.startedAtMs);
  return { id, title, bars: bars.slice(-MAX_BARS), startedCount: bars.length };
}

/** A job that has not started has no bar, and neither has one that waits to start again. */
function barOf(job: JobInfo): JobBar[] {
  const { id, state, startedAtMs, endedAtMs } = job;
  if (startedAtMs === null || state === "QUEUED") return [];
  return [{ id, title: callOf(job), state, startedAtMs, endedAtMs }];
}
