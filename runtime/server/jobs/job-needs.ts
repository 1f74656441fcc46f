import { type Resources, resourcesOf } from "../../contracts/cluster/resources";
import { jobOptions } from "../../contracts/jobs/options";
import type { JobOptions } from "../../contracts/options/types";

/** The resources that a job holds while it runs. */
export function needsOf({ cpus = jobOptions.defaults.cpus, gpus, memoryGb }: JobOptions): Resources {
  return resourcesOf({ cpus, gpus, memoryGb });
}
