import { setTimeout as sleep } from "node:timers/promises";
import { ignore } from "../../base/deferred";
import { ReplicaName } from "../../contracts/deployments/replica-name";
import type { ApplicationInfo } from "../../contracts/deployments/status";
import type { LogSource } from "../../contracts/runtime";
import type { Connections } from "../../rpc/connections";
import { Router } from "../../rpc/router";
import type { Services } from "../services";
import type { ApplicationRecord, DeploymentInfo, DeploymentRecord } from "../store/records";
import { Deployment } from "./deployment";
import type { Mount } from "./front-door";
import { replicaLog } from "./replica";
import { applicationStatus } from "./transitions";

/** What an application should be. */
export interface ApplicationPlan {
  readonly name: string;
  readonly route: string;
  readonly ingress: string;
  readonly isDeclared: boolean;
  readonly deployments: ReadonlyMap<string, DeploymentInfo>;
}

const MAX_LOGS_SHOWN = 10;

/** One application: its deployments, and which of them the front door leads to. */
export class Application {
  readonly deployments = new Map<string, Deployment>();
  isDeleting = false;

  readonly #routers = new WeakMap<Deployment, Router>();
  #record: ApplicationRecord;
  /** True while a new plan is being written, which a write of the old record must not follow. */
  #isSaving = false;

  /** `changed` hears when its status or its mount may have. */
  constructor(
    record: ApplicationRecord,
    private readonly services: Services,
    private readonly connections: Connections,
    private readonly changed: () => void,
  ) {
    this.#record = record;
    for (const deployment of record.deployments) this.#add(deployment);
  }

  get plan(): ApplicationPlan {
    const { id, endpoint, isDeclared } = this.#record;
    return {
      name: id,
      ...endpoint,
      isDeclared,
      deployments: new Map(
        this.#kept().flatMap(({ record }) => (record.isRetiring ? [] : [[record.name, record.target]])),
      ),
    };
  }

  /** A new route, or a new deployment behind it, takes over only when that deployment's target runs. */
  get mount(): Mount | undefined {
    const { route, ingress } = this.#record.lastEndpoint ?? this.#record.endpoint;
    const deployment = this.deployments.get(ingress);
    const router = deployment && this.#routers.get(deployment);
    return router && !this.isDeleting
      ? { route, router, onFailure: () => deployment.traffic.recordFailure() }
      : undefined;
  }

  get routes(): string[] {
    return [this.#record.endpoint.route, (this.#record.lastEndpoint ?? this.#record.endpoint).route];
  }

  reconcile(): void {
    for (const deployment of this.deployments.values()) deployment.reconcile();
  }

  /** A deployment that is being removed has to be gone before its name can be used again. */
  async untilNamesAreFree({ deployments }: ApplicationPlan): Promise<void> {
    const { changes, stopping } = this.services;
    await changes.until(
      () => [...deployments.keys()].every((name) => !this.deployments.get(name)?.isRemoved),
      stopping,
    );
  }

  /** Stores the plan, and then converges on it. */
  async update(plan: ApplicationPlan): Promise<void> {
    const { route, ingress, isDeclared, deployments } = plan;
    const { store } = this.services;
    await this.untilNamesAreFree(plan);
    this.#isSaving = true;
    try {
      for (const deployment of this.#kept()) deployment.promote();
      const serving = this.#record.lastEndpoint ?? this.#record.endpoint;
      const head = {
        ...this.#record,
        endpoint: { route, ingress },
        lastEndpoint: serving,
        isDeclared,
        deployedAtMs: Date.now(),
      };
      const planned = [...deployments].map(([name, target]) => ({
        name,
        target,
        lastGood: this.deployments.get(name)?.record.lastGood,
      }));
      const retiring = this.#kept().flatMap(({ record }) =>
        deployments.has(record.name) ? [] : { ...record, isRetiring: true },
      );
      await store.put("applications", { ...head, deployments: [...planned, ...retiring] });

      this.#record = head;
      for (const record of planned) if (!this.deployments.has(record.name)) this.#add(record);
      for (const [name, deployment] of this.deployments) {
        const target = deployments.get(name);
        deployment.record = { ...deployment.record, isRetiring: !target };
        if (target) deployment.update(target);
      }
    } finally {
      this.#isSaving = false;
    }
    this.reconcile();
    this.#save();
  }

  /** Resolves when its last replica has gone. */
  async delete(): Promise<void> {
    const { changes, stopping, store } = this.services;
    this.#isSaving = true;
    await store.remove("applications", this.#record.id).finally(() => (this.#isSaving = false));
    this.isDeleting = true;
    this.changed();

    // The requests that it has accepted may still be waiting for a replica, and may need the other deployments.
    const ingress = this.deployments.get((this.#record.lastEndpoint ?? this.#record.endpoint).ingress);
    if (ingress && !ingress.isRemoved) {
      const deadlineMs = performance.now() + ingress.record.target.deploymentConfig.gracefulShutdownTimeoutS * 1000;
      while (this.#routers.get(ingress)?.waiting && performance.now() < deadlineMs) {
        await sleep(20, undefined, { signal: stopping });
      }
      ingress.remove();
      await changes.until(() => ingress.replicas.length === 0, stopping);
    }
    for (const deployment of this.#kept()) deployment.remove();
    await changes.until(() => this.deployments.size === 0, stopping);
  }

  info(urlOf: (route: string) => string): ApplicationInfo {
    const { id, endpoint, lastEndpoint, deployedAtMs } = this.#record;
    const { route, ingress } = lastEndpoint ?? endpoint;
    const deployments = [...this.deployments.values()].map((deployment) => deployment.summary());
    deployments.sort((a, b) => Number(b.name === ingress) - Number(a.name === ingress));
    const state = this.isDeleting
      ? ({ status: "DELETING", message: deployments[0]?.message || "It is finishing its requests." } as const)
      : applicationStatus(deployments);
    return { name: id, route, url: urlOf(route), ...state, deploymentTimestamp: deployedAtMs / 1000, deployments };
  }

  /** The logs of a deployment's latest replicas, dead ones included; or of the one replica with this suffix. */
  logs(deployment: string, suffix?: string): LogSource[] {
    const { logs } = this.services;
    const logOf = (end: string): string => replicaLog(new ReplicaName(this.#record.id, deployment, end));
    const past = logs.names(logOf("")).map((name) => name.slice(logOf("").length));
    const present = this.deployments.get(deployment)?.replicas.map(({ name }) => name.suffix) ?? [];
    if (suffix !== undefined) {
      return [...past, ...present].includes(suffix) ? [{ label: "", path: logs.path(logOf(suffix)) }] : [];
    }
    const prefix = this.deployments.size > 1 ? `${deployment}#` : "";
    return [...new Set([...past.slice(-MAX_LOGS_SHOWN), ...present])].map((end) => ({
      label: prefix + end,
      path: logs.path(logOf(end)),
    }));
  }

  #add(record: DeploymentRecord): void {
    const { supervisor, changes } = this.services;
    const router = new Router(record.name, this.connections, {
      fateOf: ({ id, incarnation }) => supervisor.fate(id, incarnation),
      onWaiting() {
        deployment.autoscaler?.wake();
        if (router.waiting === 1) changes.notify();
      },
    });
    const changed = (): void => {
      router.update(deployment.routingTable());
      if (deployment.isRemoved && deployment.replicas.length === 0) this.deployments.delete(record.name);
      this.#handOver();
      this.changed();
    };
    const deployment: Deployment = new Deployment(this.#record.id, record, this.services, {
      changed,
      promoted: () => this.#save(),
    });
    deployment.traffic.setQueue(router, () => router.waiting);
    this.deployments.set(record.name, deployment);
    this.#routers.set(deployment, router);
  }

  /** Once the ingress serves, it gets the route. Once everything runs, what the plan no longer has can go. */
  #handOver(): void {
    if (this.#isSaving || this.isDeleting) return;
    const { endpoint, lastEndpoint } = this.#record;
    const ingress = this.deployments.get(endpoint.ingress);
    const isReady =
      lastEndpoint?.ingress === endpoint.ingress ? ingress?.isTargetServing : ingress?.outcome === "running";
    if (lastEndpoint && isReady) {
      this.#record = { ...this.#record, lastEndpoint: undefined };
      this.#save();
    }
    const [planned, others] = [true, false].map((wanted) =>
      this.#kept().filter(({ record }) => !record.isRetiring === wanted),
    );
    if (others?.length && planned?.every(({ outcome }) => outcome === "running")) {
      for (const deployment of others) if (!deployment.isRemoved) deployment.remove();
      this.#save();
    }
  }

  #kept(): Deployment[] {
    return [...this.deployments.values()].filter(({ isRemoved }) => !isRemoved);
  }

  #save(): void {
    if (this.#isSaving || this.isDeleting) return;
    this.services.store
      .put("applications", { ...this.#record, deployments: this.#kept().map(({ record }) => record) })
      .catch(ignore);
  }
}
