import { troupeError } from "../../protocol/errors";
import { refOf } from "../../protocol/handle-ref";
import type { DeploymentOptions } from "../../protocol/options";
import type { ApplicationInfo } from "../../protocol/status";
import type { AnyClass, ConstructorArgs, Handle, OptionsParameter, Untyped } from "../calls/handle-types";
import type { Client } from "../client";
import type { Target } from "../targets";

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
    return this.#handleOf(await deployAndWait(this.client, target, options));
  }

  /** A handle to the application of this name. */
  async get<T = Untyped>(name: string): Promise<Handle<T>> {
    return this.#handleOf(await this.#existing(name)) as Handle<T>;
  }

  /** Where the front door serves the application. */
  async url(application: Handle<unknown> | string): Promise<string> {
    return (await this.#existing(nameOf(application))).url;
  }

  /** The status of an application and its deployments; `NOT_STARTED` for a name that is not deployed. */
  async status(application: Handle<unknown> | string): Promise<ApplicationInfo> {
    const name = nameOf(application);
    const found = await this.client.control.request("deployments.status", { name });
    return found ?? { name, route: "", url: "", status: "NOT_STARTED", message: "", deployments: [] };
  }

  /** Lets the replicas finish their requests, stops them, and forgets the application. */
  async delete(application: Handle<unknown> | string): Promise<void> {
    await this.client.control.request("deployments.delete", { name: nameOf(application) });
  }

  async #existing(name: string): Promise<ApplicationInfo> {
    const found = await this.client.control.request("deployments.status", { name });
    if (found) return found;
    throw troupeError("APPLICATION_NOT_FOUND", `There is no application "${name}". Deploy it first.`);
  }

  #handleOf({ name, deployments }: ApplicationInfo): unknown {
    return this.client.handle({ kind: "deployment", application: name, deployment: deployments[0]?.name ?? name });
  }
}

/** @internal Deploys, and gives the application once it runs. */
export async function deployAndWait(
  client: Client,
  target: unknown,
  { args, ...options }: DeploymentOptions & { args?: unknown },
): Promise<ApplicationInfo> {
  const work = client.describeWork("deploy", target, args);
  const { name } = await client.control.request("deployments.deploy", { ...work, options });
  const application = await client.control.request("deployments.settled", { name });
  if (application.status === "RUNNING") return application;
  const location = application.deployments.find((deployment) => deployment.location)?.location;
  throw troupeError("DEPLOY_FAILED", application.message, { location });
}

function nameOf(application: unknown): string {
  if (typeof application === "string") return application;
  const ref = refOf(application);
  if (ref?.kind !== "deployment") throw new TypeError("Expected an application's name or a deployment's handle.");
  return ref.application;
}
