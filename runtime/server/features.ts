import type { Status } from "../contracts/status";
import { VERSION } from "../contracts/version";
import { ActorRegistry } from "./actors/registry";
import { Batchers } from "./batchers/batchers";
import { History } from "./dashboard/history";
import { Pipelines } from "./data/pipelines";
import { Applications } from "./deployments/applications";
import { Deployer } from "./deployments/deployer";
import { Jobs } from "./jobs/jobs";
import { PoolLeases } from "./pool/pool-leases";
import type { Services } from "./services";

/** The things that users create. */
export interface Features {
  readonly actors: ActorRegistry;
  readonly pool: PoolLeases;
  readonly applications: Applications;
  readonly deployer: Deployer;
  readonly batchers: Batchers;
  readonly pipelines: Pipelines;
  readonly jobs: Jobs;
  readonly history: History;
  status(): Status;
}

/** Brings back whatever the store says should exist. */
export async function restoreFeatures(services: Services, warnings: string[]): Promise<Features> {
  const applications = await Applications.restore(services, (warning) => void warnings.push(warning));
  const actors = new ActorRegistry(services);
  const batchers = new Batchers(services);
  const pipelines = new Pipelines(services);
  const jobs = new Jobs(services, (id) => applications.failedRequest(id));
  const node = { path: process.execPath, version: process.versions.node };
  const status = (): Status => ({
    runtime: { pid: process.pid, version: VERSION, node, warnings },
    applications: applications.status(),
    actors: actors.status(),
    batchers: batchers.status(),
    pipelines: pipelines.status(),
    jobs: jobs.status(),
    clusters: services.clusters.status(),
  });
  return {
    actors,
    pool: new PoolLeases(services),
    applications,
    deployer: new Deployer(services, applications),
    batchers,
    pipelines,
    jobs,
    history: new History({ applications, pipelines, jobs }, services),
    status,
  };
}
