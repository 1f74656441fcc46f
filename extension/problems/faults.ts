import type { ActorInfo } from "../../runtime/contracts/actors/status";
import type { ConfigEntry } from "../../runtime/contracts/config-entry";
import type { ApplicationInfo, DeploymentSummary } from "../../runtime/contracts/deployments/status";
import type { SourceLocation } from "../../runtime/contracts/errors/errors";
import { withoutLogTail } from "../../runtime/contracts/errors/explanation";
import type { Status } from "../../runtime/contracts/status";
import { actorLabel } from "../../runtime/views/actors";

/**
 * Something that keeps code from running, and so belongs in the Problems panel. A start fault is one that the status reports,
 * and a refusal is a deploy that the runtime turned down. What goes wrong in code that does run is a failure (`failures/`).
 *
 * A fault without a `location` is shown at its entry in `troupe.json`, or at its class.
 */
export interface Fault {
  /** The thing that does not run, as in `actor "tally"`. */
  readonly subject: string;
  readonly message: string;
  readonly location: SourceLocation | undefined;
  readonly entry: ConfigEntry | undefined;
  /** As the status has it: `path/file.ts:Export`. */
  readonly target: string | undefined;
}

export type Running = Pick<Status, "actors" | "applications">;

/** What the status says cannot start. Crashes of what has run, and failed calls, requests and jobs, are left out. */
export function startFaults({ actors, applications }: Running): Fault[] {
  const deployments = applications.flatMap((application) =>
    application.deployments.flatMap((deployment) => deploymentFault(application, deployment) ?? []),
  );
  return [...actors.flatMap((actor) => actorFault(actor) ?? []), ...deployments];
}

/** Several things that are stopped by one line are one fault, which names all of them. */
export function mergeFaults(faults: readonly Fault[]): Fault[] {
  const groups = new Map<unknown, [Fault, ...Fault[]]>();
  for (const fault of faults) {
    const { location } = fault;
    const key = location ? `${location.file}:${location.line}:${location.column}` : fault;
    const group = groups.get(key);
    if (group) group.push(fault);
    else groups.set(key, [fault]);
  }
  return [...groups.values()].map(([first, ...rest]) => {
    const others = new Set(rest.map(({ subject }) => subject).filter((subject) => subject !== first.subject));
    if (others.size === 0) return first;
    return { ...first, message: `${first.message}\nThe same line stops ${[...others].join(", ")}.` };
  });
}

/** An actor without a name belongs to a program, which was told. Nothing would ever take its fault out of the panel. */
function actorFault(actor: ActorInfo): Fault | undefined {
  const { name, namespace, target, state, hasRun, location, impairment, failedUpdate } = actor;
  if (name === null) return undefined;
  const label = actorLabel(actor);
  const kind = actor.members ? "family" : "actor";
  const about = { subject: `${kind} "${label}"`, entry: { kind, name, namespace }, target } as const;
  const sentenceStart = `${actor.members ? "Family" : "Actor"} "${label}"`;
  if (impairment?.failedStart) {
    return { ...about, message: `${sentenceStart}: ${impairment.message}`, location: impairment.failedStart.location };
  }
  if (failedUpdate) return { ...about, message: failedUpdate.message, location: failedUpdate.location };
  const hasDiedStarting = state === "DEAD" && (!hasRun || location !== undefined);
  if (!hasDiedStarting) return undefined;
  const message = `${sentenceStart} could not start: ${withoutLogTail(actor)}`;
  return { ...about, message, location };
}

function deploymentFault(application: ApplicationInfo, deployment: DeploymentSummary): Fault | undefined {
  const { name, target, status, statusTrigger, location } = deployment;
  if (application.status === "DELETING" || statusTrigger === "DELETING" || status === "HEALTHY") return undefined;
  const hasThrownStarting = location !== undefined && statusTrigger !== "HEALTH_CHECK_FAILED";
  if (status !== "DEPLOY_FAILED" && statusTrigger !== "REPLICA_STARTUP_FAILED" && !hasThrownStarting) return undefined;
  const label = application.deployments.length > 1 ? `${application.name}#${name}` : application.name;
  return {
    subject: `application "${label}"`,
    message: `Application "${label}": ${withoutLogTail(deployment)}`,
    location,
    entry: { kind: "application", name: application.name, deployment: name },
    target,
  };
}
