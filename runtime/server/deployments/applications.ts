import { ignore } from "../../base/deferred";
import { KeyedLock } from "../../base/keyed-lock";
import { didYouMean } from "../../base/nearest";
import { count } from "../../base/words";
import type { Params, Result } from "../../contracts/control";
import type { DeploymentName, FrontDoorAccess } from "../../contracts/deployments/methods";
import type { ApplicationInfo } from "../../contracts/deployments/status";
import { troupeError } from "../../contracts/errors/errors";
import type { LogSource } from "../../contracts/runtime";
import { Connections } from "../../rpc/connections";
import type { FailedCall } from "../../storage/job-folder";
import type { Services } from "../services";
import { ClientSockets } from "../sockets/client-sockets";
import type { StopDeadline } from "../stop-deadline";
import type { ApplicationRecord } from "../store/records";
import { Application, type ApplicationPlan } from "./application";
import type { Deployment } from "./deployment";
import { countDescriptors } from "./descriptors";
import { Drain } from "./drain";
import { ClientConnections } from "./front-door/client-connections";
import { FrontDoor } from "./front-door/front-door";
import { FrontDoorAddress } from "./front-door-address";
import { metricsPage } from "./prometheus";
import { whyAnyCannotServe } from "./readiness";
import { replicaLogSources } from "./replica-logs";
import { requestsOf } from "./requests-under-way";

/** What one command does to the applications. */
export interface ApplicationChange {
  /** The applications to create or update. */
  readonly plans?: readonly ApplicationPlan[];
  readonly deletions?: readonly Application[];
}

const RECORDS_LOCK = "records";

/** The workspace's applications, and the front door that leads to them. */
export class Applications {
  /** Brings back the stored applications. Except under `troupe serve`, the front door stays closed until there is one. */
  static async restore(services: Services, warn: (message: string) => void): Promise<Applications> {
    const { store, production } = services;
    const applications = new Applications(services);
    const records = store.all("applications");
    if (records.length === 0 && !production) return applications;
    if (production) await applications.frontDoorAddress.update();
    else await applications.frontDoorAddress.restore(warn);
    for (const record of records) {
      const application = applications.#add(record);
      // `troupe serve` is about to deploy its file, which may declare other code. Requests wait for that.
      if (!production || !record.isDeclared) application.reconcile();
    }
    applications.#onChange();
    return applications;
  }

  readonly all = new Map<string, Application>();
  /** What `troupe.json` declared when this runtime last applied it. */
  declaredNames: readonly string[] = [];
  readonly frontDoorAddress: FrontDoorAddress;
  readonly #frontDoor: FrontDoor;
  readonly #clients: ClientConnections;
  readonly #connections = new Connections();
  readonly #locks = new KeyedLock();
  /** The renamed applications whose deletion has been tried. If the store refuses that, the next deploy tries again. */
  readonly #replaced = new WeakSet<Application>();
  /** Set from the moment that the runtime begins to stop. */
  #drain: Drain | undefined;

  private constructor(private readonly services: Services) {
    this.#clients = new ClientConnections(countDescriptors, services.clock, (message) => console.error(message));
    const pages = { metrics: () => metricsPage(this.status()), whyUnready: () => this.#whyUnready() };
    const sockets = new ClientSockets(services.sockets, services.clock);
    this.#frontDoor = new FrontDoor(this.#clients, sockets, pages, services.workspace.root);
    this.frontDoorAddress = new FrontDoorAddress(this.#frontDoor, services);
  }

  /** The deployments of all applications. */
  get deployments(): Deployment[] {
    return [...this.all.values()].flatMap((application) => [...application.deployments.values()]);
  }

  get frontDoorAccess(): FrontDoorAccess {
    return this.#frontDoor.access;
  }

  /**
   * Stores a change in one write, so that all of it happens or none, and then begins to converge on it. `decide` makes
   * the change from the applications as they are when its turn comes, and may be asked more than once. Nothing is stored
   * once `signal` has aborted.
   *
   * Only the write holds the lock. So a command that waits, for code or for replicas, holds up no other command.
   */
  async change(decide: () => ApplicationChange, signal?: AbortSignal): Promise<void> {
    const isPossible = ({ plans = [] }: ApplicationChange): boolean =>
      plans.every((plan) => this.all.get(plan.name)?.canTake(plan) ?? true);
    const storeIfPossible = async (): Promise<boolean> => {
      if (this.#drain) {
        throw troupeError(
          "RUNTIME_STOPPED",
          "The runtime is stopping, and changes no application. Try again afterwards.",
        );
      }
      const change = decide();
      if (!isPossible(change)) return false;
      await this.#store(change);
      return true;
    };
    while (!(await this.#locks.run(RECORDS_LOCK, storeIfPossible, signal))) {
      await this.services.changes.until(() => isPossible(decide()), signal ?? this.services.stopping);
    }
  }

  /** Resolves when the application's last replica has gone, with a sentence on each thing that a deadline cut short. */
  async delete(name: string, signal: AbortSignal): Promise<string[]> {
    let deletions: Application[] = [];
    await this.change(() => {
      deletions = [this.existing(name)];
      return { deletions };
    }, signal);
    return this.untilGone(deletions);
  }

  /** For applications whose deletion is stored. Gives a sentence on each thing that a deadline cut short. */
  async untilGone(deleted: readonly Application[]): Promise<string[]> {
    const { changes, stopping } = this.services;
    // A stop of the runtime completes the deletion, and so is no failure.
    await changes.until(() => deleted.every(({ isGone }) => isGone), stopping).catch(ignore);
    return deleted.flatMap(({ deletionWarnings }) => deletionWarnings);
  }

  /** Waits while a renamed application's successor is starting, and deletes the application if that then runs. */
  async untilSuccessorSettles(application: Application, signal: AbortSignal): Promise<void> {
    // Other commands may meanwhile give the application another successor, or none.
    const hasSettled = (): boolean => {
      const successor = application.successor === undefined ? undefined : this.all.get(application.successor);
      return application.isDeleting || !successor || successor.outcomeOf(undefined) !== undefined;
    };
    await this.services.changes.until(hasSettled, signal);
    await this.#deleteIfReplaced(application);
  }

  /** Only the applications whose plans pass `isRival` count as holders of the route. */
  refuseIfRouteTaken(route: string, isRival: (plan: ApplicationPlan) => boolean): void {
    for (const { isDeleting, routes, plan } of this.all.values()) {
      if (isDeleting || !routes.includes(route) || !isRival(plan)) continue;
      const message = `The route ${route} belongs to application "${plan.name}". Choose another, or delete that one.`;
      throw troupeError("ROUTE_TAKEN", message);
    }
  }

  /** Throws if there is no such application. */
  existing(name: string): Application {
    const application = this.all.get(name);
    if (application) return application;
    const advice = didYouMean(name, this.all.keys());
    throw troupeError("APPLICATION_NOT_FOUND", `There is no application "${name}".${advice}`);
  }

  /** Throws if there is no such deployment. */
  deployment(names: DeploymentName): Deployment {
    const { deployments } = this.existing(names.application);
    const deployment = deployments.get(names.deployment);
    if (deployment) return deployment;
    const advice = didYouMean(names.deployment, deployments.keys());
    const message = `Application "${names.application}" has no deployment "${names.deployment}".${advice}`;
    throw troupeError("APPLICATION_NOT_FOUND", message);
  }

  /**
   * Without `application`, a name stands for the first of these that exists: a deployment of the application `near`, the
   * ingress of the application with that name, or the only deployment with that name.
   */
  find({ name, application, near }: Params<"deployments.find">): DeploymentName {
    if (application !== undefined) {
      return { application, deployment: this.deployment({ application, deployment: name }).record.name };
    }
    const holders = [...this.all.keys()].filter((holder) => this.existing(holder).deployments.has(name));
    if (near !== undefined && holders.includes(near)) return { application: near, deployment: name };
    const [firstHolder] = holders;
    if (this.all.has(name) || firstHolder === undefined) {
      return { application: name, deployment: this.existing(name).plan.ingress };
    }
    if (holders.length === 1) return { application: firstHolder, deployment: name };
    const message = `"${name}" is a deployment of ${holders.join(" and of ")}. Say which with { application }.`;
    throw troupeError("INVALID_ARGUMENT", message);
  }

  info(name: string): ApplicationInfo | null {
    const application = this.all.get(name);
    return application ? this.#infoOf(application) : null;
  }

  status(): ApplicationInfo[] {
    return [...this.all.values()].map((application) => this.#infoOf(application));
  }

  failedRequest(id: string): FailedCall {
    const [found] = this.deployments.flatMap(({ failedRequests }) => failedRequests.find(id) ?? []);
    if (found) return found;
    throw troupeError("SUBMISSION_FAILED", "This request is no longer kept. Send it again.");
  }

  /** Waits until an application, or one deployment of it, runs or has failed to. */
  async settled(request: Params<"deployments.settled">, signal: AbortSignal): Promise<Result<"deployments.settled">> {
    this.#noticeEdits(this.existing(request.name));
    const result = await this.services.changes.until(() => {
      const application = this.existing(request.name);
      const outcome = application.outcomeOf(request.deployment);
      return outcome && { isRunning: outcome === "running", application: this.#infoOf(application) };
    }, signal);
    // Whoever hears that a version runs may count on its being stored as such.
    await this.services.store.settled();
    return result;
  }

  /** An unchanged `version` keeps the old code, and whoever has deployed it has to hear of an edit of a moment ago. */
  #noticeEdits({ plan }: Application): void {
    const { outdatedCode, changes } = this.services;
    for (const { version, replicaConfig } of plan.deployments.values()) {
      if (version !== undefined && outdatedCode.refreshOne(replicaConfig.code.bundle)) changes.notify();
    }
  }

  /** `name` is that of an application or a deployment, or `application#deployment`, or a replica's whole tag. */
  logsOf(name: string): LogSource[] {
    const [applicationName = "", deployment, suffix] = name.split("#");
    const application = this.all.get(applicationName);
    if (application && deployment !== undefined) return application.logs(deployment, suffix);
    if (application) return [...application.deployments.keys()].flatMap((each) => application.logs(each));
    return [...this.all.values()].flatMap((other) => (other.deployments.has(name) ? other.logs(name) : []));
  }

  /** The logs of the replicas of all deployments, dead ones included, under the replicas' tags. */
  allLogs(): LogSource[] {
    const { logs } = this.services;
    return [...this.all].flatMap(([application, { deployments }]) =>
      [...deployments.keys()].flatMap((deployment) => replicaLogSources(logs, application, deployment)),
    );
  }

  /** Fails the health path and stops all replicas. The front door stays open, so that a balancer gets its answer. */
  async drain(deadline: StopDeadline): Promise<void> {
    this.#frontDoor.beginDrain();
    const all = [...this.all.values()];
    this.#drain = new Drain(all, requestsOf(this.#clients, all), this.services.clock, deadline);
    await this.#drain.run();
  }

  describeDrain(): string | undefined {
    return this.#drain?.describe();
  }

  closeFrontDoor(): Promise<void> {
    return this.#frontDoor.close(0);
  }

  /** A response that has outlasted the drain may still reach its client while the actors stop. */
  async reportUnanswered(deadline: StopDeadline): Promise<void> {
    const unanswered = await this.#frontDoor.countUnanswered(deadline.limitMs);
    if (unanswered === 0) return;
    deadline.cutShort(`The stop cut off ${count(unanswered, "HTTP request")} that did not finish in time.`);
  }

  /** The store writes together what it is given in one tick, so nothing here may wait before all of it has been given. */
  async #store({ plans = [], deletions = [] }: ApplicationChange): Promise<void> {
    const writes = [
      ...plans.map((plan) => this.all.get(plan.name)?.update(plan) ?? this.#create(plan)),
      ...deletions.filter(({ isDeleting }) => !isDeleting).map((application) => application.delete()),
    ];
    // The lock is held until every application has taken the outcome in.
    await Promise.allSettled(writes);
    await Promise.all(writes);
  }

  /** Deletes a renamed application, unless its successor does not run or it has been deployed again by now. */
  #deleteIfReplaced(application: Application): Promise<void> {
    return this.change(() => ({ deletions: this.#isReplaced(application) ? [application] : [] }));
  }

  #isReplaced({ successor, isDeleting }: Application): boolean {
    return successor !== undefined && !isDeleting && this.all.get(successor)?.outcomeOf(undefined) === "running";
  }

  async #create({ name, route, ingress, isDeclared, deployments }: ApplicationPlan): Promise<void> {
    const record = {
      id: name,
      endpoint: { route, ingress },
      isDeclared,
      deployedAtMs: this.services.clock.epochMs(),
      deployments: [...deployments].map(([deployment, target]) => ({ name: deployment, target })),
      history: [],
    };
    await this.services.store.put("applications", record);
    this.#add(record).reconcile();
  }

  #add(record: ApplicationRecord): Application {
    const application = new Application(record, this.services, this.#connections, () => this.#onChange());
    this.all.set(record.id, application);
    return application;
  }

  #whyUnready(): string | undefined {
    const { production } = this.services;
    const all = [...this.all.values()];
    if (!production) return whyAnyCannotServe(all);
    if (!production.isReady) return "The runtime is starting.";
    // An application of the file still counts if a deploy by hand has replaced its code.
    return whyAnyCannotServe(all.filter(({ plan }) => plan.isDeclared || this.declaredNames.includes(plan.name)));
  }

  #infoOf(application: Application): ApplicationInfo {
    return application.info((route) => this.#frontDoor.urlOf(route));
  }

  #onChange(): void {
    for (const [name, application] of this.all) {
      if (application.isGone) {
        this.all.delete(name);
      } else if (!this.#isReplaced(application)) {
        this.#replaced.delete(application);
      } else if (!this.#replaced.has(application)) {
        this.#replaced.add(application);
        // The store logs a refusal.
        this.#deleteIfReplaced(application).catch(ignore);
      }
    }
    this.#frontDoor.setMounts([...this.all.values()].flatMap(({ mount }) => mount ?? []));
    this.services.changes.notify();
  }
}
