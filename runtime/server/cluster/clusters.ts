import { statSync } from "node:fs";
import { hostname } from "node:os";
import type { ChangeNotifier } from "../../base/change-notifier";
import { ignore, settlesWithin } from "../../base/deferred";
import { didYouMean } from "../../base/nearest";
import { messageOf } from "../../base/thrown";
import { configNameOf, configPathOf, readConfigSection } from "../../code/config-file";
import type { ClusterConfig } from "../../contracts/cluster/config";
import { fits, type Resources, sumOf } from "../../contracts/cluster/resources";
import { type ClusterInfo, LOCAL } from "../../contracts/cluster/status";
import { tokenFor, tokensIn } from "../../contracts/cluster/tokens";
import { troupeError } from "../../contracts/errors/errors";
import { sameJson } from "../../contracts/values/json";
import type { Workspace } from "../../storage/workspace";
import { describeResources } from "../../views/resources";
import type { Events } from "../dashboard/events";
import type { LocalWorkers } from "../workers/local-workers";
import { canHoldStages, planAllocations } from "./allocation-plan";
import { Cluster, type ControlAddress } from "./cluster";
import { Engine } from "./engine";
import { thisMachine } from "./machine";
import { NodePool, type PlacementRequest, type Reservation, type WaitReason } from "./node-pool";
import { NodeResources } from "./node-resources";

const CONFIG_POLL_MS = 2000;
/** How long the admission of a worker waits for an engine to list its nodes. */
const LIST_NODES_MS = 1500;

/**
 * Everywhere that work can run: this machine, under the name `LOCAL`, and the clusters of `troupe.json`.
 *
 * The file is checked on a timer and again whenever new work looks up a cluster, so an edit applies at once. While the
 * file is broken, the clusters stay as they were.
 */
export class Clusters {
  /** The pool whose only node is this machine. */
  readonly local = new NodePool();
  /** What this machine has, and what jobs and workers hold of it. */
  readonly machine: NodeResources;
  /** By name, including the retired clusters. */
  readonly #clusters = new Map<string, Cluster>();
  /** By the name of the variable. Tokens come from the environment of the runtime or a client, and are never stored. */
  readonly #tokens = tokensIn(process.env);
  readonly #timer = setInterval(() => this.#poll(), CONFIG_POLL_MS).unref();
  /** The modification time and size that `troupe.json` had when it was last read. */
  #configStamp = "";
  #configError: Error | undefined;

  constructor(
    private readonly workspace: Workspace,
    private readonly workers: LocalWorkers,
    private readonly control: Promise<ControlAddress>,
    private readonly changes: ChangeNotifier,
    private readonly events: Events,
  ) {
    const { resources, gpuIds } = thisMachine();
    this.machine = new NodeResources(resources, gpuIds);
    this.local.add({ id: LOCAL, isHead: true, resources: this.machine, launch: (setup) => workers.launch(setup) });
    this.local.changes.subscribe(() => changes.notify());
    this.#followConfig();
  }

  /** Why the clusters could not be taken from `troupe.json` when it was last read. */
  get configProblem(): string | undefined {
    return this.#configError && messageOf(this.#configError);
  }

  /** The clusters that `troupe.json` names. */
  all(): Cluster[] {
    this.#followConfig();
    return [...this.#clusters.values()].filter(({ isRetired }) => !isRetired);
  }

  /** Looks up a cluster for work that is already there. The cluster may be retired. */
  find(name: string): Cluster | undefined {
    return this.#clusters.get(name);
  }

  /** Looks up a cluster for new work. Throws unless `troupe.json` names it. */
  get(name: string): Cluster {
    this.#followConfig();
    const cluster = this.#clusters.get(name);
    if (cluster && !cluster.isRetired) return cluster;
    const configured = [...this.#clusters.keys()].filter((other) => this.#isConfigured(other));
    const advice =
      didYouMean(name, [LOCAL, "debug", ...configured]) ||
      ` Add it to "clusters" in ${configNameOf(this.workspace.root)}.`;
    throw this.#configError ?? troupeError("CLUSTER_NOT_FOUND", `There is no cluster "${name}".${advice}`);
  }

  nodePoolOf(name: string): NodePool {
    return name === LOCAL ? this.local : this.get(name).nodePool;
  }

  nodePools(): NodePool[] {
    return [this.local, ...[...this.#clusters.values()].map(({ nodePool }) => nodePool)];
  }

  /** Takes a client's tokens; an empty value removes one. If any has changed, unreachable clusters are tried again. */
  learnTokens(tokens: Readonly<Record<string, string>>): void {
    const hasChanged = Object.entries(tokens).some(([name, token]) => this.#tokens[name] !== token);
    if (!hasChanged) return;
    Object.assign(this.#tokens, tokens);
    for (const { engine } of this.#clusters.values()) {
      if (engine.info.state === "UNREACHABLE") engine.nodes().catch(ignore);
    }
  }

  /**
   * Rejects if a worker with these needs could never start. If the engine is slow or unreachable the worker is
   * admitted, and its allocation reports the problem later.
   */
  async admit(name: string, subject: string, needs: Resources): Promise<void> {
    this.refuseIfNeverFits(name, subject, needs);
    if (name === LOCAL) return;
    const { engine } = this.get(name);
    await settlesWithin(engine.nodes(), LIST_NODES_MS);
    if (!engine.mayFit(needs)) await engine.refuseIfNeverFits(subject, needs);
  }

  /**
   * Rejects if a pipeline could never run. A stage's worker keeps its GPUs and memory while it is idle, so one worker of
   * every stage must fit at the same time.
   */
  async admitStages(name: string, stages: readonly { subject: string; needs: Resources }[]): Promise<void> {
    const cluster = name === LOCAL ? undefined : this.get(name);
    for (const { subject, needs } of stages) await this.admit(name, subject, needs);
    const stageNeeds = stages.map(({ needs }) => needs);
    const nodeSizes = cluster ? shapesToLaunchFor(stageNeeds, cluster) : [this.machine.total];
    if (canHoldStages(nodeSizes, stageNeeds)) return;

    const subjects = stages.map(({ subject }) => subject).join(" and ");
    const limit = cluster ? `the "workers.max" of "${name}" allows` : "this machine has";
    throw troupeError(
      "NEVER_FITS",
      `${subjects} hold ${describeResources(sumOf(stageNeeds))} between them, which is more than ${limit}. Run them as separate pipelines.`,
    );
  }

  /** Throws if this machine, or every shape of the cluster, is too small. It does not ask an engine. */
  refuseIfNeverFits(name: string, subject: string, needs: Resources): void {
    if (name !== LOCAL) return this.get(name).refuseIfNoShapeFits(subject, needs);
    if (fits(needs, this.machine.total)) return;
    const total = describeResources(this.machine.total);
    throw troupeError(
      "NEVER_FITS",
      `${subject} asks for ${describeResources(needs)}, and this machine has ${total}, so it could never start. Ask for less, or use a cluster.`,
    );
  }

  /** Waits until a node has the resources free, and reserves them. Meanwhile `onWaiting` is told the current reason. */
  async reserve(
    name: string,
    request: PlacementRequest,
    onWaiting: (reason: WaitReason) => void,
  ): Promise<Reservation> {
    if (request.isRestart && name !== LOCAL && !this.#isConfigured(name)) {
      const reason = this.#configError
        ? `Waiting for the cluster "${name}", whose settings cannot be read: ${messageOf(this.#configError)}`
        : `Waiting for ${configNameOf(this.workspace.root)} to name the cluster "${name}" again.`;
      onWaiting({ reason, isStuck: () => false });
      await this.changes.until(() => this.#isConfigured(name), request.signal);
    }
    this.refuseIfNeverFits(name, request.subject, request.needs);
    const nodePool = this.nodePoolOf(name);
    const isStuck = (): boolean => nodePool.isWaiting(request) && (this.find(name)?.allocations.isFull ?? true);
    const unsubscribe = nodePool.changes.subscribe(() => {
      if (nodePool.isWaiting(request)) onWaiting({ reason: this.#describeWait(name, request.needs), isStuck });
    });
    return nodePool.reserve(request).finally(unsubscribe);
  }

  /** Asks each engine for its nodes again. A failure shows in that cluster's status. */
  async refresh(): Promise<void> {
    await Promise.allSettled(this.all().map(({ engine }) => engine.nodes()));
  }

  status(): ClusterInfo[] {
    const node = { id: LOCAL, name: hostname(), isAlive: true, total: this.machine.total, used: this.machine.used() };
    const local: ClusterInfo = {
      name: LOCAL,
      type: "local",
      state: "REACHABLE",
      message: this.configProblem ?? "",
      dashboardUrl: null,
      nodes: [node],
      allocations: [],
      ...this.local.status(),
      lastAction: null,
    };
    return [local, ...[...this.#clusters.values()].map((cluster) => cluster.status())];
  }

  /** Rejects the waiting workers with `error`, and gives back all allocations. Jobs on clusters go on. */
  async close(error: unknown): Promise<void> {
    clearInterval(this.#timer);
    this.local.close(error);
    await Promise.all([...this.#clusters.values()].map((cluster) => cluster.close(error)));
  }

  #isConfigured(name: string): boolean {
    return this.find(name)?.isRetired === false;
  }

  #describeWait(name: string, needs: Resources): string {
    const waiting = `Waiting for ${describeResources(needs)}`;
    if (name === LOCAL) return `${waiting} to be free.`;
    const why = this.find(name)?.allocations.waitReason;
    return why ? `${waiting} on "${name}": ${why}.` : `${waiting} on "${name}".`;
  }

  #poll(): void {
    this.#followConfig();
    for (const [name, cluster] of this.#clusters) {
      if (!cluster.isRetired || cluster.hasWorkers) continue;
      this.#clusters.delete(name);
      void cluster.close(
        troupeError(
          "CLUSTER_NOT_FOUND",
          `The cluster "${name}" was removed from ${configNameOf(this.workspace.root)}.`,
        ),
      );
      this.changes.notify();
    }
  }

  /** Brings the clusters in line with `troupe.json`, if the file has changed since it was last read. */
  #followConfig(): void {
    const stats = statSync(configPathOf(this.workspace.root), { throwIfNoEntry: false });
    const stamp = stats ? `${stats.mtimeMs} ${stats.size}` : "missing";
    if (stamp === this.#configStamp) return;
    this.#configStamp = stamp;

    let configs;
    try {
      configs = readConfigSection(this.workspace.root, "clusters") ?? {};
      this.#configError = undefined;
    } catch (error) {
      this.#configError = error as Error;
      return this.changes.notify();
    }
    for (const [name, cluster] of this.#clusters) cluster.isRetired = !Object.hasOwn(configs, name);
    for (const [name, config] of Object.entries(configs)) {
      if (!sameJson(this.find(name)?.engine.config, config)) this.#configure(name, config);
    }
    this.changes.notify();
  }

  /** Gives a cluster an engine with these settings, and adds the cluster if it is new. */
  #configure(name: string, config: ClusterConfig): void {
    const token = (): string | undefined => tokenFor(name, this.#tokens);
    const engine = new Engine(name, config, this.workspace, token, () => this.changes.notify());
    const cluster = this.find(name) ?? this.#add(engine);
    cluster.engine = engine;
    cluster.nodePool.tickEvery(config.autoscaler?.tickS);
    cluster.nodePool.changes.notify();
  }

  #add(engine: Engine): Cluster {
    const cluster = new Cluster(engine, this.workspace, this.workers, this.control, this.events);
    cluster.nodePool.changes.subscribe(() => this.changes.notify());
    this.#clusters.set(engine.name, cluster);
    return cluster;
  }
}

/** The allocations that a cluster would launch for these stages, if it had none and nothing else to do. */
function shapesToLaunchFor(stageNeeds: readonly Resources[], { shapes, allocations }: Cluster): Resources[] {
  return planAllocations({ allocations: [], stageNeeds, waiting: [], demand: [], shapes, max: allocations.max }).launch;
}
