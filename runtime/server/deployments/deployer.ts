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
import type { Session } from "../control/session";
import type { Services } from "../services";
import type { Revision } from "../store/records";
import type { ApplicationPlan } from "./application";
import type { ApplicationChange, Applications } from "./applications";
import { asSuccessorOf, revisionOf } from "./revision";

/** A deployment whose code has been frozen and loaded, and whose options have been checked. */
export interface PreparedDeployment {
  readonly revision: Revision;
  /** The class's `static options`, with the given options laid over them. */
  readonly options: DeploymentOptions;
}

/** Turns what users ask for into plans for applications. A command whose caller has gone is not stored. */
export class Deployer {
  constructor(
    private readonly services: Services,
    private readonly applications: Applications,
  ) {}

  /** Gives up loading the code when the caller has gone. */
  async prepare(
    target: TargetRef,
    args: string,
    given: DeploymentOptions,
    { name: deployerJobId, signal }: Session,
  ): Promise<PreparedDeployment> {
    const { code, description, options } = await admit(this.services, target, deploymentOptions.schema, given, signal);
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

  async deploy(request: Params<"deployments.deploy">, session: Session): Promise<DeploymentName> {
    const given = deploymentOptions.checkReceived(request.options, "deployment options");
    const { revision, options } = await this.prepare(request.target, request.args, given, session);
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

    // Without `application`, the name is that of the whole application, and the target becomes its ingress.
    const isWholeApplication = options.application === undefined;
    let deployment = name;
    const planFrom = (present: ApplicationPlan | undefined): ApplicationPlan => {
      if (isWholeApplication) deployment = present?.ingress ?? targetName(code);
      const deployments = new Map(present?.deployments);
      deployments.set(deployment, asSuccessorOf(deployments.get(deployment), revision));
      const keepsEndpoint = present && !isWholeApplication && options.route === undefined;
      if (keepsEndpoint) return { ...present, deployments };
      return { name: application, route, ingress: deployment, isDeclared: false, deployments };
    };
    const decide = (): ApplicationChange => {
      const plan = planFrom(this.applications.all.get(application)?.plan);
      this.applications.refuseIfRouteTaken(plan.route, (other) => other.name !== application);
      return { plans: [plan] };
    };
    const restoreFrontDoor = await this.applications.frontDoorAddress.update(session.signal);
    try {
      await this.applications.change(decide, session.signal);
    } catch (error) {
      await restoreFrontDoor();
      throw error;
    }
    return { application, deployment };
  }

  /**
   * Moves deployments to their code as it is on disk, with the options that they were given. If another command changes
   * one of them while the code loads, this begins again, so that it does not undo that command.
   */
  async redeploy(request: Params<"deployments.redeploy">, session: Session): Promise<void> {
    const before = this.#targetsOf(request.name, request.deployment);
    const revised = new Map<string, Revision>();
    for (const [name, present] of before) {
      const { code, args } = present.replicaConfig;
      const target = { ...code, file: resolve(this.services.workspace.root, code.file) };
      const { revision } = await this.prepare(target, args, present.given, session);
      revised.set(name, { ...asSuccessorOf(present, revision), isDeclared: present.isDeclared });
    }
    let plans: ApplicationPlan[] = [];
    await this.applications.change(() => {
      const { plan } = this.applications.existing(request.name);
      const isOvertaken = [...before].some(([name, target]) => plan.deployments.get(name) !== target);
      plans = isOvertaken ? [] : [withTargets(plan, revised)];
      return { plans };
    }, session.signal);
    if (plans.length === 0) await this.redeploy(request, session);
  }

  /** Changes only the number of replicas, and ends any autoscaling. The code stays as it was frozen. */
  scale({ application, deployment, numReplicas }: Params<"deployments.scale">, session: Session): Promise<void> {
    const fixedCount = { numReplicas, autoscaling: undefined };
    return this.applications.change(() => {
      const targets = this.#targetsOf(application, deployment);
      for (const [name, present] of targets) {
        const deploymentConfig = { ...present.deploymentConfig, ...fixedCount };
        targets.set(name, { ...present, deploymentConfig, given: { ...present.given, ...fixedCount } });
      }
      return { plans: [withTargets(this.applications.existing(application).plan, targets)] };
    }, session.signal);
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

  /** The target of one deployment or, without `onlyDeployment`, of each deployment of the application. */
  #targetsOf(application: string, onlyDeployment: string | undefined): Map<string, Revision> {
    const { deployments } = this.applications.existing(application).plan;
    if (onlyDeployment === undefined) return new Map(deployments);
    // This look-up is made for its error.
    this.applications.deployment({ application, deployment: onlyDeployment });
    const target = deployments.get(onlyDeployment);
    if (target) return new Map([[onlyDeployment, target]]);
    const message = `Deployment "${onlyDeployment}" is being removed from application "${application}". Deploy it again to keep it.`;
    throw troupeError("APPLICATION_NOT_FOUND", message);
  }
}

function withTargets(plan: ApplicationPlan, targets: ReadonlyMap<string, Revision>): ApplicationPlan {
  return { ...plan, deployments: new Map([...plan.deployments, ...targets]) };
}
