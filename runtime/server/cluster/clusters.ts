import { statSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { readConfig } from "../../code/config-file";
import type { Workspace } from "../../io/workspace";
import type { Changes } from "../../protocol/changes";
import { type ClusterInfo, LOCAL, tokensIn, tokenVariable } from "../../protocol/cluster";
import { ignore } from "../../protocol/deferred";
import { troupeError } from "../../protocol/errors";
import { sameJson } from "../../protocol/json";
import { CONFIG_FILE } from "../../protocol/names";
import { didYouMean } from "../../protocol/nearest";
import { type Bundle, describeBundle, fits } from "../../protocol/resources";
import type { LocalWorkers } from "../workers/local-workers";
import { Cluster, type ControlAddress } from "./cluster";
import { Engine } from "./engine";
import { Ledger } from "./ledger";
import { thisMachine } from "./machine";
import { type Grant, Site, type Want } from "./site";

const CONFIG_MS = 2000;

/** This machine and the clusters of `troupe.json`, which it follows as that file changes. */
export class Clusters {
  readonly local = new Site();
  /** What jobs, actors and replicas hold of this machine. */
  readonly machine: Ledger;
  readonly #all = new Map<string, Cluster>();
  /** They come from the environment of the runtime and of its clients, and are never stored. */
  readonly #tokens = tokensIn(process.env);
  readonly #timer = setInterval(() => this.#readConfig(), CONFIG_MS).unref();
  #configStamp = "";
  #configError: Error | undefined;

  constructor(
    private readonly workspace: Workspace,
    private readonly workers: LocalWorkers,
    private readonly control: Promise<ControlAddress>,
    private readonly changes: Changes,
  ) {
    const { resources, gpuIds } = thisMachine();
    this.machine = new Ledger(resources, gpuIds);
    this.local.add({ id: LOCAL, isHead: true, ledger: this.machine, launch: (setup) => workers.launch(setup) });
    this.local.changes.subscribe(() => changes.notify());
    this.#readConfig();
  }

  all(): Cluster[] {
    this.#readConfig();
    return [...this.#all.values()];
  }

  find(name: string): Cluster | undefined {
    return this.#all.get(name);
  }

  get(name: string): Cluster {
    this.#readConfig();
    const cluster = this.#all.get(name);
    if (cluster) return cluster;
    const advice =
      didYouMean(name, [LOCAL, "debug", ...this.#all.keys()]) || ` Add it to "clusters" in ${CONFIG_FILE}.`;
    throw this.#configError ?? troupeError("CLUSTER_NOT_FOUND", `There is no cluster "${name}".${advice}`);
  }

  siteOf(name: string): Site {
    return name === LOCAL ? this.local : this.get(name).site;
  }

  sites(): Site[] {
    return [this.local, ...[...this.#all.values()].map(({ site }) => site)];
  }

  /** An empty value removes a token. */
  learnTokens(tokens: Readonly<Record<string, string>>): void {
    const isNews = Object.entries(tokens).some(([name, token]) => this.#tokens[name] !== token);
    Object.assign(this.#tokens, tokens);
    for (const { engine } of this.#all.values())
      if (isNews && engine.info.state === "UNREACHABLE") engine.nodes().catch(ignore);
  }

  /** For a worker. It asks no engine, so an unreachable cluster holds nothing up. */
  refuseIfNeverFits(name: string, subject: string, needs: Bundle): void {
    if (name !== LOCAL) return this.get(name).refuseIfNoShapeFits(subject, needs);
    if (fits(needs, this.machine.total)) return;
    const has = describeBundle(this.machine.total);
    throw troupeError(
      "NEVER_FITS",
      `${subject} asks for ${describeBundle(needs)}, and this machine has ${has}, so it could never start. Ask for less, or use a cluster.`,
    );
  }

  /** Waits for a place, and says meanwhile what for. */
  async reserve(name: string, want: Want, onWaiting: (reason: string) => void): Promise<Grant> {
    if (want.isPatient && name !== LOCAL && !this.find(name)) {
      onWaiting(`Waiting for ${CONFIG_FILE} to name the cluster "${name}" again.`);
      await this.changes.until(() => this.find(name), want.signal);
    }
    this.refuseIfNeverFits(name, want.subject, want.needs);
    const site = this.siteOf(name);
    const explain = (): void => {
      const hindrance = this.find(name)?.allocations.hindrance;
      const where = name === LOCAL ? "to be free" : `on "${name}"${hindrance ? `: ${hindrance}` : ""}`;
      if (site.waiting.has(want)) onWaiting(`Waiting for ${describeBundle(want.needs)} ${where}.`);
    };
    const unsubscribe = site.changes.subscribe(explain);
    return site.reserve(want).finally(unsubscribe);
  }

  /** Looks at each cluster's nodes again. What goes wrong shows in its status. */
  async refresh(): Promise<void> {
    await Promise.allSettled(this.all().map(({ engine }) => engine.nodes()));
  }

  status(): ClusterInfo[] {
    const node = { id: LOCAL, name: hostname(), isAlive: true, total: this.machine.total, used: this.machine.used() };
    const local: ClusterInfo = {
      ...{ name: LOCAL, type: "local", state: "REACHABLE", message: "", dashboardUrl: null },
      ...{ nodes: [node], allocations: [], ...this.local.status(), lastAction: null },
    };
    return [local, ...[...this.#all.values()].map((cluster) => cluster.status())];
  }

  /** Gives back all allocations. Jobs go on. */
  async close(error: unknown): Promise<void> {
    clearInterval(this.#timer);
    this.local.close(error);
    await Promise.all([...this.#all.values()].map((cluster) => cluster.close(error)));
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
      return void (this.#configError = error as Error);
    }
    for (const [name, cluster] of this.#all) {
      if (Object.hasOwn(configs, name)) continue;
      this.#all.delete(name);
      void cluster.close(troupeError("CLUSTER_NOT_FOUND", `The cluster "${name}" was removed from ${CONFIG_FILE}.`));
    }
    for (const [name, config] of Object.entries(configs)) {
      if (sameJson(this.find(name)?.engine.config, config)) continue;
      const token = (): string | undefined =>
        this.#tokens[tokenVariable(name)] || this.#tokens.RAY_AUTH_TOKEN || undefined;
      const cluster = this.#withEngine(new Engine(name, config, this.workspace, token, () => this.changes.notify()));
      cluster.site.tickEvery(config.autoscaler?.tickS);
      cluster.site.changes.notify();
    }
    this.changes.notify();
  }

  #withEngine(engine: Engine): Cluster {
    const known = this.find(engine.name);
    if (known) return Object.assign(known, { engine });
    const cluster = new Cluster(engine, this.workspace, this.workers, this.control);
    cluster.site.changes.subscribe(() => this.changes.notify());
    this.#all.set(engine.name, cluster);
    return cluster;
  }
}
