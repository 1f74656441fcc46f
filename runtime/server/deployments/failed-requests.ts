import type { Clock } from "../../base/clock";
import { randomId } from "../../base/ids";
import type { ReplicaFailure } from "../../contracts/deployments/metrics";
import type { FailedRequestInfo } from "../../contracts/deployments/status";
import type { FailedCall } from "../../storage/job-folder";
import type { Revision } from "../store/records";
import { setupFor } from "../workers/environment";

interface FailedRequest {
  readonly info: FailedRequestInfo;
  readonly failure: ReplicaFailure;
  /** The revision of the replica in which the request failed. */
  readonly revision: Revision;
}

const MAX_KEPT = 10;

/** One deployment's latest failed requests. They hold credentials and bodies, so they are kept in memory only. */
export class FailedRequests {
  /** The latest comes first. */
  #kept: FailedRequest[] = [];

  constructor(
    private readonly application: string,
    private readonly root: string,
    private readonly clock: Clock,
  ) {}

  get infos(): FailedRequestInfo[] {
    return this.#kept.map(({ info }) => info);
  }

  /** The bundles that are needed to make these requests again. */
  get bundles(): string[] {
    return this.#kept.map(({ revision }) => revision.replicaConfig.code.bundle);
  }

  record(failure: ReplicaFailure, revision: Revision): void {
    const { title, message, summary, location, args } = failure;
    const info = {
      id: failure.id ?? randomId(),
      atMs: this.clock.epochMs(),
      title,
      message,
      summary,
      location,
      canDebug: args !== undefined,
    };
    // A fault that strikes all the time is kept once, so that it does not push out the others.
    const others = this.#kept.filter((each) => each.info.title !== title || each.info.message !== message);
    this.#kept = [{ info, failure, revision }, ...others].slice(0, MAX_KEPT);
  }

  /** What a job needs to make the request again under a debugger, in the environment that a new replica would get. */
  find(id: string): FailedCall | undefined {
    const found = this.#kept.find(({ info }) => info.id === id);
    if (!found?.failure.args) return undefined;
    const { method, errorMessage } = found.failure;
    const { code, args: constructorArgs, actorOptions } = found.revision.replicaConfig;
    const replica = { application: this.application, method, userConfig: found.revision.deploymentConfig.userConfig };
    return {
      code,
      args: found.failure.args,
      scratch: { args: constructorArgs, replica, errorMessage },
      cwd: this.root,
      env: { ...process.env, ...setupFor(actorOptions, this.root).env } as Record<string, string>,
    };
  }
}
