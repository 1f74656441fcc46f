import type { LogSource, Params } from "../../protocol/control";
import { ignore } from "../../protocol/deferred";
import { troupeError } from "../../protocol/errors";
import { didYouMean } from "../../protocol/nearest";
import { check, deploymentOptions } from "../../protocol/option-schemas";
import type { RoutingTable } from "../../protocol/routing";
import type { ApplicationInfo } from "../../protocol/status";
import { formatTarget, targetName } from "../../protocol/target";
import { Connections } from "../../sdk/calls/connections";
import { Router } from "../../sdk/deployments/router";
import { admit } from "../admit";
import { KeyedLock } from "../keyed-lock";
import type { Services } from "../services";
import type { ApplicationRecord, DeploymentRecord, Revision } from "../store/records";
import { Deployment } from "./deployment";
import { FrontDoor } from "./front-door";
import { applicationStatus } from "./transitions";

interface Application {
  readonly name: string;
  readonly deployment: Deployment;
  /** The front door's way to it. */
  readonly router: Router;
  isDeleting: boolean;
  /** True while a new target is being written, which a write of the old record must not follow. */
  isSaving: boolean;
}

/** The workspace's applications, and the front door that leads to them. */
export class Applications {
  static async restore(services: Services): Promise<Applications> {
    const applications = new Applications(services);
    const records = services.store.all("applications");
    if (records.length > 0) await applications.#openDoor(services.store.all("listeners")[0]?.port);
    for (const { id, deployments } of records) applications.#add(id, deployments[0]);
    return applications;
  }

  readonly #all = new Map<string, Application>();
  readonly #connections = new Connections();
  readonly #door = new FrontDoor();
  readonly #locks = new KeyedLock();

  private constructor(private readonly services: Services) {}

  async deploy(request: Params<"deployments.deploy">): Promise<ApplicationInfo> {
    const given = check(deploymentOptions, request.options, "deployment options");
    const { code, description, options } = await admit(this.services, request.target, deploymentOptions, given);
    if (description.kind === "value" || (description.kind === "object" && description.methods.length === 0)) {
      const message = `${formatTarget(code)} cannot be deployed. Export a class, an object with a fetch method, or a function that takes a Request.`;
      throw troupeError("INVALID_TARGET", message);
    }
    const name = options.name ?? targetName(code);
    const route = options.route ?? `/${name}`;
    check(
      deploymentOptions,
      { name, route },
      `defaults for ${formatTarget(code)} (give a name and a route of your own)`,
    );

    const target: Revision = { code, args: request.args, options, route };
    // Routes are claimed across applications, so storing is one at a time; waiting for a deletion is by name.
    return this.#locks.run(`/${name}`, () => this.#locks.run("", () => this.#store(name, target)));
  }

  async delete(name: string): Promise<void> {
    await this.#locks.run(`/${name}`, async () => {
      const application = this.#existing(name);
      await this.#saving(application, this.services.store.remove("applications", name));
      application.isDeleting = true;
      application.deployment.remove();
      await this.services.changes.until(() => application.deployment.isEmpty, this.services.stopping);
      this.#all.delete(name);
      this.#changed();
    });
  }

  info(name: string): ApplicationInfo | null {
    const application = this.#all.get(name);
    return application ? this.#infoOf(application) : null;
  }

  status(): ApplicationInfo[] {
    return [...this.#all.values()].map((application) => this.#infoOf(application));
  }

  /** Waits until the application runs, or has failed to. */
  async settled(name: string, signal: AbortSignal): Promise<ApplicationInfo> {
    const info = await this.services.changes.until(() => {
      const application = this.#existing(name);
      const now = this.#infoOf(application);
      return (now.status === "DEPLOYING" ? application.deployment.isStuck : now.status !== "DELETING") && now;
    }, signal);
    // Whoever hears that a version runs may count on it as the one to fall back on.
    await this.services.store.settled();
    return info;
  }

  routes({ application, after }: Params<"deployments.routes">, signal: AbortSignal): Promise<RoutingTable> {
    return this.services.changes.until(() => {
      const table = this.#existing(application).deployment.routingTable();
      return table.revision !== after && table;
    }, signal);
  }

  /** By the name of an application or a deployment, or by a replica's tag. */
  logsOf(name: string): LogSource[] {
    const all = [...this.#all.values()];
    const whole = this.#all.get(name) ?? all.find(({ deployment }) => deployment.record.name === name);
    return whole ? whole.deployment.logs() : (this.#all.get(name.split("#", 1).join())?.deployment.logs(name) ?? []);
  }

  /** Takes no more requests. Those under way are answered by replicas as they stop. */
  refuseRequests(): void {
    this.#door.close();
  }

  async #store(name: string, target: Revision): Promise<ApplicationInfo> {
    this.#refuseIfRouteTaken(name, target.route);
    await this.#openDoor();
    const existing = this.#all.get(name);
    existing?.deployment.promote();
    const first = { name: targetName(target.code), startTimeMs: Date.now() };
    const record: DeploymentRecord = { ...(existing?.deployment.record ?? first), target };
    await this.#saving(existing, this.services.store.put("applications", recordOf(name, record)));
    if (!existing) return this.#infoOf(this.#add(name, record));
    existing.deployment.update({ ...existing.deployment.record, target });
    const { lastGood } = existing.deployment.record;
    if (lastGood !== record.lastGood)
      await this.services.store.put("applications", recordOf(name, { ...record, lastGood }));
    return this.#infoOf(existing);
  }

  async #saving(application: Application | undefined, write: Promise<void>): Promise<void> {
    if (application) application.isSaving = true;
    try {
      await write;
    } finally {
      if (application) application.isSaving = false;
    }
  }

  #add(name: string, record: DeploymentRecord): Application {
    const { store, supervisor } = this.services;
    const router = new Router(record.name, this.#connections, {
      fateOf: ({ id, incarnation }) => supervisor.fate(id, incarnation),
    });
    const deployment: Deployment = new Deployment(name, record, this.services, {
      changed: () => {
        router.update(deployment.routingTable());
        this.#changed();
      },
      settled: () => {
        if (!application.isSaving) store.put("applications", recordOf(name, deployment.record)).catch(ignore);
      },
    });
    const application: Application = { name, deployment, router, isDeleting: false, isSaving: false };
    this.#all.set(name, application);
    deployment.reconcile();
    return application;
  }

  #changed(): void {
    const served = [...this.#all.values()].filter(({ isDeleting }) => !isDeleting);
    this.#door.setRoutes(served.map(({ deployment, router }) => ({ route: deployment.serving.route, router })));
    this.services.changes.notify();
  }

  async #openDoor(lastPort?: number): Promise<void> {
    const { store } = this.services;
    const port = await this.#door.open(lastPort);
    if (store.all("listeners")[0]?.port !== port) store.put("listeners", { id: "http", port }).catch(ignore);
  }

  #existing(name: string): Application {
    const application = this.#all.get(name);
    if (application) return application;
    throw troupeError(
      "APPLICATION_NOT_FOUND",
      `There is no application "${name}".${didYouMean(name, this.#all.keys())}`,
    );
  }

  #refuseIfRouteTaken(name: string, route: string): void {
    for (const { name: other, deployment, isDeleting } of this.#all.values()) {
      const { target, lastGood } = deployment.record;
      if (other === name || isDeleting || (target.route !== route && lastGood?.route !== route)) continue;
      throw troupeError(
        "ROUTE_TAKEN",
        `The route ${route} belongs to application "${other}". Choose another, or delete that one.`,
      );
    }
  }

  #infoOf({ name, deployment, isDeleting }: Application): ApplicationInfo {
    const summary = deployment.summary();
    const { route } = deployment.serving;
    const state = isDeleting
      ? ({ status: "DELETING", message: summary.message } as const)
      : applicationStatus([summary]);
    return { name, route, url: this.#door.urlOf(route), ...state, deployments: [summary] };
  }
}

function recordOf(name: string, deployment: DeploymentRecord): ApplicationRecord {
  return { id: name, deployments: [deployment] };
}
