import type { Config } from "../../contracts/config";
import { troupeError } from "../../contracts/errors/errors";
import { CONFIG_FILE, routeProblem } from "../../contracts/names";
import type { Session } from "../control/session";
import { declaredCode } from "../declarations";
import type { ConfigPlan } from "../feature";
import type { Revision } from "../store/records";
import type { ApplicationPlan } from "./application";
import type { Applications } from "./applications";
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
    const plan = await planApplication(name, application, root, deployer, session);
    checkRoute(plan, plans);
    // An application that the file declares, or once declared, is no rival: it is about to get its new route or to go.
    applications.refuseIfRouteTaken(plan.route, (other) => !other.isDeclared && !Object.hasOwn(declared, other.name));
    plans.push(plan);
  }
  return {
    declared: { applications: Object.keys(declared) },
    async prepare() {
      if (plans.length > 0 || applications.all.size > 0) await applications.openFrontDoor();
    },
    apply: () => applyPlans(plans, applications, session.signal),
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
    const code = declaredCode(root, target, args);
    const { revision, options } = await deployer.prepare(code.target, code.args, given, session.name);
    deployments.set(deployment, revision);
    if (deployment === ingress) route ??= options.route;
  }
  return { name, route: route ?? `/${name}`, ingress, isDeclared: true, deployments };
}

function checkRoute({ name, route }: ApplicationPlan, others: readonly ApplicationPlan[]): void {
  const rival = others.find((other) => other.route === route);
  const problem = rival ? `is also that of "${rival.name}"` : routeProblem(route);
  if (!problem) return;
  throw troupeError(
    "INVALID_CONFIG",
    `In ${CONFIG_FILE}, the route ${route} of "${name}" ${problem}. Nothing was applied.`,
  );
}

async function applyPlans(
  plans: readonly ApplicationPlan[],
  applications: Applications,
  signal: AbortSignal,
): Promise<string[]> {
  const presentPlans = [...applications.all.values()].map(({ plan }) => plan);
  const dropped = presentPlans.filter(
    ({ name, isDeclared }) => isDeclared && !plans.some((plan) => plan.name === name),
  );
  // The routes have been checked together, which lets two applications swap theirs.
  const apply = (plan: ApplicationPlan): Promise<void> =>
    applications.change(plan.name, (present) => merged(present, plan), { checkRoute: false });
  await Promise.all(plans.map(apply));

  const notes: string[] = [];
  for (const { name, route } of dropped) {
    // A renamed application goes on serving its route until its successor can.
    const successor = plans.find((plan) => plan.route === route);
    const settled = successor && (await applications.settled({ name: successor.name }, signal));
    if (settled && !settled.isRunning) {
      notes.push(`Kept application "${name}" on ${route}, since its successor does not run.`);
    } else {
      await applications.delete(name);
      notes.push(`Deleted application "${name}".`);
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
