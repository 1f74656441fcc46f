import { createHash } from "node:crypto";
import { count } from "../../runtime/base/words";
import type { ActorInfo } from "../../runtime/contracts/actors/status";
import type { BatcherInfo } from "../../runtime/contracts/batchers/status";
import type { ClusterInfo } from "../../runtime/contracts/cluster/status";
import type { CrashInfo } from "../../runtime/contracts/condition";
import type { PipelineInfo } from "../../runtime/contracts/data/status";
import type { ApplicationInfo, DeploymentSummary, FailedRequestInfo } from "../../runtime/contracts/deployments/status";
import type { Explanation, SourceLocation } from "../../runtime/contracts/errors/errors";
import { hasFailed, type JobInfo } from "../../runtime/contracts/jobs/status";
import type { ScheduleInfo } from "../../runtime/contracts/schedules/status";
import type { RuntimeInfo, Status } from "../../runtime/contracts/status";
import { actorLabel, failedAlarmsOf } from "../../runtime/views/actors";
import { type Condition, conditionOf } from "../../runtime/views/condition";
import { groupJobs, type JobGroup } from "../../runtime/views/jobs";
import { rowId } from "../../runtime/views/row-ids";
import { CRASH_LOSSES } from "../../runtime/views/runtime";
import { runsBySchedule, scheduleCondition, unscheduledJobs } from "../../runtime/views/schedules";
import { isTrouble, stateLabel } from "../../runtime/views/states";

/** Something that has gone wrong, and that the user must get to see. */
export interface Failure {
  /** Tells this failure from all others. It is stored, so it holds nothing of a message. */
  readonly key: string;
  /** For a failure that can grow, as the batches that are set aside do: a measure of it. When that grows, it is new again. */
  readonly amount?: number;
  /** The ids of the rows that lead to it, from the one under a section down to its own. */
  readonly rows: readonly [string, ...string[]];
  /** Whether the thing cannot work now. Any other failure is over, and only waits to be seen. */
  readonly isOngoing: boolean;
  /** A few words that name the thing and what happened, such as "tally is dead". */
  readonly title: string;
  readonly cause: Explanation;
  readonly location?: SourceLocation | undefined;
  readonly atMs?: number | null;
  /** Set for batches that were set aside, whose causes only the batcher knows. */
  readonly isOfBatches?: boolean;
  readonly isOfRequest?: boolean;
  /** Set if a former runtime told of it, so that the present status does not. */
  readonly isEarlier?: boolean;
}

/** A thing that has a process, or several, and is meant to keep running. */
interface Service {
  readonly name: string;
  readonly rows: Failure["rows"];
  readonly condition: Condition;
  readonly crashes: CrashInfo;
  readonly location?: SourceLocation | undefined;
}

/** All failures that the status tells of. Each thing's worst comes first. */
export function failuresOf(status: Status): Failure[] {
  const runs = runsBySchedule(status.jobs);
  return [
    ...runtimeFailures(status.runtime),
    ...status.applications.flatMap((each) => each.deployments.flatMap((one) => deploymentFailures(each, one))),
    ...status.actors.flatMap(actorFailures),
    ...status.batchers.flatMap(batcherFailures),
    ...status.pipelines.flatMap(pipelineFailures).reverse(),
    ...status.schedules.flatMap((schedule) => scheduleFailures(schedule, runs.get(schedule.name))),
    ...groupJobs(unscheduledJobs(status)).flatMap(jobFailures).reverse(),
    ...status.clusters.flatMap(clusterFailures),
  ];
}

function runtimeFailures({ impairment, lastCrash, lastCrashAtMs }: RuntimeInfo): Failure[] {
  const rows = [rowId.runtime] as const;
  const failures: Failure[] = [];
  if (impairment) failures.push(ongoing(rows, `The runtime is ${stateLabel(impairment.kind)}`, impairment));
  if (lastCrash) {
    failures.push(past(rows, ["crash", lastCrashAtMs], "The runtime crashed", `${lastCrash} ${CRASH_LOSSES}`));
  }
  return failures;
}

function deploymentFailures(application: ApplicationInfo, deployment: DeploymentSummary): Failure[] {
  const name = application.deployments.length > 1 ? `${application.name}#${deployment.name}` : application.name;
  const rows = [rowId.application(application.name), rowId.deployment(application.name, deployment.name)] as const;
  const condition = conditionOf(deployment.status, deployment);
  const requests = deployment.failedRequests.map((request): Failure => ({
    // An error that goes on striking is news only once for each version of the code.
    key: [rows[1], deployment.version, digest(request.message)].join(),
    rows: [...rows, failedRequestRowId(rows[1], request)],
    isOngoing: false,
    isOfRequest: true,
    title: `${request.title} failed in ${name}`,
    cause: request,
    location: request.location,
    atMs: request.atMs,
  }));
  return [
    ...serviceFailures({ name, rows, condition, crashes: deployment, location: deployment.location }),
    ...requests,
  ];
}

function actorFailures(actor: ActorInfo): Failure[] {
  const name = actorLabel(actor);
  const rows = [rowId.actor(actor.id)] as const;
  const condition = conditionOf(actor.state, actor);
  const { deployFailure, failedAlarms, impairment } = actor;
  const location = actor.location ?? impairment?.failedStart?.location;
  const failures = serviceFailures({ name, rows, condition, crashes: actor, location });
  if (actor.isAbandoned) return failures.map((failure) => ({ ...failure, isOngoing: false }));
  const update = actor.failedUpdate ?? (deployFailure && { message: deployFailure, location: undefined });
  if (update) {
    const failure = past(rows, ["update", digest(update.message)], `${name} could not be updated`, update.message);
    failures.push({ ...failure, location: update.location });
  }
  if (failedAlarms.count > 0) {
    const title = `${name} has set ${count(failedAlarms.count, "alarm")} aside`;
    failures.push({ ...past(rows, ["alarms"], title, failedAlarmsOf(actor)), amount: failedAlarms.count });
  }
  return failures;
}

function batcherFailures(batcher: BatcherInfo): Failure[] {
  const { name, state, failedBatches } = batcher;
  const rows = [rowId.batcher(name)] as const;
  const failures = serviceFailures({ name, rows, condition: conditionOf(state, batcher), crashes: batcher });
  if (failedBatches === 0) return failures;
  const title = `${name} has set ${count(failedBatches, "batch", "batches")} aside`;
  return [...failures, { ...past(rows, ["batches"], title, ""), amount: failedBatches, isOfBatches: true }];
}

/** The crash that has brought a thing down is part of that failure, and becomes one of its own once the thing is back. */
function serviceFailures({ name, rows, condition, crashes, location }: Service): Failure[] {
  const { lastCrash, lastCrashAtMs } = crashes;
  const crashKey = [rows.at(-1), "crash", lastCrashAtMs].join();
  if (isTrouble(condition.state)) {
    const state = condition.state === "DEPLOY_FAILED" ? "could not be deployed" : `is ${stateLabel(condition.state)}`;
    // An impairment gives only the gist of a crash.
    const cause = condition.state === "CRASHING" ? { message: lastCrash } : condition;
    return [{ ...ongoing(rows, `${name} ${state}`, cause), key: crashKey, location }];
  }
  if (lastCrashAtMs === null) return [];
  const cause = { message: lastCrash };
  return [{ key: crashKey, rows, isOngoing: false, title: `${name} crashed`, cause, atMs: lastCrashAtMs }];
}

function pipelineFailures(pipeline: PipelineInfo): Failure[] {
  const { id, name, state, failedRows, failures, location, endedAtMs } = pipeline;
  const rows = [rowId.pipeline(id)] as const;
  if (state === "FAILED") {
    return [{ ...past(rows, ["failed"], `${name} failed`, ""), cause: pipeline, location, atMs: endedAtMs }];
  }
  const [first] = failures;
  if (!first) return [];
  const skipped = past([...rows, rowId.failedRow(id, 0)], [], `${name} left out ${count(failedRows, "row")}`, "");
  // A run that keeps leaving rows out is news at the first of them, and again at its end.
  const amount = state === "RUNNING" ? 1 : failedRows;
  return [{ ...skipped, amount, cause: first, location: first.location }];
}

/** Of a schedule's failed jobs only the latest counts, since there may be hundreds. Later successes do not hide it. */
function scheduleFailures(schedule: ScheduleInfo, runs: readonly JobInfo[] = []): Failure[] {
  const { name, lastRun } = schedule;
  const row = rowId.schedule(name);
  const condition = scheduleCondition(schedule);
  const failures: Failure[] = [];
  if (isTrouble(condition.state)) failures.push(ongoing([row], `${name} is ${stateLabel(condition.state)}`, condition));
  if (lastRun?.jobId === null) {
    const { message, location, atMs } = lastRun;
    const failure = past([row, rowId.lastRun(name)], [digest(message)], `${name} could not start its run`, message);
    failures.push({ ...failure, location, atMs });
  }
  const job = runs.findLast(({ state }) => hasFailed(state));
  if (job) {
    const failure = past([row, rowId.job(job.id)], [job.endedAtMs], `${name} failed in ${job.id}`, "");
    failures.push({ ...failure, cause: job, location: job.location, atMs: job.endedAtMs });
  }
  return failures;
}

/** An array is one failure. A debug run is none, since the user has watched it fail. */
function jobFailures({ id, isArray, jobs }: JobGroup): Failure[] {
  const failed = jobs.filter(({ state, isDebugRun }) => hasFailed(state) && !isDebugRun);
  const [first] = failed;
  if (!first) return [];
  const own = rowId.job(first.id);
  const parent = parentRowOf(first);
  const rows: Failure["rows"] = parent ? [parent, own] : [own];
  const title = isArray ? `${count(failed.length, "job")} of ${id} failed` : `${id} failed`;
  // Ids begin again in a workspace whose records were removed.
  const key = [id, first.submittedAtMs].join();
  // A count alone would miss a retry that fails between two statuses, or while no window is open.
  const amount = failed.reduce((latest, job) => Math.max(latest, job.endedAtMs ?? 0), 0) + failed.length;
  const { location, endedAtMs } = first;
  return [{ key, rows, amount, isOngoing: false, title, cause: first, location, atMs: endedAtMs }];
}

/** The row that stands for a job and its like: that of its array, or that of its schedule's runs. */
export function parentRowOf({ array, schedule }: JobInfo): string | undefined {
  if (array) return rowId.array(array.id);
  return schedule ? rowId.runsOf(schedule) : undefined;
}

/** A cluster that is out of reach, as from a laptop on a train, need not keep anything from working. */
function clusterFailures({ name, state, message }: ClusterInfo): Failure[] {
  return state === "UNREACHABLE" ? [past([rowId.cluster(name)], [], `Cluster ${name} is unreachable`, message)] : [];
}

function ongoing(rows: Failure["rows"], title: string, cause: Explanation): Failure {
  return { key: rows.join(), rows, isOngoing: true, title, cause };
}

/** `marks` tell this failure from the thing's others. */
function past(rows: Failure["rows"], marks: (string | number | null)[], title: string, message: string): Failure {
  return { key: [...rows, ...marks].join(), rows, isOngoing: false, title, cause: { message } };
}

/** A request that fails again gets a new id, but keeps its row. */
export function failedRequestRowId(deploymentRow: string, { title, message }: FailedRequestInfo): string {
  return rowId.failedRequest(digest([deploymentRow, title, message].join()));
}

function digest(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 16);
}
