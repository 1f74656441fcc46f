import type { SubmittedDeployment } from "../../contracts/deployments/methods";
import type { Rollback } from "../../contracts/deployments/rollback";
import type { ApplicationInfo } from "../../contracts/deployments/status";
import { troupeError } from "../../contracts/errors/errors";
import type { DeploymentOptions } from "../../contracts/options/types";
import { refOf } from "../../contracts/values/handle-ref";
import { assignment } from "../../rpc/process-role";
import type { Client } from "../client";
import type { AnyClass, ConstructorArgs, Handle, OptionsParameter, Untyped } from "../handle-types";
import type { Target } from "../targets";
import { ApplicationStatusInfo, DeploymentStatusInfo, StatusOverview } from "./status-messages";

/** Deployments: replicas of a class behind the HTTP front door. */
export class Deployments {
  /** @internal */
  constructor(private readonly client: Client) {}

  /**
   * Deploys a class, an object with a `fetch` method, or a function that takes a request, and waits until it runs.
   * Deploying a name again updates it; if the new version fails, this rejects and the old one goes on serving.
   *
   * @example
   * const model = await troupe.deployments.deploy(Embedder, { route: "/embed", numReplicas: 2 });
   * await model.embed("hello");
   */
  deploy<C extends AnyClass>(
    target: C | Target<C>,
    ...options: OptionsParameter<DeploymentOptions & ConstructorArgs<C>>
  ): Promise<Handle<InstanceType<C>>>;
  deploy<T = Untyped>(target: string, options?: DeploymentOptions & { args?: unknown[] }): Promise<Handle<T>>;
  deploy<T extends { fetch: unknown } | ((request: Request) => unknown)>(
    target: T | Target<T>,
    options?: DeploymentOptions,
  ): Promise<Handle<T>>;
  async deploy(target: unknown, options: DeploymentOptions & { args?: unknown } = {}): Promise<unknown> {
    const { application, deployment } = await submitDeployment(this.client, target, options);
    const { deployments } = await untilRunning(this.client, application, deployment);
    const warning = deployments.find(({ name }) => name === deployment)?.filesWarning;
    if (warning) console.warn(`troupe: ${application}: ${warning}`);
    return this.client.handle({ kind: "deployment", application, deployment });
  }

  /**
   * A handle to a deployment. Inside a replica, `name` is first looked for in the replica's own application; otherwise
   * it is an application's name, or the name of a deployment that only one application has.
   *
   * @example
   * this.model = await troupe.deployments.get<Model>("Model");
   */
  async get<T = Untyped>(name: string, { application }: { application?: string } = {}): Promise<Handle<T>> {
    const names = await this.client.control.request("deployments.find", {
      name,
      application,
      near: ownApplication(),
    });
    return this.client.handle({ kind: "deployment", ...names }) as Handle<T>;
  }

  /** The URL at which the front door serves the application. */
  async url(application: Handle<unknown> | string): Promise<string> {
    const { name, url } = await this.status(application);
    if (url) return url;
    throw troupeError("APPLICATION_NOT_FOUND", `There is no application "${name}". Deploy it first.`);
  }

  /** The status of an application, its deployments and their replicas; `NOT_STARTED` for a name that is not deployed. */
  async status(application: Handle<unknown> | string): Promise<StatusOverview & ApplicationInfo> {
    const name = nameOf(application);
    const info = (await this.client.control.request("deployments.status", { name })) ?? notStarted(name);
    const deploymentStatuses = info.deployments.map((deployment) => new DeploymentStatusInfo(deployment));
    const overview = new StatusOverview({ name, appStatus: new ApplicationStatusInfo(info), deploymentStatuses });
    return Object.assign(overview, info);
  }

  /**
   * Returns an application to what it was before its latest deploy that changed something, and waits until that runs.
   * Calling this again goes further back. Packages, `.env` and what `files` names stay as they are on disk.
   *
   * @example
   * const { deployments } = await troupe.deployments.rollback("shop");
   * for (const { name, from, to } of deployments) console.log(`${name} went from ${from} to ${to}`);
   */
  async rollback(application: Handle<unknown> | string): Promise<Rollback> {
    const rollback = await this.client.control.request("deployments.rollback", { name: nameOf(application) });
    await untilRunning(this.client, rollback.name);
    return rollback;
  }

  /** Lets the replicas finish their requests, stops them, and forgets the application. It warns of any that ran out of time. */
  async delete(application: Handle<unknown> | string): Promise<void> {
    const { warnings } = await this.client.control.request("deployments.delete", { name: nameOf(application) });
    for (const warning of warnings) console.warn(`troupe: ${warning}`);
  }
}

/** @internal Has the runtime store a deployment, and does not wait for it to run. */
export function submitDeployment(
  client: Client,
  target: unknown,
  { args, ...options }: DeploymentOptions & { args?: unknown },
): Promise<SubmittedDeployment> {
  return client.control.request("deployments.deploy", { ...client.describeWork("deploy", target, args), options });
}

/** @internal Waits until an application, or one deployment of it, runs. Rejects with the reason if it cannot. */
export async function untilRunning(client: Client, name: string, deployment?: string): Promise<ApplicationInfo> {
  const { isRunning, application } = await client.control.request("deployments.settled", { name, deployment });
  if (isRunning) return application;
  const failed = application.deployments.find(({ location }) => location);
  throw troupeError("DEPLOY_FAILED", application.message, { location: failed?.location, summary: application.summary });
}

/** The status of a name that is not deployed. */
function notStarted(name: string): ApplicationInfo {
  return { name, route: "", url: "", status: "NOT_STARTED", message: "", deploymentTimestamp: 0, deployments: [] };
}

function nameOf(application: unknown): string {
  if (typeof application === "string") return application;
  const ref = refOf(application);
  if (ref?.kind !== "deployment") throw new TypeError("Expected an application's name or a deployment's handle.");
  return ref.application;
}

/** The application of this process, if the process is a replica. */
function ownApplication(): string | undefined {
  const assigned = assignment();
  return assigned?.kind === "replica" ? assigned.application : undefined;
}
