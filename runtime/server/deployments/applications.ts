import { KeyedLock } from "../../base/keyed-lock";
import { didYouMean } from "../../base/nearest";
import { messageOf } from "../../base/thrown";
import { readConfig } from "../../code/config-file";
import type { Params, Result } from "../../contracts/control";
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

/** The workspace's applications, and the front door that leads to them. */
export class Applications {
  static async restore(services: Services, warn: (message: string) => void): Promise<Applications> {
    const applications = new Applications(services);
    const records = services.store.all("applications");
    if (records.length === 0) return applications;
    await applications.openDoor().catch((error: unknown) => {
      warn(`The front door uses its defaults for now. ${messageOf(error)}`);
      return applications.#door.open({}, undefined);
    });
    for (const record of records) applications.#add(record);
    return applications;
  }

  readonly all = new Map<string, Application>();
  readonly #door = new FrontDoor(() => metricsPage(this.status()));
  readonly #connections = new Connections(undefined, this.#door.answerReplica);
  readonly #locks = new KeyedLock();

  private constructor(private readonly services: Services) {}

  /** Opens the front door, or brings it in line with `troupe.json`. */
  openDoor(): Promise<void> {
    const { store, workspace } = this.services;
    return this.#locks.run("door", async () => {
      const lastPort = store.all("listeners")[0]?.port;
      const http = readConfig(workspace.root)?.http ?? {};
      const port = await this.#door.open(workspace.isTemporary ? { ...http, port: 0 } : http, lastPort);
      // A port that was asked for is not one to come back to once nobody asks for it.
      if (http.port === undefined && port !== lastPort) await store.put("listeners", { id: "http", port });
    });
  }

  /** Gives an application the plan that `planner` makes from its present one. Changes to one name happen in turn. */
  change(
    name: string,
    planner: (present: ApplicationPlan | undefined) => ApplicationPlan | Promise<ApplicationPlan>,
    checkRoute = true,
  ): Promise<void> {
    return this.#locks.run(`/${name}`, async () => {
      const existing = this.all.get(name);
      const plan = await planner(existing?.plan);
      // That can take as long as a request, and under the next lock would hold up every other application.
      await existing?.untilNamesAreFree(plan);
      await this.#locks.run("routes", async () => {
        if (checkRoute) this.refuseIfRouteTaken(plan.route, ({ plan: other }) => other.name !== name);
        if (existing) return existing.update(plan);
        const deployments = [...plan.deployments].map(([deployment, target]) => ({ name: deployment, target }));
        const record = {
          id: name,
          endpoint: { route: plan.route, ingress: plan.ingress },
          isDeclared: plan.isDeclared,
          deployedAtMs: Date.now(),
          deployments,
        };
        await this.services.store.put("applications", record);
        this.#add(record);
      });
    });
  }

  delete(name: string): Promise<void> {
    return this.#locks.run(`/${name}`, async () => {
      await this.existing(name).delete();
      this.all.delete(name);
      this.#changed();
    });
  }

  refuseIfRouteTaken(route: string, counts: (application: Application) => boolean): void {
    const holder = [...this.all.values()].find(
      (other) => !other.isDeleting && other.routes.includes(route) && counts(other),
    );
    if (holder) {
      throw troupeError(
        "ROUTE_TAKEN",
        `The route ${route} belongs to application "${holder.plan.name}". Choose another, or delete that one.`,
      );
    }
  }

  existing(name: string): Application {
    const application = this.all.get(name);
    if (application) return application;
    throw troupeError(
      "APPLICATION_NOT_FOUND",
      `There is no application "${name}".${didYouMean(name, this.all.keys())}`,
    );
  }

  deployment(names: { application: string; deployment: string }): Deployment {
    const { deployments } = this.existing(names.application);
    const deployment = deployments.get(names.deployment);
    if (deployment) return deployment;
    const advice = didYouMean(names.deployment, deployments.keys());
    throw troupeError(
      "APPLICATION_NOT_FOUND",
      `Application "${names.application}" has no deployment "${names.deployment}".${advice}`,
    );
  }

  find({ name, application, near }: Params<"deployments.find">): Result<"deployments.find"> {
    const holders = [...this.all].filter(([, { deployments }]) => deployments.has(name)).map(([holder]) => holder);
    const chosen =
      application ??
      holders.find((holder) => holder === near) ??
      (holders.length === 1 && !this.all.has(name) ? holders[0] : undefined);
    if (chosen !== undefined) {
      return {
        application: chosen,
        deployment: this.deployment({ application: chosen, deployment: name }).record.name,
      };
    }
    if (this.all.has(name) || holders.length === 0) {
      return { application: name, deployment: this.existing(name).plan.ingress };
    }
    throw troupeError(
      "INVALID_ARGUMENT",
      `"${name}" is a deployment of ${holders.join(" and of ")}. Say which with { application }.`,
    );
  }

  info(name: string): ApplicationInfo | null {
    return this.all.get(name)?.info((route) => this.#door.urlOf(route)) ?? null;
  }

  /** Those of all applications. */
  get deployments(): Deployment[] {
    return [...this.all.values()].flatMap((application) => [...application.deployments.values()]);
  }

  failedRequest(id: string): FailedCall {
    const [found] = this.deployments.flatMap(({ failedRequests }) => failedRequests.find(id) ?? []);
    if (found) return found;
    throw troupeError("SUBMISSION_FAILED", "This request is no longer kept. Send it again.");
  }

  status(): ApplicationInfo[] {
    return [...this.all.keys()].flatMap((name) => this.info(name) ?? []);
  }

  /** Waits until an application, or one deployment of it, runs or has failed to. */
  async settled(
    { name, deployment }: Params<"deployments.settled">,
    signal: AbortSignal,
  ): Promise<Result<"deployments.settled">> {
    const result = await this.services.changes.until(() => {
      const { deployments, isDeleting } = this.existing(name);
      const awaited = [...deployments].filter(([other, { record }]) =>
        deployment === undefined ? !record.isRetiring : other === deployment,
      );
      const outcomes = awaited.map(([, { outcome }]) => outcome);
      const isRunning =
        outcomes.every((outcome) => outcome === "running") &&
        (deployment !== undefined || awaited.length === deployments.size);
      return (
        !isDeleting &&
        (isRunning || outcomes.includes("failed")) && { isRunning, application: this.info(name) as ApplicationInfo }
      );
    }, signal);
    // Whoever hears that a version runs may count on its being stored as such.
    await this.services.store.settled();
    return result;
  }

  /** By the name of an application or a deployment, or by a replica's tag or the start of one. */
  logsOf(name: string): LogSource[] {
    const [first = "", deployment, suffix] = name.split("#");
    const application = this.all.get(first);
    if (application && deployment !== undefined) return application.logs(deployment, suffix);
    if (application) return [...application.deployments.keys()].flatMap((each) => application.logs(each));
    return [...this.all.values()].flatMap((other) => (other.deployments.has(name) ? other.logs(name) : []));
  }

  /** Lets the requests under way finish while all replicas are still there, and notes which versions were running. */
  async windDown(limitMs: number): Promise<void> {
    await this.#door.close(limitMs);
    for (const { deployments } of this.all.values()) {
      for (const deployment of deployments.values()) deployment.promote();
    }
  }

  #add(record: ApplicationRecord): void {
    const application = new Application(record, this.services, this.#connections, () => this.#changed());
    this.all.set(record.id, application);
    application.reconcile();
  }

  #changed(): void {
    this.#door.setMounts([...this.all.values()].flatMap(({ mount }) => mount ?? []));
    this.services.changes.notify();
  }
}
