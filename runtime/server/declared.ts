import { count } from "../base/words";
import { readConfig } from "../code/config-file";
import type { Config } from "../contracts/config";
import type { Result } from "../contracts/control";
import { troupeError } from "../contracts/errors/errors";
import { CONFIG_FILE, DEFAULT_NAMESPACE, routeProblem } from "../contracts/names";
import { parseTarget, type TargetRef } from "../contracts/target";
import { encodeValue } from "../contracts/values/value-writer";
import type { Session } from "./control/session";
import type { ApplicationPlan } from "./deployments/application";
import { succeeding } from "./deployments/deployer";
import type { Features } from "./features";
import type { Services } from "./services";
import type { DeploymentInfo } from "./store/records";

/**
 * Converges on `troupe.json`. All of it is compiled, loaded and checked before any of it is applied, and nothing is
 * removed that the file did not declare earlier.
 */
export async function applyConfig(
  features: Features,
  services: Services,
  session: Session,
): Promise<Result<"config.apply">> {
  const { actors, applications, batchers } = features;
  const { root } = services.workspace;
  const config = readConfig(root);
  if (!config) {
    throw troupeError(
      "FILE_NOT_FOUND",
      `There is no ${CONFIG_FILE} in ${root}. Write one, or name a target to deploy.`,
    );
  }

  const plans = await planApplications(config, features, root, session);
  const actorSteps = [];
  for (const [name, { target, args, ...options }] of Object.entries(config.actors ?? {})) {
    actorSteps.push(
      await actors.declare(
        { ...workOf({ target, args }, root), options: { ...options, name }, namespace: DEFAULT_NAMESPACE },
        session,
      ),
    );
  }
  for (const [name, options] of Object.entries(config.batchers ?? {})) batchers.refuseIfDifferent(name, options);
  if (plans.length > 0 || applications.all.size > 0) await applications.openDoor();

  const notes: string[] = [];
  const before = services.store.all("declarations");
  const declared = new Set<string>();
  const declare = async (kind: "actor" | "batcher", id: string): Promise<void> => {
    declared.add(id);
    if (!before.some((declaration) => declaration.id === id)) await services.store.put("declarations", { id, kind });
  };
  // Applications come last, since their replicas may look the others up as they start.
  for (const [name, options] of Object.entries(config.batchers ?? {})) {
    await declare("batcher", (await batchers.create({ name, options }, session.signal)).id);
  }
  for (const step of actorSteps) await declare("actor", await step());
  const gone = [...applications.all.values()]
    .map(({ plan }) => plan)
    .filter(({ name, isDeclared }) => isDeclared && !plans.some((plan) => plan.name === name));
  await Promise.all(plans.map((plan) => applications.change(plan.name, (present) => following(present, plan), false)));
  for (const { name, route } of gone) {
    // A renamed application goes on serving its route until its successor can.
    const successor = plans.find((plan) => plan.route === route);
    const mayGo = !successor || (await applications.settled({ name: successor.name }, session.signal)).isRunning;
    if (mayGo) await applications.delete(name);
    notes.push(
      mayGo
        ? `Deleted application "${name}".`
        : `Kept application "${name}" on ${route}, since its successor does not run.`,
    );
  }

  for (const { id, kind } of before.filter((declaration) => !declared.has(declaration.id))) {
    const batcher = kind === "batcher" ? await batchers.infoById(id, session.signal) : undefined;
    if (batcher && (batcher.rows > 0 || batcher.state !== "ALIVE")) {
      notes.push(`Kept batcher "${batcher.name}", which still holds ${count(batcher.rows, "row")}.`);
      continue;
    }
    const actor = actors.status().find((info) => info.id === id);
    if (batcher) await batchers.delete(batcher.name);
    if (actor) await actors.kill({ actor: { id }, noRestart: true });
    if (batcher ?? actor) notes.push(`Removed ${kind} "${(batcher ?? actor)?.name ?? id}".`);
    await services.store.remove("declarations", id);
  }
  return {
    applications: plans.map(({ name }) => name),
    actors: Object.keys(config.actors ?? {}),
    batchers: Object.keys(config.batchers ?? {}),
    notes,
  };
}

async function planApplications(
  config: Config,
  { applications, deployer }: Features,
  root: string,
  session: Session,
): Promise<ApplicationPlan[]> {
  const plans: ApplicationPlan[] = [];
  for (const [name, application] of Object.entries(config.applications ?? {})) {
    const deployments = new Map<string, DeploymentInfo>();
    const { ingress = Object.keys(application.deployments)[0] ?? "" } = application;
    let { route } = application;
    for (const [deployment, { target, args, ...given }] of Object.entries(application.deployments)) {
      const work = workOf({ target, args }, root);
      const { info, options } = await deployer.prepare(work.target, work.args, given, session.name);
      deployments.set(deployment, info);
      if (deployment === ingress) route ??= options.route;
    }
    const plan = { name, route: route ?? `/${name}`, ingress, isDeclared: true, deployments };
    const rival = plans.find((other) => other.route === plan.route);
    const problem = rival ? `is also that of "${rival.name}"` : routeProblem(plan.route);
    if (problem) {
      throw troupeError(
        "INVALID_CONFIG",
        `In ${CONFIG_FILE}, the route ${plan.route} of "${name}" ${problem}. Nothing was applied.`,
      );
    }
    applications.refuseIfRouteTaken(
      plan.route,
      ({ plan: other }) => !other.isDeclared && !Object.hasOwn(config.applications ?? {}, other.name),
    );
    plans.push(plan);
  }
  return plans;
}

/** Deployments that were added by hand are not the file's to remove. */
function following(present: ApplicationPlan | undefined, plan: ApplicationPlan): ApplicationPlan {
  const deployments = new Map([...(present?.deployments ?? [])].filter(([, { isDeclared }]) => !isDeclared));
  for (const [name, info] of plan.deployments) {
    deployments.set(name, { ...succeeding(present?.deployments.get(name), info), isDeclared: true });
  }
  return { ...plan, deployments };
}

function workOf(
  { target, args = [] }: { target: string; args: unknown[] | undefined },
  root: string,
): { target: TargetRef; args: string } {
  return { target: parseTarget(target, root), args: Buffer.from(encodeValue(args, "args")).toString("base64") };
}
