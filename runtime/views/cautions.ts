import { count } from "../base/words";
import type { ActorInfo } from "../contracts/actors/status";
import type { BatcherInfo } from "../contracts/batchers/status";
import type { ApplicationInfo } from "../contracts/deployments/status";
import type { ScheduleInfo } from "../contracts/schedules/status";
import type { RuntimeInfo, Status } from "../contracts/status";
import { actorLabel, describeFailedAlarm } from "./actors";
import { failureLineOf } from "./cause";
import { actorCommand, commandLine } from "./command-lines";
import { rowId } from "./row-ids";

/** Something that does its work, but that the user must not take to be in order. */
export interface Caution {
  /** The id of the thing's row in the tree. The runtime itself has no row. */
  readonly row: string | undefined;
  /** A few words on the kind, such as "outdated code". */
  readonly note: string;
  /** Names the thing, and says what to do. */
  readonly message: string;
  /** Whether something has failed. The editor stops calling attention to that once the user has seen it. */
  readonly isFailure?: boolean;
}

export function cautionsOf(
  status: Pick<Status, "runtime" | "applications" | "actors" | "batchers" | "schedules">,
): Caution[] {
  return [
    ...runtimeCautions(status.runtime),
    ...status.applications.flatMap(applicationCautions),
    ...status.actors.filter(({ state }) => state !== "DEAD").flatMap(actorCautions),
    ...status.batchers.flatMap(batcherCautions),
    ...status.schedules.flatMap(scheduleCautions),
  ];
}

function runtimeCautions({ lastCrash, warnings }: RuntimeInfo): Caution[] {
  const cautions = warnings.map((message): Caution => ({ row: undefined, note: "warning", message }));
  if (!lastCrash) return cautions;
  return [{ row: undefined, note: "came back from a crash", message: lastCrash, isFailure: true }, ...cautions];
}

function applicationCautions({ name, deployments, isRolledBack }: ApplicationInfo): Caution[] {
  const whyOutdated = isRolledBack
    ? "was rolled back, and differs from what is on disk. Mend that before you deploy it again."
    : "runs code from before an edit. Deploy it again, with a new version if you have set one.";
  return deployments.flatMap((deployment) => {
    const row = rowId.deployment(name, deployment.name);
    const subject = deployments.length > 1 ? `${name}#${deployment.name}` : name;
    const { isOutdated, filesWarning } = deployment;
    const cautions: Caution[] = [];
    if (isOutdated) cautions.push({ row, note: "outdated code", message: `${subject} ${whyOutdated}` });
    if (filesWarning) cautions.push({ row, note: "warning", message: `${subject}: ${filesWarning}` });
    return cautions;
  });
}

/** An actor without a name belongs to a running program, which would not take up an edit under plain Node either. */
export function outdatedActorCautions(actor: ActorInfo): Caution[] {
  const { id, name, namespace, state, isOutdated } = actor;
  if (!isOutdated || name === null || state === "DEAD") return [];
  const message = `${actorLabel(actor)} runs code from before an edit. Run: ${actorCommand("reload", name, namespace)}`;
  return [{ row: rowId.actor(id), note: "outdated code", message }];
}

function actorCautions(actor: ActorInfo): Caution[] {
  const row = rowId.actor(actor.id);
  const label = actorLabel(actor);
  const cautions = outdatedActorCautions(actor);
  const { failedAlarms, name, namespace } = actor;
  const example = failedAlarms.latest.at(-1);
  if (example) {
    const hasMore = failedAlarms.latest.length > 1 && name !== null;
    const advice = hasMore ? `. For more of them, run: ${actorCommand("inspect", name, namespace)}` : "";
    const message = `${label} has set ${count(failedAlarms.count, "alarm")} aside: ${describeFailedAlarm(example)}${advice}`;
    cautions.push({ row, note: "failed alarms", message, isFailure: true });
  }
  if (actor.warning) cautions.push({ row, note: "warning", message: `${label}: ${actor.warning}` });
  return cautions;
}

function batcherCautions({ name, failedBatches }: BatcherInfo): Caution[] {
  if (!failedBatches) return [];
  const batches = count(failedBatches, "batch", "batches");
  const message = `${name} has set ${batches} aside. Run: ${commandLine("batcher", "failed", name)}`;
  return [{ row: rowId.batcher(name), note: "failed batches", message, isFailure: true }];
}

/** Nobody waits for a scheduled job, so its failure would go unnoticed. Whoever pauses the schedule has noticed. */
function scheduleCautions({ name, state, failedRun, warning }: ScheduleInfo): Caution[] {
  const row = rowId.schedule(name);
  const cautions: Caution[] = [];
  if (failedRun && state !== "PAUSED") {
    const what = failedRun.jobId === null ? "could not start its last run" : `failed in ${failedRun.jobId}`;
    const advice = `To try again now, run: ${commandLine("schedule", "run", name)}`;
    const message = `Schedule "${name}" ${what}: ${failureLineOf(failedRun).replace(/\.$/, "")}. ${advice}`;
    cautions.push({ row, note: "failed run", message, isFailure: true });
  }
  if (warning) cautions.push({ row, note: "warning", message: `Schedule "${name}": ${warning}` });
  return cautions;
}
