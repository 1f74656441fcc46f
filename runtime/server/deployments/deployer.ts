import { statSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Params, Result } from "../../contracts/control";
import { deploymentOptions } from "../../contracts/deployments/options";
import { troupeError } from "../../contracts/errors/errors";
import type { DeploymentOptions } from "../../contracts/options/types";
import { formatTarget, targetName, type TargetRef } from "../../contracts/target";
import { FrozenSources } from "../../storage/frozen-sources";
import { BUNDLE_FILE } from "../../storage/workspace";
import { admit } from "../admit";
import type { Services } from "../services";
import type { DeploymentInfo } from "../store/records";
import type { ApplicationPlan } from "./application";
import type { Applications } from "./applications";
import { revisionOf } from "./revision";

/** A deployment whose code has been frozen and loaded, and whose options have been checked. */
export interface Prepared {
  readonly info: DeploymentInfo;
  readonly options: DeploymentOptions;
}

/** Turns what users ask for into plans for applications. */
export class Deployer {
  constructor(
    private readonly services: Services,
    private readonly applications: Applications,
  ) {}

  async prepare(target: TargetRef, args: string, given: DeploymentOptions, deployerJobId: string): Promise<Prepared> {
    const { code, description, options } = await admit(this.services, target, deploymentOptions.schema, given);
    if (description.kind === "value" || (description.kind === "object" && description.methods.length === 0)) {
      const message = `${formatTarget(code)} cannot be deployed. Export a class, an object with a fetch method, or a function that takes a Request.`;
      throw troupeError("INVALID_TARGET", message);
    }
    // The two ways to scale exclude each other, so the caller's way replaces the class's.
    if (typeof given.numReplicas === "number") delete options.autoscaling;
    else if (given.autoscaling && options.numReplicas !== "auto") delete options.numReplicas;
    const revision = revisionOf(code, args, options);
    const envFile = statSync(resolve(this.services.workspace.root, options.envFile ?? ".env"), {
      throwIfNoEntry: false,
    });
    const replicaConfig = {
      ...revision.replicaConfig,
      envFileSavedMs: envFile?.isFile() ? envFile.mtimeMs : undefined,
    };
    return { options, info: { ...revision, replicaConfig, startTimeMs: Date.now(), deployerJobId, given } };
  }

  async deploy(request: Params<"deployments.deploy">, deployerJobId: string): Promise<Result<"deployments.deploy">> {
    const given = deploymentOptions.check(request.options, "deployment options");
    const { info, options } = await this.prepare(request.target, request.args, given, deployerJobId);
    const { code } = info.replicaConfig;
    const own = options.name ?? targetName(code);
    const application = options.application ?? own;
    deploymentOptions.check(
      { name: own, route: options.route ?? `/${application}` },
      `defaults for ${formatTarget(code)} (give a name and a route)`,
    );
    deploymentOptions.check(
      { name: targetName(code) },
      `name for ${formatTarget(code)} (rename the file, or use a named export)`,
    );
    await this.applications.openDoor();

    let deployment = own;
    await this.applications.change(application, (present) => {
      // Without `application`, the name is that of the whole application, and the target takes its HTTP requests.
      if (options.application === undefined) deployment = present?.ingress ?? targetName(code);
      const isIngress = !present || options.application === undefined || options.route !== undefined;
      const endpoint = isIngress ? { route: options.route ?? `/${application}`, ingress: deployment } : present;
      const deployments = new Map(present?.deployments).set(
        deployment,
        succeeding(present?.deployments.get(deployment), info),
      );
      return {
        name: application,
        route: endpoint.route,
        ingress: endpoint.ingress,
        isDeclared: present?.isDeclared === true && !isIngress,
        deployments,
      };
    });
    return { application, deployment };
  }

  /** Moves deployments to their code as it is now, with the options that they were given. */
  async redeploy({ name, deployment }: Params<"deployments.redeploy">, deployerJobId: string): Promise<void> {
    await this.#revise(name, deployment, async (present) => {
      const { code, args } = present.replicaConfig;
      const target = { ...code, file: resolve(this.services.workspace.root, code.file) };
      const { info } = await this.prepare(target, args, present.given, deployerJobId);
      return { ...succeeding(present, info), isDeclared: present.isDeclared };
    });
  }

  /** Changes only the number of replicas; the code stays as it was frozen. */
  async scale({ application, deployment, numReplicas }: Params<"deployments.scale">): Promise<void> {
    const counts = { numReplicas, autoscaling: undefined };
    await this.#revise(application, deployment, (present) => ({
      ...present,
      deploymentConfig: { ...present.deploymentConfig, ...counts },
      given: { ...present.given, ...counts },
    }));
  }

  /** The source files that each deployment's target was made from. */
  sources(): Result<"deployments.sources"> {
    const { workspace } = this.services;
    return [...this.applications.all.values()].flatMap(({ plan }) =>
      [...plan.deployments].map(([deployment, { replicaConfig }]) => {
        const folder = workspace.bundleFolder(replicaConfig.code.bundle);
        const { files } = new FrozenSources(join(folder, BUNDLE_FILE));
        return {
          application: plan.name,
          deployment,
          files: [resolve(workspace.root, replicaConfig.code.file), ...files],
        };
      }),
    );
  }

  async #revise(
    name: string,
    only: string | undefined,
    revise: (present: DeploymentInfo) => DeploymentInfo | Promise<DeploymentInfo>,
  ): Promise<void> {
    if (only !== undefined) this.applications.deployment({ application: name, deployment: only });
    const planner = async (): Promise<ApplicationPlan> => {
      const { plan } = this.applications.existing(name);
      const deployments = new Map(plan.deployments);
      for (const [each, present] of plan.deployments) {
        if ((only ?? each) === each) deployments.set(each, await revise(present));
      }
      return { ...plan, deployments };
    };
    await this.applications.change(name, planner, false);
  }
}

/** A record in place of an earlier one keeps the time of the first deploy, and under an unchanged `version`, the code. */
export function succeeding(earlier: DeploymentInfo | undefined, info: DeploymentInfo): DeploymentInfo {
  if (!earlier) return info;
  const keepsCode =
    info.version !== undefined &&
    info.version === earlier.version &&
    formatTarget(info.replicaConfig.code) === formatTarget(earlier.replicaConfig.code);
  const replicaConfig = keepsCode ? { ...info.replicaConfig, code: earlier.replicaConfig.code } : info.replicaConfig;
  return { ...info, replicaConfig, startTimeMs: earlier.startTimeMs };
}
