import { deferred } from "../../base/deferred";
import { rangeOf } from "../../contracts/dashboard/activity";
import type { dashboardMethods } from "../../contracts/dashboard/methods";
import type { Pipelines } from "../data/pipelines";
import type { Applications } from "../deployments/applications";
import type { Feature } from "../feature";
import type { Jobs } from "../jobs/jobs";
import { log } from "../runtime-log";
import type { Services } from "../services";
import { History } from "./history";
import { Readings } from "./readings";
import { Recorder } from "./recorder";
import { UsageMeter } from "./worker-usage";

interface DashboardSources {
  readonly applications: Applications;
  readonly pipelines: Pipelines;
  readonly jobs: Jobs;
}

/** The figures and events of the last day, which the dashboard draws. */
export function dashboardFeature(
  { clock, workspace, supervisor, events }: Services,
  { applications, pipelines, jobs }: DashboardSources,
): Feature<typeof dashboardMethods> {
  const readings = new Readings({ applications, pipelines, supervisor });
  const usage = new UsageMeter(supervisor, jobs.localQueue);
  const sources = {
    takeReadings: () => readings.take(),
    takeEvents: () => events.take(),
    workerTotals: () => usage.totals,
  };
  const begun = deferred<Recorder>();
  return {
    handlers: {
      async "dashboard.get"({ sinceMs, rangeMs, series }) {
        const recorder = await begun.promise;
        const { busiest, count } = await usage.latest();
        const activity = await recorder.activity(rangeOf(rangeMs), sinceMs, series);
        return { ...activity, workers: busiest, workerCount: count };
      },
    },
    begin(crash) {
      const start = { kind: "start", atMs: clock.epochMs(), pid: process.pid, crash } as const;
      const history = new History(workspace.path("history.journal"), clock, log, start);
      begun.resolve(new Recorder(history, sources, clock));
    },
    stop: async () => (await begun.promise).stop(),
  };
}
