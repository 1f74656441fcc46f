import { configNameOf } from "../../code/config-file";
import type { Params } from "../../contracts/control";
import type { Rollback, RolledBackDeployment } from "../../contracts/deployments/rollback";
import { troupeError } from "../../contracts/errors/errors";
import { formatTarget } from "../../contracts/target";
import { sameJson } from "../../contracts/values/json";
import { applicable } from "../../views/notes";
import { rowId } from "../../views/row-ids";
import type { Services } from "../services";
import type { Revision } from "../store/records";
import { resourceNeedOf } from "../workers/placement";
import type { Application, ApplicationPlan } from "./application";
import type { Applications } from "./applications";
import { refreshFiles } from "./edited-files";
import { MAX_HISTORY } from "./history";
import { versionOf } from "./revision";
import { settingsOf } from "./settings";

/** Returns applications to their earlier versions. That is an update like any other, to a plan whose code is frozen already. */
export class Rollbacks {
  constructor(
    private readonly services: Services,
    private readonly applications: Applications,
  ) {}

  /** Says what a rollback would do now, or rejects as the rollback would. */
  async preview(name: string): Promise<Rollback> {
    const revisions = [...this.#earlierPlan(name).deployments.values()];
    for (const { replicaConfig } of revisions) {
      // The cluster that the version ran on may have left `troupe.json` since.
      const need = resourceNeedOf(replicaConfig.actorOptions);
      if (need) await this.services.clusters.admit(need.cluster, formatTarget(replicaConfig.code), need.needs);
    }
    await refreshFiles(this.services, revisions, "asked");
    return this.#describe(this.#earlierPlan(name));
  }

  async rollBack({ name, confirmed }: Params<"deployments.rollback">, signal: AbortSignal): Promise<Rollback> {
    let rollback = await this.preview(name);
    await this.applications.change(() => {
      const plan = this.#earlierPlan(name);
      rollback = this.#describe(plan);
      // The notes follow what is on disk, and are no part of what the rollback does.
      if (confirmed !== undefined && !sameJson({ ...confirmed, notes: [] }, { ...rollback, notes: [] })) {
        const message = `Application "${name}" has changed since you confirmed the rollback, and was left as it is. Roll back again to see its versions now.`;
        throw troupeError("INVALID_ARGUMENT", message);
      }
      return { plans: [plan] };
    }, signal);
    this.services.events.add("update", `Application "${name}" was rolled back.`, rowId.application(name));
    return rollback;
  }

  /** Whether `troupe.json` owns the application and its deployments is no part of a version, and stays as it is. */
  #earlierPlan(name: string): ApplicationPlan {
    const application = this.applications.existing(name);
    const { plan, previousVersion } = application;
    if (!previousVersion) throw troupeError("NO_EARLIER_VERSION", whyNoEarlierVersion(application));
    const { route, ingress } = previousVersion.endpoint;
    if (route !== plan.route) this.#refuseIfRouteTaken(name, route);
    const deployments = new Map<string, Revision>();
    for (const { name: deployment, target } of previousVersion.deployments) {
      const { isDeclared, startTimeMs } = plan.deployments.get(deployment) ?? target;
      deployments.set(deployment, { ...target, isDeclared, startTimeMs });
    }
    return { ...plan, route, ingress, deployments, cause: "rollback" };
  }

  #refuseIfRouteTaken(name: string, route: string): void {
    for (const [other, { isDeleting, routes }] of this.applications.all) {
      if (other === name || isDeleting || !routes.includes(route)) continue;
      const message = `Application "${name}" cannot return to its earlier route ${route}, which now belongs to application "${other}". Move or delete that one, and roll back again.`;
      throw troupeError("ROUTE_TAKEN", message);
    }
  }

  #describe(earlier: ApplicationPlan): Rollback {
    const application = this.applications.existing(earlier.name);
    const { plan, revisionsToLeave } = application;
    const names = new Set([...earlier.deployments.keys(), ...revisionsToLeave.keys()]);
    return {
      name: plan.name,
      route: { from: plan.route, to: earlier.route },
      ingress: { from: plan.ingress, to: earlier.ingress },
      deployments: [...names].map((name) => changeOf(name, revisionsToLeave.get(name), earlier.deployments.get(name))),
      notes: this.#notesOn(earlier, application),
    };
  }

  #notesOn(earlier: ApplicationPlan, { plan, previousVersion }: Application): string[] {
    const named = [...earlier.deployments.values()].flatMap(({ files }) => files ?? []);
    const { fileDigests, workspace } = this.services;
    const areFilesEdited = named.some(({ globs, digest }) => fileDigests.latest(globs).digest !== digest);
    const revisions = [
      ...plan.deployments.values(),
      ...(previousVersion?.deployments ?? []).map(({ target }) => target),
    ];
    return applicable([
      'A rollback does not bring back packages, .env, what "files" names, or the listing of a folder: replicas read those from disk as they are now.',
      areFilesEdited && 'What "files" names has changed since that version was deployed.',
      revisions.some(({ isDeclared }) => isDeclared) &&
        `The next deploy of ${configNameOf(workspace.root)} undoes the rollback.`,
    ]);
  }
}

function whyNoEarlierVersion({ plan, isDeleting, hasHistory }: Application): string {
  const subject = `Application "${plan.name}"`;
  const advice = "Deploy the code that you want instead.";
  if (isDeleting) return `${subject} is being deleted, and its earlier versions with it. ${advice}`;
  if (!hasHistory) return `${subject} was deployed by an earlier release of Troupe, which kept no history. ${advice}`;
  return `${subject} has no earlier version to roll back to. Troupe keeps the last ${MAX_HISTORY} that have run. ${advice}`;
}

function changeOf(name: string, from: Revision | undefined, to: Revision | undefined): RolledBackDeployment {
  return {
    name,
    from: from ? versionOf(from) : null,
    to: to ? versionOf(to) : null,
    options: from && to ? changedOptions(from, to) : [],
  };
}

/** Only the names are given, since the values may be secret. */
function changedOptions(from: Revision, to: Revision): string[] {
  const optionsOf = ({ deploymentConfig, replicaConfig }: Revision): Record<string, unknown> => ({
    args: replicaConfig.args,
    ...settingsOf(deploymentConfig),
    ...replicaConfig.actorOptions,
  });
  const before = optionsOf(from);
  const after = optionsOf(to);
  return Object.keys({ ...before, ...after }).filter((key) => !sameJson(before[key], after[key]));
}
