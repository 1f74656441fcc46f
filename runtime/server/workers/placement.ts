import { isEmpty, resourcesOf } from "../../contracts/cluster/resources";
import { LOCAL } from "../../contracts/cluster/status";
import { placementOptions } from "../../contracts/options/common";
import type { EnvironmentOptions, PlacementOptions } from "../../contracts/options/types";
import type { CodeRef } from "../../contracts/target";
import type { CodeUse, ExportDescription, WorkerSetup } from "../../contracts/worker";
import type { Workspace } from "../../storage/workspace";
import type { Clusters } from "../cluster/clusters";
import type { PlacementRequest, Reservation, WaitReason } from "../cluster/node-pool";
import type { Logs, LogWriter } from "../logs";
import { ActorSlot, WorkerGroup } from "./actor-slot";
import { Describer, workerKey } from "./describer";
import { setupFor, type WorkerEnvironment } from "./environment";
import type { LocalWorkers } from "./local-workers";

export interface SlotRequest {
  readonly address: string;
  /** The user's code that the actor runs. A built-in actor has none. */
  readonly code: CodeRef | undefined;
  readonly use: CodeUse;
  readonly environment: WorkerEnvironment;
  /** Shared actors with the same bundle and environment run in one worker. */
  readonly shared: boolean;
  /** The name of the log that a new worker writes to, unless there is `openWorkerLog`. */
  readonly log: string;
  readonly openWorkerLog: (() => LogWriter) | undefined;
  /** The resources that have been reserved for the actor. The slot releases them when its worker ends. */
  readonly reservation: Reservation | undefined;
}

/** The cluster on which a worker has to run, and what it must reserve there. */
export interface ResourceNeed extends Pick<PlacementRequest, "holder" | "needs"> {
  readonly cluster: string;
}

/**
 * What an actor or replica with these options must reserve. On a cluster the default is one CPU. On this machine the
 * default is to reserve nothing, and the result is then `undefined`.
 */
export function resourceNeedOf(options: PlacementOptions): ResourceNeed | undefined {
  const { cluster = LOCAL, gpus, memoryGb } = options;
  const isLocal = cluster === LOCAL;
  const cpus = options.cpus ?? (isLocal ? 0 : placementOptions.defaults.cpus);
  const needs = resourcesOf({ cpus, gpus, memoryGb });
  return isLocal && isEmpty(needs) ? undefined : { cluster, needs, holder: "actor" };
}

/**
 * Decides which worker hosts each actor. An actor with reserved resources gets a new worker on the reserved node. Any
 * other runs on this machine: in an existing worker if it is shared, else in a worker that has just loaded its code,
 * else in a new worker.
 */
export class Placement {
  readonly #sharedGroups = new Map<string, WorkerGroup>();
  readonly #describer: Describer;

  constructor(
    private readonly workspace: Workspace,
    private readonly workers: LocalWorkers,
    private readonly clusters: Clusters,
    private readonly logs: Logs,
  ) {
    this.#describer = new Describer(workers);
  }

  /** Says what the export is, which runs its file's top level in a worker. */
  describe(
    code: CodeRef,
    use: CodeUse,
    environment: EnvironmentOptions,
    signal?: AbortSignal,
  ): Promise<ExportDescription> {
    return this.#describer.describe(code, use, setupFor(environment, this.workspace.root), signal);
  }

  /** Waits until a node has the resources free, and reserves them. Meanwhile `onWaiting` is told the current reason. */
  reserve(
    { cluster, holder, needs }: ResourceNeed,
    request: Omit<PlacementRequest, keyof ResourceNeed>,
    onWaiting: (waitReason: WaitReason) => void,
  ): Promise<Reservation> {
    return this.clusters.reserve(cluster, { ...request, holder, needs }, onWaiting);
  }

  slot(request: SlotRequest): ActorSlot {
    const group = request.reservation ? this.#groupOnNode(request.reservation, request) : this.#localGroup(request);
    return new ActorSlot(group, request.address);
  }

  #groupOnNode({ node, claim }: Reservation, request: SlotRequest): WorkerGroup {
    try {
      const { env, cwd } = this.#setupOf(request);
      const worker = node.launch({ env: { ...env, ...claim.env }, cwd });
      void worker.exited.then(() => claim.release());
      worker.logTo(this.#openLog(request));
      return new WorkerGroup(worker);
    } catch (error) {
      claim.release();
      throw error;
    }
  }

  #localGroup(request: SlotRequest): WorkerGroup {
    const setup = this.#setupOf(request);
    const key = workerKey(request.code, request.use, setup);
    const existing = request.shared ? this.#sharedGroups.get(key) : undefined;
    if (existing?.isOpen) return existing;

    const worker = this.#describer.takePreloaded(key) ?? this.workers.launch(setup);
    const group = new WorkerGroup(worker);
    worker.logTo(this.#openLog(request));
    if (request.shared) {
      this.#sharedGroups.set(key, group);
      void worker.exited.then(() => {
        if (this.#sharedGroups.get(key) === group) this.#sharedGroups.delete(key);
      });
    }
    return group;
  }

  #openLog({ log, openWorkerLog }: SlotRequest): LogWriter {
    return openWorkerLog?.() ?? this.logs.open(log);
  }

  /** A batcher runs none of the user's code, so it does not get the dotenv file. */
  #setupOf({ code, environment }: SlotRequest): WorkerSetup {
    return code || environment.caller ? setupFor(environment, this.workspace.root) : { env: {} };
  }
}
