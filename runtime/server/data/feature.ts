import type { pipelineMethods } from "../../contracts/data/methods";
import type { Feature } from "../feature";
import { removeOld } from "../janitor";
import type { Services } from "../services";
import { PIPELINE_LOGS } from "./pipeline-logs";
import type { Pipelines } from "./pipelines";

/** Pipelines. Their own programs drive them, and the runtime only keeps their reports and logs. */
export function pipelinesFeature({ workspace }: Services, pipelines: Pipelines): Feature<typeof pipelineMethods> {
  const isForgotten = (id: string): boolean => !pipelines.status().some((pipeline) => pipeline.id === id);
  return {
    handlers: {
      "pipelines.report": (info, session) => pipelines.report(info, session),
      "pipelines.cancel": ({ id }) => pipelines.cancel(id),
      "pipelines.remove": ({ id }) => pipelines.remove(id),
    },
    status: () => ({ pipelines: pipelines.status() }),
    // A failed row can be debugged with the code that it failed in.
    bundlesInUse: () => pipelines.status().flatMap(({ failures }) => failures.flatMap(({ bundle }) => bundle ?? [])),
    logsOf: (id) => pipelines.logsOf(id),
    async tidy() {
      await removeOld(workspace.path("pipelines"), isForgotten);
      await removeOld(workspace.path("logs", PIPELINE_LOGS), (file) => isForgotten(file.replace(/\..*/, "")));
    },
  };
}
