import type { TLSSocket } from "node:tls";
import { ignore, settlesWithin } from "../../base/deferred";
import { randomId } from "../../base/ids";
import type { PortableBundle } from "../../code/portable-bundle";
import type { Resources } from "../../contracts/cluster/resources";
import type { AllocationInfo } from "../../contracts/cluster/status";
import { troupeError } from "../../contracts/errors/errors";
import type { WorkerSetup } from "../../contracts/worker";
import type { Workspace } from "../../storage/workspace";
import { needsFreshProcess } from "../workers/environment";
import type { LocalWorkers } from "../workers/local-workers";
import { WorkerProcess } from "../workers/worker-process";
import type { DialBackListener, IssuedCredential } from "./dial-back";
import type { Engine } from "./engine";
import { CREDENTIAL_VARIABLE, type HelloRequest } from "./link-protocol";
import { NodeLink } from "./node-link";
import type { NodePool, PoolNode } from "./node-pool";
import { NodeResources } from "./node-resources";
import { isOver } from "./providers/provider";

/** What an allocation uses of its cluster. */
export interface AllocationContext {
  readonly nodePool: NodePool;
  readonly dialBack: DialBackListener;
  readonly workspace: Workspace;
  readonly workers: LocalWorkers;
  readonly control: Promise<HelloRequest["control"]>;
  portableBundle(hash: string): Promise<PortableBundle>;
}

const FIRST_POLL_MS = 1000;
const MAX_POLL_MS = 15_000;
const POLL_GROWTH = 1.3;

/**
 * A task on a cluster that exists to hold workers. The task runs the node agent, which dials back to the runtime. From
 * then until the link closes, the allocation is a node of the cluster's pool.
 *
 * `release` may be called at any step of `run`, even before the engine has answered the submission. So `run` checks
 * `isReleased` before it adds the node, and `release` waits for the engine's answer before it stops the task.
 */
export class Allocation {
  readonly id = randomId(8);
  /** Set once the agent has dialled back. Until then the allocation is pending. */
  node: PoolNode | undefined;
  /** What a pending allocation waits for, or the host name of a running one. */
  message = "being submitted";
  /** The last time at which the allocation had a worker or a request needed it. */
  neededAtMs = performance.now();
  isReleased = false;

  #engineId: string | undefined;
  /** Resolves when the submission has succeeded or failed. */
  #submitted: Promise<unknown> | undefined;
  #issued: IssuedCredential | undefined;
  #link: NodeLink | undefined;

  constructor(
    readonly shape: Resources,
    readonly engine: Engine,
    private readonly cluster: AllocationContext,
  ) {}

  /**
   * Submits the task, waits for its agent, and adds the node to the pool. Resolves when the link has closed or the
   * allocation has been released, and rejects if the allocation does not come up. The caller must release it either way.
   */
  async run(onConnected: () => void): Promise<void> {
    const submitting = this.#submit();
    this.#submitted = submitting.catch(ignore);
    const { connection } = await submitting;
    const socket = await this.#waitForAgent(connection);
    if (!socket) return;

    const { workers, control, workspace, nodePool } = this.cluster;
    const link = new NodeLink(socket, (path) => workers.isSocket(path));
    this.#link = link;
    const { host, gpuIds } = await link.greet({ root: workspace.root, control: await control });
    if (this.isReleased) return link.close();

    this.node = {
      id: this.id,
      isHead: false,
      resources: new NodeResources(this.shape, gpuIds),
      launch: (setup) => this.#launchWorker(link, host, setup),
    };
    onConnected();
    this.#setMessage(host);
    nodePool.add(this.node);
    await link.closed;
  }

  /**
   * Gives the allocation back. If the engine cannot be told, the agent ends by itself, because its link has closed or
   * its credential has been revoked.
   */
  async release(): Promise<void> {
    const { nodePool } = this.cluster;
    this.isReleased = true;
    if (this.node) nodePool.remove(this.node);
    this.#link?.close();
    nodePool.changes.notify();
    await this.#submitted;
    this.#issued?.revoke();
    if (this.#engineId !== undefined) await this.engine.provider.stop([this.#engineId]).catch(ignore);
  }

  status(): AllocationInfo {
    return {
      id: this.id,
      engineId: this.#engineId ?? null,
      state: this.node ? "RUNNING" : "PENDING",
      message: this.message,
      shape: this.shape,
      used: this.node?.resources.used() ?? {},
      workers: this.node?.resources.claims.size ?? 0,
    };
  }

  async #submit(): Promise<IssuedCredential> {
    const { engine, shape, id } = this;
    const { dialBack, workspace } = this.cluster;
    await engine.refuseIfNeverFits("An allocation", shape);
    this.#issued = await dialBack.issue(engine.config.dialBack, () => engine.provider.ownAddress());
    const engineIds = await engine.start({
      names: [`troupe-workers-${id}`],
      command: "allocation",
      tasks: [id],
      needs: shape,
      cwd: workspace.root,
      env: process.env,
      variables: { [CREDENTIAL_VARIABLE]: JSON.stringify(this.#issued.credential) },
      timeoutMin: engine.config.workers?.timeoutMin,
      // A credential works once, so an agent that Slurm had requeued could not dial back.
      slurm: { extra: ["--no-requeue"] },
    });
    this.#engineId = engineIds[0];
    return this.#issued;
  }

  /** Waits for the agent to dial back. Gives nothing if the allocation is released first. */
  async #waitForAgent(connection: Promise<TLSSocket>): Promise<TLSSocket | undefined> {
    this.#setMessage("queued");
    let pollMs = FIRST_POLL_MS;
    while (!(await settlesWithin(connection, pollMs))) {
      if (this.isReleased) return undefined;
      await this.#pollTask();
      pollMs = Math.min(MAX_POLL_MS, POLL_GROWTH * pollMs);
    }
    return connection;
  }

  /** Rejects if the task has ended. If the engine cannot be reached, the task may still start, so the wait goes on. */
  async #pollTask(): Promise<void> {
    const engineId = this.#engineId ?? "";
    const states = await this.engine.ask((provider) => provider.states([engineId])).catch(ignore);
    if (!states) return;
    const state = states.get(engineId);
    if (!state || isOver(state)) {
      const why = await this.engine.explainEnd(engineId, state);
      throw troupeError("CLUSTER_REFUSED", `An allocation did not come up: ${why}`);
    }
    this.#setMessage(state.phase === "pending" ? `queued (${state.detail})` : "starting");
  }

  #launchWorker(link: NodeLink, host: string, setup: WorkerSetup): WorkerProcess {
    const { workers } = this.cluster;
    const socket = workers.newSocket();
    const startEnv = needsFreshProcess(setup) ? setup.env : {};
    const worker = new WorkerProcess(
      socket,
      (output) => workers.withExitHeldBack(link.spawn(socket, startEnv, output)),
      {
        label: `${this.engine.name}/${host}`,
        bundle: (hash) => this.cluster.portableBundle(hash),
      },
    );
    return worker.setUp(setup);
  }

  #setMessage(message: string): void {
    this.message = message;
    this.cluster.nodePool.changes.notify();
  }
}
