import { ignore, settlesWithin } from "../../base/deferred";
import { randomId } from "../../base/ids";
import { messageOf } from "../../base/thrown";
import { count } from "../../base/words";
import type { Resources } from "../../contracts/cluster/resources";
import type { AllocationInfo, ClusterInfo } from "../../contracts/cluster/status";
import { hasCode, troupeError } from "../../contracts/errors/errors";
import type { WorkerSetup } from "../../contracts/worker";
import { describeResources } from "../../views/resources";
import type { Process } from "../workers/child";
import { needsFreshProcess } from "../workers/environment";
import { WorkerProcess } from "../workers/worker-process";
import { planAllocations, shapeFor } from "./allocation-plan";
import type { Cluster } from "./cluster";
import type { Invitation } from "./dial-back";
import type { Engine } from "./engine";
import { CREDENTIAL_VARIABLE } from "./link-protocol";
import { NodeLink } from "./node-link";
import type { PoolNode } from "./node-pool";
import { NodeResources } from "./node-resources";
import { isOver } from "./providers/provider";

/** One task of the engine's that is there to hold workers. */
interface Allocation {
  readonly id: string;
  readonly shape: Resources;
  readonly engine: Engine;
  /** Resolves, with the engine's id if it has one, once the engine has answered. */
  submitted: Promise<string | undefined>;
  engineId?: string | undefined;
  invitation?: Invitation;
  link?: NodeLink;
  host?: PoolNode;
  message: string;
  neededAtMs: number;
}

const DEFAULT_MAX = 4;
const DEFAULT_IDLE_S = 60;
const LOOK_MS = 1000;
const MAX_POLL_MS = 15_000;
const RETRY_MS = 10_000;

/** Keeps as many allocations on one cluster as its workers and requests call for. */
export class Allocations {
  lastAction: ClusterInfo["lastAction"] = null;
  readonly #all = new Map<string, Allocation>();
  readonly #timer = setInterval(() => this.#converge(), LOOK_MS).unref();
  #isDue = false;
  #isClosed = false;
  #failure: { readonly error: unknown; readonly atMs: number; readonly engine: Engine } | undefined;

  constructor(private readonly cluster: Cluster) {
    cluster.nodePool.changes.subscribe(() => {
      if (!this.#isDue) setImmediate(() => this.#converge());
      this.#isDue = true;
    });
  }

  get max(): number {
    return this.cluster.engine.config.workers?.max ?? DEFAULT_MAX;
  }

  /** Whether no further allocation is coming. */
  get isFull(): boolean {
    return this.#all.size >= this.max && [...this.#all.values()].every(({ host }) => host);
  }

  /** Why a worker that has no place is still waiting. */
  get waitReason(): string {
    const pending = [...this.#all.values()].find(({ host }) => !host);
    if (pending) return `an allocation is ${pending.message}`;
    if (this.#failure) return messageOf(this.#failure.error).replace(/\.$/, "");
    return this.#all.size >= this.max ? `all ${count(this.max, "allocation")} that "workers.max" allows are taken` : "";
  }

  status(): AllocationInfo[] {
    return [...this.#all.values()].map(({ id, engineId = null, shape, host, message }) => ({
      id,
      engineId,
      state: host ? "RUNNING" : "PENDING",
      message,
      shape,
      used: host?.nodeResources.used() ?? {},
      workers: host?.nodeResources.claims.size ?? 0,
    }));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    clearInterval(this.#timer);
    await Promise.all([...this.#all.values()].map((allocation) => this.#release(allocation)));
  }

  #converge(): void {
    this.#isDue = false;
    const { nodePool, engine, shapes } = this.cluster;
    // What no node could hold must not take up one of the allocations that are allowed.
    const mayFit = (bundle: Resources): boolean => engine.mayFit(shapeFor(bundle, shapes) ?? bundle);
    const waiting = [...nodePool.waiting.keys()];
    const essentials = [...nodePool.essentials.values()].flat().filter(mayFit);
    const nowMs = performance.now();
    const demand = nodePool.demand.filter(mayFit);
    if (this.#isClosed || this.#all.size + waiting.length + essentials.length + demand.length === 0) return;
    const allocations = [...this.#all.values()].map(({ id, shape, host }) => ({
      id,
      shape,
      free: host?.nodeResources.free ?? shape,
      isEmpty: !host?.nodeResources.claims.size,
    }));
    const needs = waiting.flatMap((want) => (want.isPatient && !mayFit(want.needs) ? [] : [want.needs]));
    const situation = { allocations, essentials, waiting: needs, demand, shapes, max: this.max };
    const { launch, spare } = planAllocations(situation);

    const idleS = engine.config.workers?.idleTimeoutS ?? DEFAULT_IDLE_S;
    for (const allocation of this.#all.values()) {
      if (!spare.includes(allocation.id)) allocation.neededAtMs = nowMs;
      if (nowMs - allocation.neededAtMs < idleS * 1000) continue;
      this.#acted(
        `Gave back an allocation of ${describeResources(allocation.shape)}, since nothing had used it for ${idleS} s.`,
      );
      void this.#release(allocation);
    }

    // After a failure it rests a while, unless somebody has just come who would otherwise have nothing.
    const isUrgent = nodePool.hosts.size === 0 && waiting.some(({ isPatient }) => !isPatient);
    const isResting = this.#failure?.engine === engine && nowMs - this.#failure.atMs < RETRY_MS;
    if (launch.length === 0 || (isResting && !isUrgent)) return;
    const isRequested = planAllocations({ ...situation, demand: [] }).launch.length < launch.length;
    const homeless = waiting[0]?.subject.replace(/^./, (first) => first.toLowerCase());
    const why = isRequested ? nodePool.reason : `${homeless ?? "a pipeline's stage"} had no place`;
    this.#acted(
      `Asked for ${count(launch.length, "allocation")} of ${describeResources(launch[0] ?? {})}, since ${why}.`,
    );
    for (const shape of launch) this.#launch(shape, engine);
  }

  #launch(shape: Resources, engine: Engine): void {
    const allocation: Allocation = {
      id: randomId(8),
      shape,
      engine,
      message: "being submitted",
      neededAtMs: performance.now(),
      submitted: Promise.resolve(undefined),
    };
    this.#all.set(allocation.id, allocation);
    const submitting = this.#submit(allocation);
    allocation.submitted = submitting.catch(() => undefined);
    submitting.then(() => this.#await(allocation)).catch((error: unknown) => this.#failed(allocation, error));
  }

  async #submit(allocation: Allocation): Promise<string | undefined> {
    const { engine, shape, id } = allocation;
    const { dialBack, workspace } = this.cluster;
    await engine.refuseIfNeverFits("An allocation", shape);
    const invitation = await dialBack.invite(engine.config.dialBack, () => engine.provider.ownAddress());
    allocation.invitation = invitation;
    [allocation.engineId] = await engine.start({
      names: [`troupe-workers-${id}`],
      command: "allocation",
      tasks: [id],
      needs: shape,
      cwd: workspace.root,
      env: process.env,
      variables: { [CREDENTIAL_VARIABLE]: JSON.stringify(invitation.credential) },
      timeoutMin: engine.config.workers?.timeoutMin,
      // Its credential would be spent by then.
      slurm: { extra: ["--no-requeue"] },
    });
    return allocation.engineId;
  }

  /** Waits until it has dialled back, and asks the engine meanwhile whether it still may. */
  async #await(allocation: Allocation): Promise<void> {
    const { engine, engineId = "", invitation } = allocation;
    const { connection } = invitation as Invitation;
    this.#note(allocation, "queued");
    for (
      let pollMs = LOOK_MS;
      !(await settlesWithin(connection, pollMs));
      pollMs = Math.min(MAX_POLL_MS, 1.3 * pollMs)
    ) {
      if (!this.#all.has(allocation.id)) return;
      const states = await engine.ask((provider) => provider.states([engineId])).catch(ignore);
      const state = states?.get(engineId);
      if (states && (!state || isOver(state))) {
        throw troupeError(
          "CLUSTER_REFUSED",
          `An allocation did not come up: ${await engine.postMortem(engineId, state)}`,
        );
      }
      if (state) this.#note(allocation, state.phase === "pending" ? `queued (${state.detail})` : "starting");
    }
    const { workers, control, workspace, nodePool } = this.cluster;
    const link = (allocation.link = new NodeLink(await connection, (path) => workers.isSocket(path)));
    const { host: hostname, gpuIds } = await link.greet({ root: workspace.root, control: await control });
    if (!this.#all.has(allocation.id)) return link.close();
    const launch = (setup: WorkerSetup): WorkerProcess => {
      const socket = workers.newSocket();
      const spawn = (output: (chunk: Buffer) => void): Process =>
        link.spawn(socket, needsFreshProcess(setup) ? setup.env : {}, output);
      const place = {
        label: `${engine.name}/${hostname}`,
        bundle: (hash: string) => this.cluster.portableBundle(hash),
      };
      return new WorkerProcess(socket, spawn, place).setUp(setup);
    };
    allocation.host = {
      id: allocation.id,
      isHead: false,
      nodeResources: new NodeResources(allocation.shape, gpuIds),
      launch,
    };
    this.#failure = undefined;
    this.#note(allocation, hostname);
    nodePool.add(allocation.host);
    await link.closed;
    if (!this.#all.has(allocation.id)) return;
    this.#acted(`Lost the allocation on ${hostname}. Its work is started again elsewhere.`);
    await this.#release(allocation);
  }

  #failed(allocation: Allocation, error: unknown): void {
    if (!this.#all.has(allocation.id)) return;
    // The nodes are known now, and such a shape is not asked for again.
    if (!hasCode(error, "NEVER_FITS")) this.#failure = { error, atMs: performance.now(), engine: allocation.engine };
    this.#acted(`Could not get an allocation: ${messageOf(error)}`);
    void this.#release(allocation);
    const pending = [...this.#all.values()].flatMap(({ host, shape }) => (host ? [] : [shape]));
    this.cluster.nodePool.disappoint(allocation.shape, pending, error);
  }

  /** If the engine cannot be told, the agent ends by itself: its link has closed, or its credential no longer works. */
  async #release(allocation: Allocation): Promise<void> {
    const { id, host, link, engine } = allocation;
    this.#all.delete(id);
    if (host) this.cluster.nodePool.remove(host);
    link?.close();
    this.cluster.nodePool.changes.notify();
    const engineId = await allocation.submitted;
    allocation.invitation?.withdraw();
    if (engineId !== undefined) await engine.provider.stop([engineId]).catch(ignore);
  }

  #note(allocation: Allocation, message: string): void {
    allocation.message = message;
    this.cluster.nodePool.changes.notify();
  }

  #acted(text: string): void {
    this.lastAction = { atMs: Date.now(), text };
    this.cluster.events.add("scaling", `Cluster "${this.cluster.engine.name}": ${text}`);
    this.cluster.nodePool.changes.notify();
  }
}
