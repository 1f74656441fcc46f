import { statSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import type { ChangeNotifier } from "../../base/change-notifier";
import { ignore, settlesWithin } from "../../base/deferred";
import { didYouMean } from "../../base/nearest";
import { messageOf } from "../../base/thrown";
import { readConfig } from "../../code/config-file";
import { fits, type Resources, sumOf } from "../../contracts/cluster/resources";
import { type ClusterInfo, LOCAL } from "../../contracts/cluster/status";
import { tokensIn, tokenVariable } from "../../contracts/cluster/tokens";
import { troupeError } from "../../contracts/errors/errors";
import { CONFIG_FILE } from "../../contracts/names";
import { sameJson } from "../../contracts/values/json";
import type { Workspace } from "../../storage/workspace";
import { describeResources } from "../../views/resources";
import type { Events } from "../dashboard/events";
import type { LocalWorkers } from "../workers/local-workers";
import { canHoldStages, planAllocations } from "./allocation-plan";
import { Cluster, type ControlAddress } from "./cluster";
import { Engine } from "./engine";
import { thisMachine } from "./machine";
import { type Grant, NodePool, type PlacementRequest, type WaitReason } from "./node-pool";
import { NodeResources } from "./node-resources";

const CONFIG_MS = 2000;
const ASK_MS = 1500;

/** This machine and the clusters of `troupe.json`, which it follows as that file changes. */
export class Clusters {
  readonly local = new NodePool();
  /** What jobs, actors and replicas hold of this machine. */
  readonly machine: NodeResources;
  readonly #all = new Map<string, Cluster>();
  /** They come from the environment of the runtime and of its clients, and are never stored. */
  readonly #tokens = tokensIn(process.env);
  readonly #timer = setInterval(() => this.#look(), CONFIG_MS).unref();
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
    this.local.add({ id: LOCAL, isHead: true, nodeResources: this.machine, launch: (setup) => workers.launch(setup) });
    this.local.changes.subscribe(() => changes.notify());
    this.#readConfig();
  }

  all(): Cluster[] {
    this.#readConfig();
    return [...this.#all.values()].filter(({ isRetired }) => !isRetired);
  }

  find(name: string): Cluster | undefined {
    return this.#all.get(name);
  }

  get(name: string): Cluster {
    this.#readConfig();
    const cluster = this.#all.get(name);
    if (cluster && !cluster.isRetired) return cluster;
    const advice =
      didYouMean(name, [LOCAL, "debug", ...[...this.#all.keys()].filter((other) => this.#isNamed(other))]) ||
      ` Add it to "clusters" in ${CONFIG_FILE}.`;
    throw this.#configError ?? troupeError("CLUSTER_NOT_FOUND", `There is no cluster "${name}".${advice}`);
  }

  nodePoolOf(name: string): NodePool {
    return name === LOCAL ? this.local : this.get(name).nodePool;
  }

  nodePools(): NodePool[] {
    return [this.local, ...[...this.#all.values()].map(({ nodePool }) => nodePool)];
  }

  /** An empty value removes a token. */
  learnTokens(tokens: Readonly<Record<string, string>>): void {
    const isNews = Object.entries(tokens).some(([name, token]) => this.#tokens[name] !== token);
    Object.assign(this.#tokens, tokens);
    for (const { engine } of this.#all.values()) {
      if (isNews && engine.info.state === "UNREACHABLE") engine.nodes().catch(ignore);
    }
  }

  /** For a worker. An engine that is slow or away holds nothing up: its allocation tells of that later. */
  async admit(name: string, subject: string, needs: Resources): Promise<void> {
    this.refuseIfNeverFits(name, subject, needs);
    if (name === LOCAL) return;
    const { engine } = this.get(name);
    await settlesWithin(engine.nodes(), ASK_MS);
    if (!engine.mayFit(needs)) await engine.refuseIfNeverFits(subject, needs);
  }

  /** A stage's worker keeps its GPUs and memory, so all stages must have room at the same time. */
  async admitStages(name: string, stages: readonly { subject: string; needs: Resources }[]): Promise<void> {
    const cluster = name === LOCAL ? undefined : this.get(name);
    for (const { subject, needs } of stages) await this.admit(name, subject, needs);
    const essentials = stages.map(({ needs }) => needs);
    const situation = cluster && {
      allocations: [],
      essentials,
      waiting: [],
      demand: [],
      shapes: cluster.shapes,
      max: cluster.allocations.max,
    };
    if (canHoldStages(situation ? planAllocations(situation).launch : [this.machine.total], essentials)) return;
    const names = stages.map(({ subject }) => subject).join(" and ");
    const room = cluster ? `the "workers.max" of "${name}" allows` : "this machine has";
    throw troupeError(
      "NEVER_FITS",
      `${names} hold ${describeResources(sumOf(essentials))} between them, which is more than ${room}. Run them as separate pipelines.`,
    );
  }

  /** By what `troupe.json` and this machine say, without asking an engine. */
  refuseIfNeverFits(name: string, subject: string, needs: Resources): void {
    if (name !== LOCAL) return this.get(name).refuseIfNoShapeFits(subject, needs);
    if (fits(needs, this.machine.total)) return;
    const has = describeResources(this.machine.total);
    throw troupeError(
      "NEVER_FITS",
      `${subject} asks for ${describeResources(needs)}, and this machine has ${has}, so it could never start. Ask for less, or use a cluster.`,
    );
  }

  /** Waits for a place, and says meanwhile what for. */
  async reserve(name: string, want: PlacementRequest, onWaiting: (waitReason: WaitReason) => void): Promise<Grant> {
    if (want.isPatient && name !== LOCAL && !this.#isNamed(name)) {
      onWaiting({ reason: `Waiting for ${CONFIG_FILE} to name the cluster "${name}" again.`, isStuck: () => false });
      await this.changes.until(() => this.#isNamed(name), want.signal);
    }
    this.refuseIfNeverFits(name, want.subject, want.needs);
    const nodePool = this.nodePoolOf(name);
    const explain = (): void => {
      const waitReason = this.find(name)?.allocations.waitReason;
      const where = name === LOCAL ? "to be free" : `on "${name}"${waitReason ? `: ${waitReason}` : ""}`;
      const isStuck = (): boolean => nodePool.waiting.has(want) && (this.find(name)?.allocations.isFull ?? true);
      if (nodePool.waiting.has(want)) {
        onWaiting({ reason: `Waiting for ${describeResources(want.needs)} ${where}.`, isStuck });
      }
    };
    const unsubscribe = nodePool.changes.subscribe(explain);
    return nodePool.reserve(want).finally(unsubscribe);
  }

  /** Looks at each cluster's nodes again. What goes wrong shows in its status. */
  async refresh(): Promise<void> {
    await Promise.allSettled(this.all().map(({ engine }) => engine.nodes()));
  }

  status(): ClusterInfo[] {
    const node = { id: LOCAL, name: hostname(), isAlive: true, total: this.machine.total, used: this.machine.used() };
    const local: ClusterInfo = {
      name: LOCAL,
      type: "local",
      state: "REACHABLE",
      message: this.#configError ? messageOf(this.#configError) : "",
      dashboardUrl: null,
      nodes: [node],
      allocations: [],
      ...this.local.status(),
      lastAction: null,
    };
    return [local, ...[...this.#all.values()].map((cluster) => cluster.status())];
  }

  /** Gives back all allocations. Jobs go on. */
  async close(error: unknown): Promise<void> {
    clearInterval(this.#timer);
    this.local.close(error);
    await Promise.all([...this.#all.values()].map((cluster) => cluster.close(error)));
  }

  #isNamed(name: string): boolean {
    return this.find(name)?.isRetired === false;
  }

  #look(): void {
    this.#readConfig();
    for (const [name, cluster] of this.#all) {
      if (!cluster.isRetired || cluster.allocations.status().some(({ workers }) => workers > 0)) continue;
      this.#all.delete(name);
      void cluster.close(troupeError("CLUSTER_NOT_FOUND", `The cluster "${name}" was removed from ${CONFIG_FILE}.`));
      this.changes.notify();
    }
  }

  /** While the file is broken, the clusters stay as they were. */
  #readConfig(): void {
    const { mtimeMs, size } = statSync(join(this.workspace.root, CONFIG_FILE), { throwIfNoEntry: false }) ?? {};
    if (this.#configStamp === (this.#configStamp = `${mtimeMs ?? ""} ${size ?? ""}`)) return;
    let configs;
    try {
      configs = readConfig(this.workspace.root)?.clusters ?? {};
      this.#configError = undefined;
    } catch (error) {
      this.#configError = error as Error;
      return this.changes.notify();
    }
    for (const [name, cluster] of this.#all) cluster.isRetired = !Object.hasOwn(configs, name);
    for (const [name, config] of Object.entries(configs)) {
      if (sameJson(this.find(name)?.engine.config, config)) continue;
      const token = (): string | undefined =>
        this.#tokens[tokenVariable(name)] || this.#tokens.RAY_AUTH_TOKEN || undefined;
      const cluster = this.#withEngine(new Engine(name, config, this.workspace, token, () => this.changes.notify()));
      cluster.nodePool.tickEvery(config.autoscaler?.tickS);
      cluster.nodePool.changes.notify();
    }
    this.changes.notify();
  }

  #withEngine(engine: Engine): Cluster {
    const known = this.find(engine.name);
    if (known) return Object.assign(known, { engine });
    const cluster = new Cluster(engine, this.workspace, this.workers, this.control, this.events);
    cluster.nodePool.changes.subscribe(() => this.changes.notify());
    this.#all.set(engine.name, cluster);
    return cluster;
  }
}
