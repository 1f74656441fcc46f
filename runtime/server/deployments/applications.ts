import { KeyedLock } from "../../base/keyed-lock";
import { didYouMean } from "../../base/nearest";
import { messageOf } from "../../base/thrown";
import { readConfig } from "../../code/config-file";
import type { Params, Result } from "../../contracts/control";
import type { DeploymentName } from "../../contracts/deployments/methods";
import type { ApplicationInfo } from "../../contracts/deployments/status";
import { troupeError } from "../../contracts/errors/errors";
import type { LogSource } from "../../contracts/runtime";
import { Connections } from "../../rpc/connections";
import type { FailedCall } from "../../storage/job-folder";
import type { Services } from "../services";
import type { ApplicationRecord } from "../store/records";
import { Application, type ApplicationPlan } from "./application";
import type { Deployment } from "./deployment";
import { FrontDoor } from "./front-door";
import { metricsPage } from "./prometheus";

/** Makes an application's next plan from its present plan, which is absent if the application is new. */
export type Planner = (present: ApplicationPlan | undefined) => ApplicationPlan | Promise<ApplicationPlan>;

// The keys of locks. The lock of an application begins with a slash, so that no application's name can be one of these.
const FRONT_DOOR_LOCK = "front door";
const ROUTES_LOCK = "routes";

/** The workspace's applications, and the front door that leads to them. */
export class Applications {
  /** Brings back the stored applications. The front door stays closed until there is an application. */
  static async restore(services: Services, warn: (message: string) => void): Promise<Applications> {
    const applications = new Applications(services);
    const records = services.store.all("applications");
    if (records.length === 0) return applications;
    try {
      await applications.openFrontDoor();
    } catch (error) {
      warn(`The front door uses its defaults for now. ${messageOf(error)}`);
      await applications.#frontDoor.open({}, undefined);
    }
    for (const record of records) applications.#add(record);
    return applications;
  }

  readonly all = new Map<string, Application>();
  readonly #frontDoor = new FrontDoor(() => metricsPage(this.status()));
  readonly #connections = new Connections(undefined, this.#frontDoor.answerReplica);
  readonly #locks = new KeyedLock();

  private constructor(private readonly services: Services) {}

  /** The deployments of all applications. */
  get deployments(): Deployment[] {
    return [...this.all.values()].flatMap((application) => [...application.deployments.values()]);
  }

  /** Opens the front door, or brings it in line with `troupe.json`. */
  openFrontDoor(): Promise<void> {
    const { store, workspace } = this.services;
    return this.#locks.run(FRONT_DOOR_LOCK, async () => {
      const lastPort = store.all("listeners")[0]?.port;
      const http = readConfig(workspace.root)?.http ?? {};
      const port = await this.#frontDoor.open(workspace.isTemporary ? { ...http, port: 0 } : http, lastPort);
      // A port that `troupe.json` names is not stored, so that the front door leaves it when the file no longer names it.
      if (http.port === undefined && port !== lastPort) await store.put("listeners", { id: "http", port });
    });
  }

  /** Creates or updates an application. Changes to one application happen in turn. */
  change(name: string, planner: Planner, { checkRoute }: { checkRoute: boolean }): Promise<void> {
    return this.#locks.run(`/${name}`, async () => {
      const existing = this.all.get(name);
      const plan = await planner(existing?.plan);
      // This wait can take as long as a request. Under the lock on routes, it would hold up every other application.
      await existing?.untilNamesAreFree(plan);
      await this.#locks.run(ROUTES_LOCK, async () => {
        if (checkRoute) this.refuseIfRouteTaken(plan.route, (other) => other.name !== name);
        await (existing ? existing.update(plan) : this.#create(plan));
      });
    });
  }

  delete(name: string): Promise<void> {
    return this.#locks.run(`/${name}`, async () => {
      await this.existing(name).delete();
      this.all.delete(name);
      this.#onChange();
    });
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
    const result = await this.services.changes.until(() => {
      const application = this.existing(request.name);
      const outcome = application.outcomeOf(request.deployment);
      return outcome && { isRunning: outcome === "running", application: this.#infoOf(application) };
    }, signal);
    // Whoever hears that a version runs may count on its being stored as such.
    await this.services.store.settled();
    return result;
  }

  /** `name` is that of an application or a deployment, or `application#deployment`, or a replica's whole tag. */
  logsOf(name: string): LogSource[] {
    const [applicationName = "", deployment, suffix] = name.split("#");
    const application = this.all.get(applicationName);
    if (application && deployment !== undefined) return application.logs(deployment, suffix);
    if (application) return [...application.deployments.keys()].flatMap((each) => application.logs(each));
    return [...this.all.values()].flatMap((other) => (other.deployments.has(name) ? other.logs(name) : []));
  }

  /** Lets the requests under way finish while all replicas are still there, and notes which versions were running. */
  async drain(limitMs: number): Promise<void> {
    await this.#frontDoor.close(limitMs);
    for (const deployment of this.deployments) deployment.promote();
  }

  async #create({ name, route, ingress, isDeclared, deployments }: ApplicationPlan): Promise<void> {
    const record = {
      id: name,
      endpoint: { route, ingress },
      isDeclared,
      deployedAtMs: this.services.clock.epochMs(),
      deployments: [...deployments].map(([deployment, target]) => ({ name: deployment, target })),
    };
    await this.services.store.put("applications", record);
    this.#add(record);
  }

  #add(record: ApplicationRecord): void {
    const application = new Application(record, this.services, this.#connections, () => this.#onChange());
    this.all.set(record.id, application);
    application.reconcile();
  }

  #infoOf(application: Application): ApplicationInfo {
    return application.info((route) => this.#frontDoor.urlOf(route));
  }

  #onChange(): void {
    this.#frontDoor.setMounts([...this.all.values()].flatMap(({ mount }) => mount ?? []));
    this.services.changes.notify();
  }
}
