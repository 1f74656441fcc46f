import { sleep, type Timer } from "../../base/clock";
import { ignore } from "../../base/deferred";
import { count } from "../../base/words";
import { ReplicaName } from "../../contracts/deployments/replica-name";
import type { ApplicationInfo } from "../../contracts/deployments/status";
import type { LogSource } from "../../contracts/runtime";
import type { Connections } from "../../rpc/connections";
import { Router } from "../../rpc/router";
import type { Services } from "../services";
import type { ApplicationRecord, ApplicationVersion, DeploymentRecord, Revision } from "../store/records";
import { Deployment } from "./deployment";
import { withFiles } from "./edited-files";
import type { Mount } from "./front-door/front-door";
import {
  earlierVersions,
  historyBefore,
  isProven,
  isSameVersion,
  type PlanCause,
  type Timeline,
  withLaterPlaceholders,
} from "./history";
import { loggedSuffixes, replicaLog } from "./replica-logs";
import { applicationStatus, deletingStatus } from "./transitions";

/** What an application should be. */
export interface ApplicationPlan {
  readonly name: string;
  readonly route: string;
  /** The name of the deployment that takes the HTTP requests. */
  readonly ingress: string;
  /** Whether the route and the ingress come from `troupe.json`. */
  readonly isDeclared: boolean;
  /** The target of each deployment, by the deployment's name. */
  readonly deployments: ReadonlyMap<string, Revision>;
  /** For an application that `troupe.json` has renamed: its new name. It is deleted once the application of that name runs. */
  readonly successor?: string | undefined;
  /** A new plan that does not say comes from a deploy. */
  readonly cause?: PlanCause;
}

const MAX_LOGS_SHOWN = 10;
const QUEUE_POLL_MS = 20;
const RETRY_SAVE_MS = 30_000;

/**
 * One application: its deployments, and which of them the front door leads to.
 *
 * A new plan is stored before anything acts on it, and takes away nothing that serves until its replacement runs. So the
 * old route and ingress stay until the new ingress can serve. A deployment that the plan no longer has is _retiring_: it
 * goes on serving until all planned deployments run, and only then is _removed_.
 */
export class Application {
  readonly deployments = new Map<string, Deployment>();
  isDeleting = false;
  /** A sentence on each thing that a deadline has cut short during the deletion. */
  readonly deletionWarnings: string[] = [];

  /** The front door sends each request as a call, through the same kind of router that any other caller uses. */
  readonly #routers = new WeakMap<Deployment, Router>();
  /** The `deployments` of this record are out of date. Each `Deployment` holds its own current record. */
  #record: ApplicationRecord;
  /** True while a new plan or a deletion is being stored, which a write of the old record must not follow. */
  #isStoring = false;
  /** Set while there is progress that could not be stored. */
  #saveRetry: Timer | undefined;

  /** `changed` is called whenever the application's status or its mount may have changed. */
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
    const { id, endpoint, isDeclared, successor } = this.#record;
    const deployments = new Map(this.#planned().map(({ record }) => [record.name, record.target]));
    return { name: id, ...endpoint, isDeclared, deployments, successor };
  }

  get successor(): string | undefined {
    return this.#record.successor;
  }

  /** What a rollback would return to. */
  get previousVersion(): ApplicationVersion | undefined {
    return this.isDeleting ? undefined : earlierVersions(this.#timeline()).at(-1);
  }

  /** False for an application that the first release has stored, until a deploy changes it. */
  get hasHistory(): boolean {
    return this.#record.history !== undefined;
  }

  /** The revisions that a rollback would leave: the targets, or what still serves if it repeats a rollback that has not run. */
  get revisionsToLeave(): ReadonlyMap<string, Revision> {
    const { previousVersion, plan } = this;
    if (!previousVersion || !isSameVersion(previousVersion, versionIn(plan))) return plan.deployments;
    return new Map(this.#notRemoved().map(({ record }) => [record.name, record.lastGood ?? record.target]));
  }

  /** Whether the application has been deleted, and its last replica has gone. */
  get isGone(): boolean {
    return this.isDeleting && this.deployments.size === 0;
  }

  /** The deployment that takes the HTTP requests now. */
  get ingress(): Deployment | undefined {
    return this.deployments.get(this.#servingEndpoint().ingress);
  }

  /** How many HTTP requests wait at the front door for a replica. */
  get queuedRequests(): number {
    const { ingress } = this;
    return (ingress && this.#routers.get(ingress)?.waiting) ?? 0;
  }

  /** What the front door should serve for this application. */
  get mount(): Mount | undefined {
    const { route, ingress } = this.#servingEndpoint();
    const deployment = this.deployments.get(ingress);
    const router = deployment && this.#routers.get(deployment);
    if (!router || this.isDeleting) return undefined;
    const { stripRoute, sticky } = deployment.servingSettings;
    const onFailure = (): void => deployment.traffic.recordFailure();
    return { application: this.#record.id, route, router, stripRoute, sticky, onFailure };
  }

  /** The routes that no other application may take: the planned route, and the route that still serves. */
  get routes(): string[] {
    return [this.#record.endpoint.route, this.#servingEndpoint().route];
  }

  reconcile(): void {
    for (const deployment of this.deployments.values()) deployment.reconcile();
  }

  /** An application or a deployment that is being removed has to be gone before its name can be used again. */
  canTake({ deployments }: ApplicationPlan): boolean {
    return !this.isDeleting && [...deployments.keys()].every((name) => !this.deployments.get(name)?.isRemoved);
  }

  /** Stores the plan, and then converges on it. The store is asked in the tick of the call. */
  async update(plan: ApplicationPlan): Promise<void> {
    await this.#whileStoring(async () => {
      // A target that runs in full but is still on trial is a better fallback than the version before it.
      for (const deployment of this.#notRemoved()) deployment.promote();
      const record = this.#recordFor(plan);
      await this.services.store.put("applications", record);
      this.#adopt(record, plan);
    });
    this.#save();
  }

  /** Stores the deletion, and then begins to stop the replicas. The store is asked in the tick of the call. */
  async delete(): Promise<void> {
    await this.#whileStoring(async () => {
      await this.services.store.remove("applications", this.#record.id);
      this.isDeleting = true;
    });
    // This fails only if the runtime stops, which ends the replicas too.
    this.#removeDeployments().catch(ignore);
  }

  /** How the deploy of the whole application, or of one deployment, has ended. Nothing while it is under way. */
  outcomeOf(onlyDeployment: string | undefined): Deployment["outcome"] {
    if (this.isDeleting) return undefined;
    const isWhole = onlyDeployment === undefined;
    const all = [...this.deployments.values()];
    const awaited = all.filter(({ record }) => (isWhole ? !record.isRetiring : record.name === onlyDeployment));
    if (awaited.some(({ outcome }) => outcome === "failed")) return "failed";
    // The whole application counts as running only when its retiring deployments have gone.
    if (isWhole && awaited.length < all.length) return undefined;
    return awaited.every(({ outcome }) => outcome === "running") ? "running" : undefined;
  }

  info(urlOf: (route: string) => string): ApplicationInfo {
    const { id, deployedAtMs, isRolledBack = false } = this.#record;
    const { route, ingress } = this.#servingEndpoint();
    const deployments = [...this.deployments.values()].map((deployment) =>
      withFiles(deployment.summary(), deployment.record.target, this.services.fileDigests),
    );
    deployments.sort((a, b) => Number(b.name === ingress) - Number(a.name === ingress));
    const status = this.isDeleting ? deletingStatus(deployments) : applicationStatus(deployments);
    return {
      name: id,
      route,
      url: urlOf(route),
      ...status,
      deploymentTimestamp: deployedAtMs / 1000,
      canRollBack: this.previousVersion !== undefined,
      isRolledBack,
      deployments,
    };
  }

  /** The logs of a deployment's latest replicas, dead ones included; or the log of the replica with `onlySuffix`. */
  logs(deployment: string, onlySuffix?: string): LogSource[] {
    const { logs } = this.services;
    const { id } = this.#record;
    const pathOf = (suffix: string): string => logs.path(replicaLog(new ReplicaName(id, deployment, suffix)));
    const logged = loggedSuffixes(logs, id, deployment);
    const current = this.deployments.get(deployment)?.replicas.map(({ name }) => name.suffix) ?? [];
    if (onlySuffix !== undefined) {
      return [...logged, ...current].includes(onlySuffix) ? [{ label: "", path: pathOf(onlySuffix) }] : [];
    }
    const prefix = this.deployments.size > 1 ? `${deployment}#` : "";
    const shown = new Set([...logged.slice(-MAX_LOGS_SHOWN), ...current]);
    return [...shown].map((suffix) => ({ label: prefix + suffix, path: pathOf(suffix) }));
  }

  /** Holds back the steps that change the record, and takes them afterwards, whether or not the store has refused. */
  async #whileStoring(store: () => Promise<void>): Promise<void> {
    this.#isStoring = true;
    try {
      await store();
    } finally {
      this.#isStoring = false;
      this.reconcile();
    }
  }

  #timeline(): Timeline {
    const { history = [] } = this.#record;
    const present = versionIn(this.plan);
    // A healthy target counts even while it is on trial. With no replicas it has shown nothing, unless it ran earlier.
    const hasRunEarlier = (): boolean => history.some((earlier) => isSameVersion(earlier, present));
    const hasRun = this.#planned().every(
      ({ record, outcome, replicas }) =>
        isProven(record) || (outcome === "running" && (replicas.length > 0 || hasRunEarlier())),
    );
    return { history, present, hasRun };
  }

  #recordFor(plan: ApplicationPlan): ApplicationRecord {
    const { route, ingress, isDeclared, deployments, successor, cause = "deploy" } = plan;
    const history = historyBefore(versionIn(plan), cause, this.#timeline());
    const planned = [...deployments].map(([name, target]) => {
      return { name, target, lastGood: this.deployments.get(name)?.record.lastGood };
    });
    const dropped = this.#notRemoved().filter(({ record }) => !deployments.has(record.name));
    const retiring = dropped.map(({ record }) => ({ ...record, isRetiring: true }));
    return {
      ...this.#record,
      endpoint: { route, ingress },
      lastEndpoint: this.#servingEndpoint(),
      isDeclared,
      successor,
      deployedAtMs: this.services.clock.epochMs(),
      deployments: [...planned, ...retiring],
      history: this.hasHistory || history.length > 0 ? history : undefined,
      isRolledBack: cause === "scale" ? this.#record.isRolledBack : cause === "rollback",
    };
  }

  #adopt(record: ApplicationRecord, plan: ApplicationPlan): void {
    this.#record = record;
    for (const each of record.deployments) {
      if (!each.isRetiring && !this.deployments.has(each.name)) this.#add(each);
    }
    for (const [name, deployment] of this.deployments) {
      const target = plan.deployments.get(name);
      // The history keeps the old bundle in use, but its sources need no more watching.
      const { bundle } = deployment.record.target.replicaConfig.code;
      if (bundle !== target?.replicaConfig.code.bundle) this.services.outdatedCode.forget(bundle);
      deployment.record = { ...deployment.record, isRetiring: !target };
      if (target) deployment.update(target);
    }
  }

  #add(record: DeploymentRecord): void {
    const { supervisor, changes } = this.services;
    const router = new Router(record.name, this.connections, {
      fateOf: ({ id, incarnation }) => supervisor.fate(id, incarnation),
      onWaiting() {
        deployment.autoscaler?.wakeFromZero();
        // The status shows that a queue has formed. Announcing each further request would cost too much.
        if (router.waiting === 1) changes.notify();
      },
    });
    const changed = (): void => {
      router.update(deployment.routingTable());
      if (deployment.isRemoved && deployment.replicas.length === 0) this.deployments.delete(record.name);
      if (!this.#isStoring && !this.isDeleting) {
        this.#switchEndpointIfReady();
        this.#removeRetiringIfReady();
      }
      this.changed();
    };
    const deployment: Deployment = new Deployment(this.#record.id, record, this.services, {
      changed,
      promoted: () => this.#save(),
      cutShort: (sentence) => this.#onCutShort(sentence),
    });
    deployment.traffic.setQueue(router, () => router.waiting);
    this.deployments.set(record.name, deployment);
    this.#routers.set(deployment, router);
  }

  /** The same ingress takes a new route as soon as its target serves. Another ingress has to run in full. */
  #switchEndpointIfReady(): void {
    const { endpoint, lastEndpoint } = this.#record;
    const ingress = this.deployments.get(endpoint.ingress);
    if (!lastEndpoint || !ingress) return;
    const isReady = lastEndpoint.ingress === endpoint.ingress ? ingress.isTargetServing : ingress.outcome === "running";
    if (!isReady) return;
    this.#record = { ...this.#record, lastEndpoint: undefined };
    this.#save();
  }

  #removeRetiringIfReady(): void {
    const retiring = this.#notRemoved().filter(({ record }) => record.isRetiring);
    if (retiring.length === 0 || !this.#planned().every(({ outcome }) => outcome === "running")) return;
    for (const deployment of retiring) {
      // Removing a deployment leads back to this method, which may have removed the others by now.
      if (!deployment.isRemoved) deployment.remove();
    }
    this.#save();
  }

  /** The ingress goes first, because the requests that it has accepted may need the other deployments. */
  async #removeDeployments(): Promise<void> {
    const { ingress } = this;
    if (ingress && !ingress.isRemoved) await this.#drainAndRemove(ingress);
    for (const deployment of this.#notRemoved()) deployment.remove();
  }

  /** Requests that wait at the front door get as long to reach a replica as a replica gets to finish them. */
  async #drainAndRemove(ingress: Deployment): Promise<void> {
    const { clock, changes, stopping } = this.services;
    const limitS = ingress.settings.gracefulShutdownTimeoutS;
    const deadlineMs = clock.monotonicMs() + limitS * 1000;
    const waiting = (): number => this.#routers.get(ingress)?.waiting ?? 0;
    while (waiting() > 0 && clock.monotonicMs() < deadlineMs) await sleep(clock, QUEUE_POLL_MS, stopping);
    if (waiting() > 0) {
      const requests = count(waiting(), "request");
      this.#onCutShort(
        `Application "${this.#record.id}" refused ${requests} that had reached no replica within gracefulShutdownTimeoutS (${limitS} s).`,
      );
    }
    ingress.remove();
    await changes.until(() => ingress.replicas.length === 0, stopping);
  }

  /** The runtime's log gets the sentence too, since a deleted application has no log left to ask for. */
  #onCutShort(sentence: string): void {
    console.error(sentence);
    if (this.isDeleting) this.deletionWarnings.push(sentence);
  }

  #servingEndpoint(): ApplicationRecord["endpoint"] {
    return this.#record.lastEndpoint ?? this.#record.endpoint;
  }

  #notRemoved(): Deployment[] {
    return [...this.deployments.values()].filter(({ isRemoved }) => !isRemoved);
  }

  #planned(): Deployment[] {
    return this.#notRemoved().filter(({ record }) => !record.isRetiring);
  }

  /**
   * Stores the progress towards the plan. Until that has succeeded, the next runtime would not know that the target has
   * run, and might give it up.
   */
  #save(): void {
    this.#saveRetry?.cancel();
    if (this.isDeleting) return;
    if (this.#isStoring) return this.#saveLater();
    const deployments = this.#notRemoved().map(({ record }) => record);
    const { history } = this.#record;
    if (history) this.#record = { ...this.#record, history: withLaterPlaceholders(history, deployments) };
    this.services.store.put("applications", { ...this.#record, deployments }).catch(() => this.#saveLater());
  }

  #saveLater(): void {
    this.#saveRetry?.cancel();
    this.#saveRetry = this.services.clock.after(RETRY_SAVE_MS, () => this.#save());
  }
}

function versionIn({ route, ingress, deployments }: ApplicationPlan): ApplicationVersion {
  return { endpoint: { route, ingress }, deployments: [...deployments].map(([name, target]) => ({ name, target })) };
}
