import { count } from "../../runtime/base/words";
import type { JobBar, JobStrip } from "../../runtime/contracts/dashboard/messages";
import type { JobInfo } from "../../runtime/contracts/jobs/status";
import { type JobGroup, nestDebugRuns } from "../../runtime/views/jobs";
import { joinNotes } from "../../runtime/views/notes";
import { callOf } from "./tables";

const MAX_BARS = 300;
const LATEST_ARRAYS = 3;

/**
 * The strips of the timeline: the latest arrays, the one in the sweep's table, the runs of schedules, and all other single
 * jobs. Each has an axis and a limit of its own, so nothing that runs later squeezes an array or pushes it out. A debug run
 * is told of on the bar of the job that it repeats. `groups` has the latest first.
 */
export function stripsOf(groups: readonly JobGroup[], chosen: JobGroup | undefined): JobStrip[] {
  const arrays = groups.filter(({ isArray }) => isArray);
  const shown = arrays.filter((array, index) => index < LATEST_ARRAYS || array === chosen);
  const { jobs: all, debugRunsOf } = nestDebugRuns(groups.flatMap(({ jobs }) => jobs));
  const singles = all.filter(({ array }) => !array);
  const stripOf = (id: string, title: string, jobs: readonly JobInfo[]): JobStrip => {
    const bars = jobs.flatMap((job) => barOf(job, debugRunsOf(job.id))).sort((a, b) => a.startedAtMs - b.startedAtMs);
    return { id, title, bars: bars.slice(-MAX_BARS), startedCount: bars.length };
  };
  const unscheduled = singles.filter(({ schedule }) => !schedule);
  const scheduled = singles.filter(({ schedule }) => schedule);
  const strips = [
    stripOf("singles", "Single jobs", unscheduled),
    stripOf("scheduled", "Runs of schedules", scheduled),
    ...shown.map(({ id, jobs }) => stripOf(id, `${id} ${jobs[0].target}`, jobs)),
  ];
  return strips.filter(({ bars }) => bars.length > 0);
}

/** A job that has not started has no bar, and neither has one that waits to start again. */
function barOf(job: JobInfo, debugRuns: readonly JobInfo[]): JobBar[] {
  const { id, state, startedAtMs, endedAtMs, attempt, schedule, isDebugRun } = job;
  if (startedAtMs === null || state === "QUEUED") return [];
  const title = joinNotes([
    callOf(job),
    isDebugRun && "debug run",
    schedule && `schedule ${schedule}`,
    attempt > 1 && `attempt ${attempt}`,
    debugRuns.length > 0 && count(debugRuns.length, "debug run"),
  ]);
  return [{ id, title, state, startedAtMs, endedAtMs }];
}
