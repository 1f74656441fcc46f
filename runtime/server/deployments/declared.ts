import type { Config, WrittenConfig } from "../../contracts/config";
import { hasCode, troupeError, type TroupeError } from "../../contracts/errors/errors";
import { routeProblem } from "../../contracts/names";
import { entryError, errorAt, forEntry } from "../config-entries";
import type { Session } from "../control/session";
import { declaredCode } from "../declarations";
import type { ConfigPlan } from "../feature";
import type { Revision } from "../store/records";
import { unresolvedOf } from "../unresolved";
import type { Application, ApplicationPlan } from "./application";
import type { ApplicationChange, Applications } from "./applications";
import type { Deployer } from "./deployer";
import { asSuccessorOf } from "./revision";

/** Compiles and checks the applications that `troupe.json` declares, and changes nothing. */
export async function planApplications(
  config: Config,
  root: string,
  applications: Applications,
  deployer: Deployer,
  session: Session,
): Promise<ConfigPlan> {
  const declared = config.applications ?? {};
  const plans: ApplicationPlan[] = [];
  for (const [name, application] of Object.entries(declared)) {
    const resolved = await planApplication(name, application, root, deployer, session);
    const plan = withPlaceholders(resolved, config.written);
    checkRoute(plan, plans, root);
    plans.push(plan);
  }
  refuseTakenRoutes(plans, applications, root);

  let dropped: Application[] = [];
  return {
    declared: { applications: Object.keys(declared) },
    async prepare() {
      if (plans.length === 0 && applications.all.size === 0) return undefined;
      return applications.frontDoorAddress.update().catch((error: unknown) => {
        throw hasCode(error, "INVALID_CONFIG") ? errorAt(root, ["http", "port"], error as TroupeError) : error;
      });
    },
    async apply() {
      await applications.change(() => {
        refuseTakenRoutes(plans, applications, root);
        dropped = droppedBy(plans, applications);
        return changeFor(plans, dropped, applications);
      });
      applications.declaredNames = Object.keys(declared);
      return [];
    },
    awaitOutcome: () => untilDropped(dropped, applications, session.signal),
  };
}

async function planApplication(
  name: string,
  application: NonNullable<Config["applications"]>[string],
  root: string,
  deployer: Deployer,
  session: Session,
): Promise<ApplicationPlan> {
  const deployments = new Map<string, Revision>();
  const ingress = application.ingress ?? Object.keys(application.deployments)[0] ?? "";
  let { route } = application;
  for (const [deployment, { target, args, ...given }] of Object.entries(application.deployments)) {
    const { revision, options } = await forEntry(root, { kind: "application", name, deployment }, () => {
      const code = declaredCode(root, target, args);
      return deployer.prepare(code.target, code.args, given, session);
    });
    deployments.set(deployment, revision);
    if (deployment === ingress) route ??= options.route;
  }
  return { name, route: route ?? `/${name}`, ingress, isDeclared: true, deployments };
}

/** Has each revision remember the placeholders of its declaration. That of the ingress also remembers the route's. */
function withPlaceholders(plan: ApplicationPlan, written: WrittenConfig): ApplicationPlan {
  const application = written.applications?.[plan.name];
  const deployments = new Map<string, Revision>();
  for (const [name, revision] of plan.deployments) {
    const route = name === plan.ingress ? application?.route : undefined;
    const unresolved = unresolvedOf({ ...application?.deployments[name], route });
    const given = unresolved?.route === undefined ? revision.given : { ...revision.given, route: plan.route };
    deployments.set(name, { ...revision, given, unresolved });
  }
  return { ...plan, deployments };
}

function checkRoute({ name, route }: ApplicationPlan, others: readonly ApplicationPlan[], root: string): void {
  const rival = others.find((other) => other.route === route);
  const problem = rival ? `is also that of "${rival.name}"` : routeProblem(route);
  if (!problem) return;
  const error = troupeError("INVALID_CONFIG", `The route ${route} of "${name}" ${problem}. Nothing was applied.`);
  throw entryError(root, { kind: "application", name }, error);
}

/** An application that the file declares, or once declared, is no rival: it is about to get its new route or to go. */
function refuseTakenRoutes(plans: readonly ApplicationPlan[], applications: Applications, root: string): void {
  const isRival = (other: ApplicationPlan): boolean =>
    !other.isDeclared && !plans.some(({ name }) => name === other.name);
  for (const { name, route } of plans) {
    try {
      applications.refuseIfRouteTaken(route, isRival);
    } catch (error) {
      throw entryError(root, { kind: "application", name }, error);
    }
  }
}

/** The applications that the file declared earlier, and no longer does. */
function droppedBy(plans: readonly ApplicationPlan[], applications: Applications): Application[] {
  return [...applications.all.values()].filter(
    ({ plan, isDeleting }) => plan.isDeclared && !isDeleting && !plans.some(({ name }) => name === plan.name),
  );
}

/** A dropped application whose route another takes has been renamed, and goes on serving until its successor can. */
function changeFor(
  plans: readonly ApplicationPlan[],
  dropped: readonly Application[],
  applications: Applications,
): ApplicationChange {
  const updates = plans.map((plan) => merged(applications.all.get(plan.name)?.plan, plan));
  const deletions: Application[] = [];
  for (const application of dropped) {
    const successor = plans.find(({ route }) => route === application.plan.route);
    if (successor) updates.push({ ...application.plan, successor: successor.name });
    else deletions.push(application);
  }
  return { plans: updates, deletions };
}

/**
 * Only waits and reports. The deletions are stored, and go on if the caller leaves or the runtime is killed. There is
 * nothing to report of an application that a later deploy has declared again.
 */
async function untilDropped(
  dropped: readonly Application[],
  applications: Applications,
  signal: AbortSignal,
): Promise<string[]> {
  const notes: string[] = [];
  for (const application of dropped) {
    await applications.untilSuccessorSettles(application, signal);
    const { name, route } = application.plan;
    if (application.isDeleting) {
      const warnings = await applications.untilGone([application]);
      notes.push(...warnings, `Deleted application "${name}".`);
    } else if (application.successor !== undefined) {
      notes.push(`Kept application "${name}" on ${route}, since its successor does not run.`);
    }
  }
  return notes;
}

/** The declared plan, together with the deployments that were added by hand, which are not the file's to remove. */
function merged(present: ApplicationPlan | undefined, plan: ApplicationPlan): ApplicationPlan {
  const deployments = new Map<string, Revision>();
  for (const [name, revision] of present?.deployments ?? []) {
    if (!revision.isDeclared) deployments.set(name, revision);
  }
  for (const [name, revision] of plan.deployments) {
    deployments.set(name, { ...asSuccessorOf(present?.deployments.get(name), revision), isDeclared: true });
  }
  return { ...plan, deployments };
}
