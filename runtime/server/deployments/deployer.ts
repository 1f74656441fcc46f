import { statSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Params, Result } from "../../contracts/control";
import type { DeploymentName } from "../../contracts/deployments/methods";
import { deploymentOptions } from "../../contracts/deployments/options";
import { troupeError } from "../../contracts/errors/errors";
import type { DeploymentOptions } from "../../contracts/options/types";
import { formatTarget, targetName, type TargetRef } from "../../contracts/target";
import { FrozenSources } from "../../storage/frozen-sources";
import { BUNDLE_FILE } from "../../storage/workspace";
import { admit } from "../admit";
import type { Services } from "../services";
import type { Revision } from "../store/records";
import type { ApplicationPlan } from "./application";
import type { Applications } from "./applications";
import { asSuccessorOf, revisionOf } from "./revision";

/** A deployment whose code has been frozen and loaded, and whose options have been checked. */
export interface PreparedDeployment {
  readonly revision: Revision;
  /** The class's `static options`, with the given options laid over them. */
  readonly options: DeploymentOptions;
}

/** Turns what users ask for into plans for applications. `deployerJobId` is always the name of the asking connection. */
export class Deployer {
  constructor(
    private readonly services: Services,
    private readonly applications: Applications,
  ) {}

  async prepare(
    target: TargetRef,
    args: string,
    given: DeploymentOptions,
    deployerJobId: string,
  ): Promise<PreparedDeployment> {
    const { code, description, options } = await admit(this.services, target, deploymentOptions.schema, given);
    if (description.kind === "value" || (description.kind === "object" && description.methods.length === 0)) {
      const message = `${formatTarget(code)} cannot be deployed. Export a class, an object with a fetch method, or a function that takes a Request.`;
      throw troupeError("INVALID_TARGET", message);
    }
    // The two ways to scale exclude each other, so the caller's way replaces the class's.
    if (typeof given.numReplicas === "number") delete options.autoscaling;
    else if (given.autoscaling && options.numReplicas !== "auto") delete options.numReplicas;
    const parts = revisionOf(code, args, options);
    const replicaConfig = { ...parts.replicaConfig, envFileSavedMs: this.#envFileSavedMs(options) };
    const startTimeMs = this.services.clock.epochMs();
    return { options, revision: { ...parts, replicaConfig, startTimeMs, deployerJobId, given } };
  }

  async deploy(request: Params<"deployments.deploy">, deployerJobId: string): Promise<DeploymentName> {
    const given = deploymentOptions.checkReceived(request.options, "deployment options");
    const { revision, options } = await this.prepare(request.target, request.args, given, deployerJobId);
    const { code } = revision.replicaConfig;
    const name = options.name ?? targetName(code);
    const application = options.application ?? name;
    const route = options.route ?? `/${application}`;
    // What comes from the name of a file or an export has not been checked yet.
    const target = formatTarget(code);
    deploymentOptions.checkReceived({ name, route }, `defaults for ${target} (give a name and a route)`);
    deploymentOptions.checkReceived(
      { name: targetName(code) },
      `name for ${target} (rename the file, or use a named export)`,
    );
    await this.applications.openFrontDoor();

    // Without `application`, the name is that of the whole application, and the target becomes its ingress.
    const isWholeApplication = options.application === undefined;
    let deployment = name;
    const planner = (present: ApplicationPlan | undefined): ApplicationPlan => {
      if (isWholeApplication) deployment = present?.ingress ?? targetName(code);
      const deployments = new Map(present?.deployments);
      deployments.set(deployment, asSuccessorOf(deployments.get(deployment), revision));
      const keepsEndpoint = present && !isWholeApplication && options.route === undefined;
      if (keepsEndpoint) return { ...present, deployments };
      return { name: application, route, ingress: deployment, isDeclared: false, deployments };
    };
    await this.applications.change(application, planner, { checkRoute: true });
    return { application, deployment };
  }

  /** Moves deployments to their code as it is on disk, with the options that they were given. */
  async redeploy({ name, deployment }: Params<"deployments.redeploy">, deployerJobId: string): Promise<void> {
    await this.#revise(name, deployment, async (present) => {
      const { code, args } = present.replicaConfig;
      const target = { ...code, file: resolve(this.services.workspace.root, code.file) };
      const { revision } = await this.prepare(target, args, present.given, deployerJobId);
      return { ...asSuccessorOf(present, revision), isDeclared: present.isDeclared };
    });
  }

  /** Changes only the number of replicas, and ends any autoscaling. The code stays as it was frozen. */
  async scale({ application, deployment, numReplicas }: Params<"deployments.scale">): Promise<void> {
    const fixedCount = { numReplicas, autoscaling: undefined };
    await this.#revise(application, deployment, (present) => ({
      ...present,
      deploymentConfig: { ...present.deploymentConfig, ...fixedCount },
      given: { ...present.given, ...fixedCount },
    }));
  }

  /** The source files that each deployment's target was made from. */
  sources(): Result<"deployments.sources"> {
    const plans = [...this.applications.all.values()].map(({ plan }) => plan);
    return plans.flatMap(({ name: application, deployments }) =>
      [...deployments].map(([deployment, target]) => ({ application, deployment, files: this.#sourcesOf(target) })),
    );
  }

  #sourcesOf({ replicaConfig: { code } }: Revision): string[] {
    const { workspace } = this.services;
    const { files } = new FrozenSources(join(workspace.bundleFolder(code.bundle), BUNDLE_FILE));
    return [resolve(workspace.root, code.file), ...files];
  }

  /** A revision holds this time, so that a deploy after an edit of the file replaces the replicas. */
  #envFileSavedMs({ envFile = deploymentOptions.defaults.envFile }: DeploymentOptions): number | undefined {
    const stats = statSync(resolve(this.services.workspace.root, envFile), { throwIfNoEntry: false });
    return stats?.isFile() ? stats.mtimeMs : undefined;
  }

  /** Revises the target of one deployment or, without `onlyDeployment`, of each deployment of the application. */
  async #revise(
    application: string,
    onlyDeployment: string | undefined,
    revise: (present: Revision) => Revision | Promise<Revision>,
  ): Promise<void> {
    // This look-up is made for its error.
    if (onlyDeployment !== undefined) this.applications.deployment({ application, deployment: onlyDeployment });
    const planner = async (): Promise<ApplicationPlan> => {
      const { plan } = this.applications.existing(application);
      const deployments = new Map(plan.deployments);
      for (const [name, present] of plan.deployments) {
        if (onlyDeployment === undefined || name === onlyDeployment) deployments.set(name, await revise(present));
      }
      return { ...plan, deployments };
    };
    await this.applications.change(application, planner, { checkRoute: false });
  }
}
