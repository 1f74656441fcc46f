import { randomId } from "../../base/ids";
import type { ReplicaFailure } from "../../contracts/deployments/metrics";
import type { FailedRequestInfo } from "../../contracts/deployments/status";
import type { FailedCall } from "../../storage/job-folder";
import type { DeploymentInfo } from "../store/records";
import { setupFor } from "../workers/environment";

const MAX_KEPT = 10;

/** One deployment's latest failed requests. They hold credentials and bodies, so they are kept in memory only. */
export class FailedRequests {
  #kept: { readonly info: FailedRequestInfo; readonly failure: ReplicaFailure; readonly revision: DeploymentInfo }[] =
    [];

  constructor(
    private readonly application: string,
    private readonly root: string,
  ) {}

  /** The latest comes first. */
  get infos(): FailedRequestInfo[] {
    return this.#kept.map(({ info }) => info);
  }

  get bundles(): string[] {
    return this.#kept.map(({ revision }) => revision.replicaConfig.code.bundle);
  }

  record(failure: ReplicaFailure, revision: DeploymentInfo): void {
    const { title, message, location, args } = failure;
    const info = { id: randomId(), atMs: Date.now(), title, message, location, canDebug: args !== undefined };
    // One fault that strikes all the time must not push out the others.
    const others = this.#kept.filter((each) => each.info.title !== title || each.info.message !== message);
    this.#kept = [{ info, failure, revision }, ...others].slice(0, MAX_KEPT);
  }

  /** What it takes to make the request again, in the environment that a replica would get now. */
  find(id: string): FailedCall | undefined {
    const { failure, revision } = this.#kept.find(({ info }) => info.id === id) ?? {};
    if (!failure?.args || !revision) return undefined;
    const { code, args, actorOptions } = revision.replicaConfig;
    const replica = {
      application: this.application,
      method: failure.method,
      userConfig: revision.deploymentConfig.userConfig,
    };
    const env = { ...process.env, ...setupFor(actorOptions, this.root).env } as Record<string, string>;
    return {
      code,
      args: failure.args,
      scratch: { args, replica, errorMessage: failure.errorMessage },
      cwd: this.root,
      env,
    };
  }
}
