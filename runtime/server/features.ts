import { actorsFeature } from "./actors/feature";
import { batchersFeature } from "./batchers/feature";
import { clusterFeature } from "./cluster/feature";
import { dashboardFeature } from "./dashboard/feature";
import { pipelinesFeature } from "./data/feature";
import { Pipelines } from "./data/pipelines";
import { debugFeature } from "./debug/feature";
import { Applications } from "./deployments/applications";
import { deploymentsFeature, replicasAsActors } from "./deployments/feature";
import type { Feature } from "./feature";
import { jobsFeature } from "./jobs/feature";
import { Jobs } from "./jobs/jobs";
import { poolFeature } from "./pool/feature";
import { schedulesFeature } from "./schedules/feature";
import type { Services } from "./services";
import { valuesFeature } from "./values/feature";
import { KeptValues } from "./values/kept-values";

/**
 * Makes every feature, which brings back whatever the store says should exist. `warn` hears of anything that could not
 * be brought back as it was.
 *
 * The status lists its sections in this order. `troupe.json` is applied in the reverse order, because a schedule's job may
 * call any of the rest, a replica may look up actors as it starts, and an actor may look up batchers.
 */
export async function restoreFeatures(services: Services, warn: (message: string) => void): Promise<Feature[]> {
  const applications = await Applications.restore(services, warn);
  const keptValues = new KeptValues(services);
  const actors = actorsFeature(services, keptValues, () => replicasAsActors(applications));
  const batchers = batchersFeature(services, warn);
  const pipelines = new Pipelines(services);
  const jobs = new Jobs(services, (id) => applications.failedRequest(id));
  services.production?.jobOutput.follow(jobs);
  return [
    await schedulesFeature(services, jobs),
    deploymentsFeature(services, keptValues, applications),
    actors,
    batchers,
    pipelinesFeature(services, pipelines),
    jobsFeature(services, keptValues, jobs),
    clusterFeature(services, (cluster) => jobs.hasUnfinishedOn(cluster)),
    poolFeature(services),
    valuesFeature(services, keptValues),
    debugFeature(services),
    dashboardFeature(services, { applications, pipelines, jobs }),
  ];
}
