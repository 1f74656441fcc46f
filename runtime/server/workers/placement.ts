import { settlesWithin } from "../../base/deferred";
import { PromiseCache } from "../../base/promise-cache";
import { isEmpty, resourcesOf } from "../../contracts/cluster/resources";
import { LOCAL } from "../../contracts/cluster/status";
import { hasCode, troupeError } from "../../contracts/errors/errors";
import { explain, explainedError, explanationOf } from "../../contracts/errors/explanation";
import { placementOptions } from "../../contracts/options/common";
import type { EnvironmentOptions, PlacementOptions } from "../../contracts/options/types";
import type { CodeRef } from "../../contracts/target";
import type { ExportDescription, WorkerSetup } from "../../contracts/worker";
import type { Workspace } from "../../storage/workspace";
import type { Clusters } from "../cluster/clusters";
import type { PlacementRequest, Reservation, WaitReason } from "../cluster/node-pool";
import type { Logs } from "../logs";
import { ActorSlot, WorkerGroup } from "./actor-slot";
import { setupFor, type WorkerEnvironment } from "./environment";
import type { LocalWorkers } from "./local-workers";
import type { WorkerProcess } from "./worker-process";

export interface SlotRequest {
  readonly address: string;
  /** The user's code that the actor runs. A built-in actor has none. */
  readonly code: CodeRef | undefined;
  readonly environment: WorkerEnvironment;
  /** Shared actors with the same bundle and environment run in one worker. */
  readonly shared: boolean;
  /** The name of the log that a new worker writes to. */
  readonly log: string;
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

const LOAD_LIMIT_S = 60;
/** How long a worker that has described some code is kept for that code's first actor. */
const KEEP_PRELOADED_MS = 2000;
const KEEP_DESCRIPTION_MS = 60_000;

/**
 * Decides which worker hosts each actor. An actor with reserved resources gets a new worker on the reserved node. Any
 * other runs on this machine: in an existing worker if it is shared, else in a worker that has just loaded its code,
 * else in a new worker. A worker is reused only for the same bundle and environment, which `workerKey` stands for.
 */
export class Placement {
  readonly #sharedGroups = new Map<string, WorkerGroup>();
  readonly #preloaded = new Map<string, WorkerProcess>();
  readonly #descriptions = new PromiseCache<ExportDescription>(KEEP_DESCRIPTION_MS);

  constructor(
    private readonly workspace: Workspace,
    private readonly workers: LocalWorkers,
    private readonly clusters: Clusters,
    private readonly logs: Logs,
  ) {}

  /**
   * Has a worker load the code and say what the export is, since the runtime itself runs no user code. That worker goes
   * on to host the code's first actor, so the code is loaded only once.
   */
  describe(code: CodeRef, environment: EnvironmentOptions): Promise<ExportDescription> {
    const setup = setupFor(environment, this.workspace.root);
    return this.#descriptions.get(workerKey(code, setup) + code.exportName, () => this.#describeInWorker(code, setup));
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
      worker.logTo(this.logs.open(request.log));
      return new WorkerGroup(worker);
    } catch (error) {
      claim.release();
      throw error;
    }
  }

  #localGroup(request: SlotRequest): WorkerGroup {
    const setup = this.#setupOf(request);
    const key = workerKey(request.code, setup);
    const existing = request.shared ? this.#sharedGroups.get(key) : undefined;
    if (existing?.isOpen) return existing;

    const worker = this.#takePreloaded(key) ?? this.workers.launch(setup);
    const group = new WorkerGroup(worker);
    worker.logTo(this.logs.open(request.log));
    if (request.shared) {
      this.#sharedGroups.set(key, group);
      void worker.exited.then(() => {
        if (this.#sharedGroups.get(key) === group) this.#sharedGroups.delete(key);
      });
    }
    return group;
  }

  /** A batcher runs none of the user's code, so it does not get the dotenv file. */
  #setupOf({ code, environment }: SlotRequest): WorkerSetup {
    return code || environment.caller ? setupFor(environment, this.workspace.root) : { env: {} };
  }

  async #describeInWorker(code: CodeRef, setup: WorkerSetup): Promise<ExportDescription> {
    const worker = this.workers.launch(setup);
    try {
      const loading = worker.ask("describe", code);
      if (!(await settlesWithin(loading, LOAD_LIMIT_S * 1000))) {
        const message = `The top level of ${code.file} was still running after ${LOAD_LIMIT_S} s. Move slow work into onStart().`;
        throw troupeError("LOAD_FAILED", message);
      }
      const description = await loading;
      this.#keepPreloaded(workerKey(code, setup), worker);
      return description;
    } catch (error) {
      await worker.kill();
      if (!hasCode(error, "WORKER_DIED")) throw error;
      throw explainedError("LOAD_FAILED", explain(`Loading ${code.file} failed: `, explanationOf(error)));
    }
  }

  /** Keeps the worker for a moment, in place of any earlier one with this key, and kills it if no actor takes it. */
  #keepPreloaded(key: string, worker: WorkerProcess): void {
    void this.#takePreloaded(key)?.kill();
    this.#preloaded.set(key, worker);
    const expire = (): void => {
      if (this.#preloaded.get(key) === worker) void this.#takePreloaded(key)?.kill();
    };
    setTimeout(expire, KEEP_PRELOADED_MS).unref();
  }

  #takePreloaded(key: string): WorkerProcess | undefined {
    const worker = this.#preloaded.get(key);
    this.#preloaded.delete(key);
    return worker?.hasExited ? undefined : worker;
  }
}

function workerKey(code: CodeRef | undefined, setup: WorkerSetup): string {
  return JSON.stringify([code?.bundle, setup]);
}
