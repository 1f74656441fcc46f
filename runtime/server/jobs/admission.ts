import { messageOf } from "../../base/thrown";
import { LOCAL } from "../../contracts/cluster/status";
import { troupeError } from "../../contracts/errors/errors";
import type { JobOptions } from "../../contracts/options/types";
import { readJobEnvFile } from "../../storage/job-env-file";
import type { Engine } from "../cluster/engine";
import type { Services } from "../services";
import { needsOf } from "./job-needs";

/** Refuses a job that could never start. Gives the engine if the job is for a cluster. */
export async function admit(
  cluster: string,
  options: JobOptions,
  { clusters, workspace }: Pick<Services, "clusters" | "workspace">,
): Promise<Engine | undefined> {
  try {
    readJobEnvFile(options, workspace.root);
    if (cluster === LOCAL) {
      clusters.refuseIfNeverFits(cluster, "The job", needsOf(options));
      return undefined;
    }
    const { engine } = clusters.get(cluster);
    await engine.refuseIfNeverFits("The job", needsOf(options), options);
    return engine;
  } catch (cause) {
    throw troupeError("SUBMISSION_FAILED", messageOf(cause), { cause });
  }
}
