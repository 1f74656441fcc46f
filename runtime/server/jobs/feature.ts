import type { jobMethods } from "../../contracts/jobs/methods";
import type { JobInfo } from "../../contracts/jobs/status";
import { DEBUG_ID_PREFIX } from "../../contracts/names";
import type { Feature } from "../feature";
import { removeOld, WEEK_MS } from "../janitor";
import type { Services } from "../services";
import type { KeptValues } from "../values/kept-values";
import type { Jobs } from "./jobs";

/** Jobs, on this machine and on clusters. */
export function jobsFeature({ workspace }: Services, kept: KeptValues, jobs: Jobs): Feature<typeof jobMethods> {
  const { submitter } = jobs;
  const infosOf = (ids: readonly string[]): JobInfo[] => ids.map((id) => jobs.get(id));
  return {
    handlers: {
      "jobs.submit": async (request, session) => {
        const args = request.jobs.map((job) => job.args);
        return infosOf(await kept.during(args, () => submitter.submit(request, session)));
      },
      "jobs.rerun": async (request, { signal }) => infosOf(await submitter.rerun(request, signal)),
      "jobs.retry": async (request, { signal }) => infosOf(await jobs.retrier.retry(request, signal)),
      "jobs.debug": async (request, { signal }) => jobs.get(await submitter.debug(request, signal)),
      "jobs.hasChanged": ({ failure }) => submitter.hasChanged(failure),
      "jobs.parameters": ({ id }) => submitter.parametersOf(id),
      "jobs.get": ({ id }) => jobs.get(id),
      "jobs.list": ({ id }) => jobs.list(id),
      "jobs.wait": ({ id, waiterPid }, { signal }) =>
        jobs.localQueue.lendCpusWhile(waiterPid, () => jobs.wait(id, signal)),
      "jobs.poll": ({ id, waiterPid }) => jobs.localQueue.lendCpusWhile(waiterPid, () => Promise.resolve(jobs.get(id))),
      "jobs.cancel": async ({ id }, { signal }) => {
        await jobs.cancel(id, signal);
        return jobs.list(id);
      },
      "jobs.delete": ({ id }) => jobs.delete(id),
    },
    status: () => ({ jobs: jobs.list() }),
    logsOf: (id) => jobs.logsOf(id),
    allLogs: () => jobs.allLogs(),
    async tidy() {
      await jobs.prune();
      // The debug executor's jobs have no records, only folders.
      await removeOld(workspace.path("jobs"), (name) => name.startsWith(DEBUG_ID_PREFIX), WEEK_MS);
    },
    isBusy: () => !jobs.isIdle,
    drain() {
      jobs.localQueue.expectShutdown();
      return Promise.resolve();
    },
    // Jobs on clusters go on without the runtime.
    stop: (deadline) => jobs.localQueue.preemptAll(deadline),
  };
}
