import { settlesWithin } from "../../base/deferred";
import { messageOf } from "../../base/thrown";
import { isEmpty, type Resources, resourcesOf } from "../../contracts/cluster/resources";
import { LOCAL } from "../../contracts/cluster/status";
import { hasCode, troupeError } from "../../contracts/errors/errors";
import type { EnvironmentOptions, PlacementOptions } from "../../contracts/options/types";
import type { CodeRef } from "../../contracts/target";
import type { ExportDescription, WorkerSetup } from "../../contracts/worker";
import type { Workspace } from "../../storage/workspace";
import type { Clusters } from "../cluster/clusters";
import type { Grant, PlacementRequest, WaitReason } from "../cluster/node-pool";
import type { Logs } from "../logs";
import { ActorSlot, WorkerGroup } from "./actor-slot";
import { setupFor, type Surroundings } from "./environment";
import type { LocalWorkers } from "./local-workers";
import type { WorkerProcess } from "./worker-process";

export interface SlotRequest {
  readonly address: string;
  /** The user's code that it runs, if any. */
  readonly code: CodeRef | undefined;
  readonly environment: Surroundings;
  /** Shared actors with the same code and environment sit in one worker. */
  readonly shared: boolean;
  readonly log: string;
  /** The place that has been reserved for it, which the seat takes ownership of. */
  readonly grant: Grant | undefined;
}

/** Where a worker has to run, and what it reserves there. */
export interface ResourceNeed extends Pick<PlacementRequest, "holder"> {
  readonly cluster: string;
  readonly needs: Resources;
}

/** Nothing for an actor or replica that runs on this machine and reserves none of it. */
export function resourceNeedOf({
  cluster = LOCAL,
  cpus = cluster === LOCAL ? 0 : 1,
  gpus,
  memoryGb,
}: PlacementOptions): ResourceNeed | undefined {
  const needs = resourcesOf({ cpus, gpus, memoryGb });
  return cluster === LOCAL && isEmpty(needs) ? undefined : { cluster, needs, holder: "actor" };
}

const LOAD_LIMIT_S = 60;
/** How long a worker that has described some code waits to be used for it. */
const PRIMED_MS = 2000;

/** Decides which worker runs what. */
export class Placement {
  readonly #sharedRooms = new Map<string, WorkerGroup>();
  readonly #primed = new Map<string, WorkerProcess>();
  readonly #descriptions = new Map<string, Promise<ExportDescription>>();

  constructor(
    private readonly workspace: Workspace,
    private readonly workers: LocalWorkers,
    private readonly clusters: Clusters,
    private readonly logs: Logs,
  ) {}

  /** Has a worker load the code and say what it is. That worker then gets the code's first actor, so it loads once. */
  describe(code: CodeRef, environment: EnvironmentOptions): Promise<ExportDescription> {
    const setup = setupFor(environment, this.workspace.root);
    const key = workerKey(code, setup) + code.exportName;
    let description = this.#descriptions.get(key);
    if (!description) {
      description = this.#probe(code, setup);
      this.#descriptions.set(key, description);
      const forget = (): void => void this.#descriptions.delete(key);
      description.then(() => setTimeout(forget, 60_000).unref(), forget);
    }
    return description;
  }

  /** Waits until the place has room, and says meanwhile what for. */
  reserve(
    { cluster, ...place }: ResourceNeed,
    want: Omit<PlacementRequest, keyof ResourceNeed>,
    onWaiting: (waitReason: WaitReason) => void,
  ): Promise<Grant> {
    return this.clusters.reserve(cluster, { ...place, ...want }, onWaiting);
  }

  slot({ address, code, environment, shared, log, grant }: SlotRequest): ActorSlot {
    const setupNow = (): WorkerSetup =>
      code || environment.caller ? setupFor(environment, this.workspace.root) : { env: {} };
    if (grant) return new ActorSlot(this.#roomAt(grant, setupNow, log), address);
    const setup = setupNow();
    const key = workerKey(code, setup);
    let room = shared ? this.#sharedRooms.get(key) : undefined;
    if (!room?.isOpen) {
      const opened = (room = new WorkerGroup(this.#takePrimed(key) ?? this.workers.launch(setup)));
      room.worker.logTo(this.logs.open(log));
      if (shared) this.#sharedRooms.set(key, room);
      void room.worker.exited.then(() => this.#sharedRooms.get(key) === opened && this.#sharedRooms.delete(key));
    }
    return new ActorSlot(room, address);
  }

  #roomAt({ host, claim }: Grant, setupNow: () => WorkerSetup, log: string): WorkerGroup {
    try {
      const { env, cwd } = setupNow();
      const worker = host.launch({ env: { ...env, ...claim.env }, cwd });
      void worker.exited.then(() => claim.release());
      worker.logTo(this.logs.open(log));
      return new WorkerGroup(worker);
    } catch (error) {
      claim.release();
      throw error;
    }
  }

  async #probe(code: CodeRef, setup: WorkerSetup): Promise<ExportDescription> {
    const worker = this.workers.launch(setup);
    try {
      const description = worker.ask("describe", code);
      if (!(await settlesWithin(description, LOAD_LIMIT_S * 1000))) {
        const message = `The top level of ${code.file} was still running after ${LOAD_LIMIT_S} s. Move slow work into onStart().`;
        throw troupeError("LOAD_FAILED", message);
      }
      await description;
      this.#prime(workerKey(code, setup), worker);
      return await description;
    } catch (error) {
      await worker.kill();
      if (!hasCode(error, "WORKER_DIED")) throw error;
      throw troupeError("LOAD_FAILED", `Loading ${code.file} failed: ${messageOf(error)}`);
    }
  }

  #prime(key: string, worker: WorkerProcess): void {
    void this.#takePrimed(key)?.kill();
    this.#primed.set(key, worker);
    setTimeout(() => this.#primed.get(key) === worker && void this.#takePrimed(key)?.kill(), PRIMED_MS).unref();
  }

  #takePrimed(key: string): WorkerProcess | undefined {
    const worker = this.#primed.get(key);
    this.#primed.delete(key);
    return worker?.hasExited ? undefined : worker;
  }
}

function workerKey(code: CodeRef | undefined, setup: WorkerSetup): string {
  return JSON.stringify([code?.bundle, setup]);
}
