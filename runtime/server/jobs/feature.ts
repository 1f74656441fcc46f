import type { jobMethods } from "../../contracts/jobs/methods";
import { DEBUG_ID_PREFIX } from "../../contracts/names";
import type { Feature } from "../feature";
import { removeOld, WEEK_MS } from "../janitor";
import type { Services } from "../services";
import type { Jobs } from "./jobs";

/** Jobs, on this machine and on clusters. */
export function jobsFeature({ workspace }: Services, jobs: Jobs): Feature<typeof jobMethods> {
  return {
    handlers: jobs.handlers(),
    status: () => ({ jobs: jobs.status() }),
    logsOf: (id) => jobs.logsOf(id),
    async tidy() {
      await jobs.prune();
      // The debug executor's jobs have no records, only folders.
      await removeOld(workspace.path("jobs"), (name) => name.startsWith(DEBUG_ID_PREFIX), WEEK_MS);
    },
    isBusy: () => !jobs.isIdle,
    stop: (limitMs) => jobs.queue.preemptAll(limitMs),
  };
}
