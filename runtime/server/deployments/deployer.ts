import { statSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Params, Result } from "../../contracts/control";
import type { SubmittedDeployment } from "../../contracts/deployments/methods";
import { deploymentOptions } from "../../contracts/deployments/options";
import { troupeError } from "../../contracts/errors/errors";
import type { DeploymentOptions } from "../../contracts/options/types";
import { formatTarget, targetName, type TargetRef } from "../../contracts/target";
import { FrozenSources } from "../../storage/frozen-sources";
import { BUNDLE_FILE } from "../../storage/workspace";
import { admit } from "../admit";
import type { Session } from "../control/session";
import type { Services } from "../services";
import { revisionWithValues } from "../store/placeholder-values";
import type { Revision } from "../store/records";
import { keepingPlaceholders, unresolvedOf } from "../unresolved";
import type { ApplicationPlan } from "./application";
import type { ApplicationChange, Applications } from "./applications";
import { definitionOf, droppedOptions, editedOptions, withoutOtherScaling } from "./definition";
import { asSuccessorOf, revisionOf } from "./revision";

/** A deployment whose code has been frozen and loaded, and whose options have been checked. */
export interface PreparedDeployment {
  readonly revision: Revision;
  /** The class's `static options`, with the given options laid over them. */
  readonly options: DeploymentOptions;
}

interface RevisionChanges {
  readonly target: TargetRef;
  readonly args?: string | undefined;
  readonly given?: DeploymentOptions;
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
    const admitted = await admit(this.services, target, deploymentOptions.schema, given, signal, "replica");
    const { code } = admitted;
    const options = withoutOtherScaling(admitted.options, given);
    const parts = revisionOf(code, args, options);
    const replicaConfig = { ...parts.replicaConfig, envFileSavedMs: this.#envFileSavedMs(options) };
    const files = await this.#filesOf(options, signal);
    const startTimeMs = this.services.clock.epochMs();
    return { options, revision: { ...parts, replicaConfig, files, startTimeMs, deployerJobId, given } };
  }

  async deploy(request: Params<"deployments.deploy">, session: Session): Promise<SubmittedDeployment> {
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
    let dropped: string[] = [];
    await this.#changeWithFrontDoor(() => {
      const present = this.applications.all.get(application)?.plan;
      const plan = planFrom(present);
      this.applications.refuseIfRouteTaken(plan.route, (other) => other.name !== application);
      const replaced = present?.deployments.get(deployment);
      dropped = replaced ? droppedOptions(replaced, revision, options) : [];
      if (present && present.route !== plan.route && given.route === undefined) dropped.push("route");
      return { plans: [plan] };
    }, session);
    return { application, deployment, dropped };
  }

  definition(name: string): Result<"deployments.definition"> {
    const application = this.applications.all.get(name);
    return application && !application.isDeleting ? definitionOf(application.plan) : null;
  }

  /** If another command changes the deployment while the code loads, this begins again from what that command has left. */
  async update(request: Params<"deployments.update">, session: Session): Promise<void> {
    const { application, deployment, target, route, cleared } = request;
    const present = this.#targetOf(application, deployment);
    const edits = deploymentOptions.checkReceived(request.options, "deployment options");
    // A new route takes the place of the route's placeholder.
    const removed = route !== undefined && present.unresolved?.route ? [...cleared, "route"] : cleared;
    const given = deploymentOptions.check(editedOptions(present.given, edits, removed), "deployment options");
    const revised = await this.#revise(present, { target, args: request.args, given }, session);
    let plans: ApplicationPlan[] = [];
    await this.#changeWithFrontDoor(() => {
      const { plan } = this.applications.existing(application);
      if (route !== undefined) this.applications.refuseIfRouteTaken(route, (other) => other.name !== application);
      const updated = { ...withTargets(plan, new Map([[deployment, revised]])), route: route ?? plan.route };
      plans = plan.deployments.get(deployment) === present ? [updated] : [];
      return { plans };
    }, session);
    if (plans.length === 0) await this.update(request, session);
  }

  /**
   * Moves deployments to their code as it is on disk, with the options that they were given. If another command changes
   * one of them while the code loads, this begins again, so that it does not undo that command.
   */
  async redeploy(request: Params<"deployments.redeploy">, session: Session): Promise<void> {
    const before = this.#targetsOf(request.name, request.deployment);
    const revised = new Map<string, Revision>();
    for (const [name, present] of before) {
      const { code } = present.replicaConfig;
      const target = { ...code, file: resolve(this.services.workspace.root, code.file) };
      revised.set(name, await this.#revise(present, { target }, session));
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
        const given = { ...present.given, ...fixedCount };
        const unresolved = unresolvedOf({ ...present.unresolved, ...fixedCount });
        // The count may have been the only option whose variable was missing.
        targets.set(name, revisionWithValues({ ...present, deploymentConfig, given, unresolved }));
      }
      const scaled = withTargets(this.applications.existing(application).plan, targets);
      return { plans: [{ ...scaled, cause: "scale" }] };
    }, session.signal);
  }

  /** The source files that each deployment's target was made from, and the globs of its `files`. */
  sources(): Result<"deployments.sources"> {
    const plans = [...this.applications.all.values()].map(({ plan }) => plan);
    return plans.flatMap(({ name: application, deployments }) =>
      [...deployments].map(([deployment, target]) => ({
        application,
        deployment,
        files: this.#sourcesOf(target),
        globs: target.files?.globs,
      })),
    );
  }

  /** The successor of a revision, with the target's code as it is on disk, and all else that `changes` leaves out. */
  async #revise(present: Revision, changes: RevisionChanges, session: Session): Promise<Revision> {
    const { target, args = present.replicaConfig.args, given = present.given } = changes;
    const before = { args: present.replicaConfig.args, given: present.given, unresolved: present.unresolved };
    const after = keepingPlaceholders(deploymentOptions, before, { args, given });
    const { revision } = await this.prepare(target, after.args, after.given, session);
    return { ...asSuccessorOf(present, revision), isDeclared: present.isDeclared, unresolved: after.unresolved };
  }

  /** Moves the front door to where `troupe.json` wants it, and back again if the change is refused. */
  async #changeWithFrontDoor(decide: () => ApplicationChange, { signal }: Session): Promise<void> {
    const restoreFrontDoor = await this.applications.frontDoorAddress.update(signal);
    try {
      await this.applications.change(decide, signal);
    } catch (error) {
      await restoreFrontDoor();
      throw error;
    }
  }

  #sourcesOf({ replicaConfig: { code } }: Revision): string[] {
    const { workspace } = this.services;
    const { files } = new FrozenSources(join(workspace.bundleFolder(code.bundle), BUNDLE_FILE));
    return [resolve(workspace.root, code.file), ...files];
  }

  async #filesOf({ files: globs = [] }: DeploymentOptions, signal: AbortSignal): Promise<Revision["files"]> {
    if (globs.length === 0) return undefined;
    return { globs: [...globs], digest: await this.services.fileDigests.digestNow(globs, signal) };
  }

  /** A revision holds this time, so that a deploy after an edit of the file replaces the replicas. */
  #envFileSavedMs({ envFile = deploymentOptions.defaults.envFile }: DeploymentOptions): number | undefined {
    const stats = statSync(resolve(this.services.workspace.root, envFile), { throwIfNoEntry: false });
    return stats?.isFile() ? stats.mtimeMs : undefined;
  }

  /** The target of one deployment or, without `onlyDeployment`, of each deployment of the application. */
  #targetsOf(application: string, onlyDeployment: string | undefined): Map<string, Revision> {
    if (onlyDeployment === undefined) return new Map(this.applications.existing(application).plan.deployments);
    return new Map([[onlyDeployment, this.#targetOf(application, onlyDeployment)]]);
  }

  #targetOf(application: string, deployment: string): Revision {
    // This look-up is made for its error.
    this.applications.deployment({ application, deployment });
    const target = this.applications.existing(application).plan.deployments.get(deployment);
    if (target) return target;
    const message = `Deployment "${deployment}" is being removed from application "${application}". Deploy it again to keep it.`;
    throw troupeError("APPLICATION_NOT_FOUND", message);
  }
}

function withTargets(plan: ApplicationPlan, targets: ReadonlyMap<string, Revision>): ApplicationPlan {
  return { ...plan, deployments: new Map([...plan.deployments, ...targets]) };
}
