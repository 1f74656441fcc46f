import type { LogSource } from "../../contracts/runtime";
import type { scheduleMethods } from "../../contracts/schedules/methods";
import type { Feature } from "../feature";
import type { Jobs } from "../jobs/jobs";
import { log } from "../runtime-log";
import type { Services } from "../services";
import { planSchedules } from "./declared";
import { Schedules } from "./schedules";

/**
 * The schedules of `troupe.json`, which submit jobs.
 *
 * They never keep a runtime up. Nor do they start runs in one that is about to stop for lack of users, since each job would
 * put that stop off, and a frequent schedule would do so for ever.
 */
export async function schedulesFeature(services: Services, jobs: Jobs): Promise<Feature<typeof scheduleMethods>> {
  const schedules = await Schedules.restore({
    ...services,
    root: services.workspace.root,
    log,
    listJobs: () => jobs.list(),
    submit: async (run, signal) => jobs.get(await jobs.submitter.submitScheduled(run, signal)),
  });
  let isInUse = false;
  let isStopping = false;
  // `troupe serve` begins by applying its file, which may no longer have the schedules that are stored.
  let awaitsConfig = services.production !== undefined;
  const update = (): void => schedules.setEnabled(isInUse && !isStopping && !awaitsConfig);

  return {
    handlers: {
      "schedules.list": () => schedules.list(),
      "schedules.run": ({ name }, { signal }) => schedules.get(name).runNow(signal),
      "schedules.pause": async ({ name }) => {
        const schedule = schedules.get(name);
        await schedule.pause();
        return schedule.info();
      },
      "schedules.resume": async ({ name }) => {
        const schedule = schedules.get(name);
        await schedule.resume();
        return schedule.info();
      },
    },
    status: () => ({ schedules: schedules.list() }),
    logsOf(name): LogSource[] {
      const id = schedules.find(name)?.record.latestJob?.id;
      return id === undefined ? [] : jobs.logsOf(id).map((source) => ({ ...source, label: id }));
    },
    planConfig: async (config) => ({
      ...(await planSchedules(config, services, schedules)),
      awaitOutcome() {
        awaitsConfig = false;
        update();
        return Promise.resolve([]);
      },
    }),
    setInUse(value) {
      isInUse = value;
      update();
    },
    drain() {
      isStopping = true;
      update();
      return Promise.resolve();
    },
    stop: () => schedules.settled(),
  };
}
