import { sleep, systemClock } from "../../base/clock";
import type { ActorInfo } from "../../contracts/actors/status";
import type { ApplicationInfo } from "../../contracts/deployments/status";
import { explainedError, joinExplanations } from "../../contracts/errors/explanation";
import type { AppliedConfig } from "../../contracts/runtime";
import type { Status } from "../../contracts/status";
import { actorLabel } from "../../views/actors";
import { cautionsOf, outdatedActorCautions } from "../../views/cautions";
import { judge, type Problem } from "../../views/health";
import { rowId } from "../../views/row-ids";
import { isTrouble } from "../../views/states";
import type { Client } from "../client";
import { untilRunning } from "../deployments/deployments";

const POLL_MS = 100;
/** An actor that loads a large model looks stuck or unresponsive while it does so. A deploy gives it this long. */
export const SLOW_START_MS = 30_000;

export interface Deployed {
  readonly applications: ApplicationInfo[];
  /** A sentence on each thing that the deploy has left on outdated code or with a warning, as of an edited `envFile`. */
  readonly cautions: string[];
}

/** Waits until all that a deploy has stored can do its work, and rejects with `DEPLOY_FAILED` if any of it cannot. */
export async function untilDeployed(client: Client, applied: AppliedConfig): Promise<Deployed> {
  const abandoned = new AbortController();
  try {
    const [applications] = await Promise.all([
      Promise.all(applied.applications.map((name) => untilRunning(client, name))),
      untilDeclaredRun(client, applied, abandoned.signal),
    ]);
    const status = await client.control.request("status.get", {});
    const cautions = [
      ...applications.flatMap((application) => deploymentCautions(status, application)),
      ...status.actors.flatMap(cautionsAfterDeploy),
    ];
    return { applications, cautions };
  } finally {
    abandoned.abort();
  }
}

/** What still needs attention after a deploy. Under an unchanged `version`, for one, the edits have not been deployed. */
export function deploymentCautions(status: Status, { name, deployments }: ApplicationInfo, only?: string): string[] {
  const deployed = only === undefined ? deployments.map((deployment) => deployment.name) : [only];
  const rows: unknown[] = deployed.map((deployment) => rowId.deployment(name, deployment));
  const cautions = cautionsOf(status)
    .filter(({ row }) => rows.includes(row))
    .map(({ message }) => message);
  const [ingress] = deployments;
  const advice = ingress && deployed.includes(ingress.name) ? (ingress.httpAdvice ?? []) : [];
  return [...cautions, ...advice.map((text) => `"${name}" ${text}`)];
}

function cautionsAfterDeploy(actor: ActorInfo): string[] {
  const cautions = outdatedActorCautions(actor).map(({ message }) => message);
  if (actor.name !== null && actor.warning) cautions.push(`${actorLabel(actor)}: ${actor.warning}`);
  return cautions;
}

async function untilDeclaredRun(client: Client, applied: AppliedConfig, signal: AbortSignal): Promise<void> {
  if (applied.actors.length + applied.families.length + applied.batchers.length === 0) return;
  const patientUntilMs = systemClock.monotonicMs() + SLOW_START_MS;
  for (;;) {
    const status = await client.control.request("status.get", {});
    const actors = status.actors.filter(({ isDeclared }) => isDeclared);
    const batchers = status.batchers.filter(({ name }) => applied.batchers.includes(name));
    // An update that fails after a slow start leaves the actor healthy, on its old code.
    const failedUpdates = actors.flatMap(({ deployFailure }) => deployFailure ?? []);
    if (failedUpdates.length > 0) throw explainedError("DEPLOY_FAILED", joinExplanations(failedUpdates, "\n"));
    const { problems } = judge({ runtime: status.runtime, applications: [], actors, batchers, schedules: [] });
    if (problems.length === 0) return;

    const isPatient = systemClock.monotonicMs() < patientUntilMs;
    const failures = problems.filter((problem) => isTrouble(problem.state) && !(isPatient && mayOnlyBeSlow(problem)));
    if (failures.length > 0) {
      const location = actors.find((actor) => actor.location)?.location;
      throw explainedError("DEPLOY_FAILED", joinExplanations(failures, "\n"), { location });
    }
    await sleep(systemClock, POLL_MS, signal);
  }
}

function mayOnlyBeSlow({ state }: Problem): boolean {
  return state === "STUCK" || state === "UNRESPONSIVE";
}
