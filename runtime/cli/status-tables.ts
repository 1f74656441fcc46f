import { inspect } from "node:util";
import { plainText } from "../base/terminal-text";
import type { ActorInfo } from "../contracts/actors/status";
import type { BatcherInfo } from "../contracts/batchers/status";
import type { Check, ClusterInfo } from "../contracts/cluster/status";
import type { PipelineInfo } from "../contracts/data/status";
import type { ApplicationInfo, DeploymentSummary } from "../contracts/deployments/status";
import type { Status } from "../contracts/status";
import type { Inspection } from "../contracts/system-methods";
import type { SharedValuesInfo } from "../contracts/values/status";
import { actorFacts, actorLabel, actorNotes } from "../views/actors";
import { batcherNotes } from "../views/batchers";
import { failureLineOf } from "../views/cause";
import { allocationNotes, clusterNotes, requestNotes, waitingNote } from "../views/clusters";
import { applicationCondition, conditionNotes, conditionOf } from "../views/condition";
import { trafficNotes } from "../views/deployments";
import { healthOf } from "../views/health";
import { applicable, joinNotes } from "../views/notes";
import { progressNotes } from "../views/pipelines";
import { usageNotes } from "../views/resources";
import { describeProcess } from "../views/runtime";
import { unscheduledJobs } from "../views/schedules";
import { ownerLabel, valuesNote } from "../views/shared-values";
import { latestJobsTable } from "./jobs/job-tables";
import { paint } from "./output";
import { scheduleTable } from "./schedule-table";
import { table, type TableRow } from "./table";

const JOBS_IN_STATUS = 10;
const PROBLEMS_IN_STATUS = 10;

export function statusTables(status: Status): string {
  const { runtime, applications, actors, batchers, pipelines, schedules, clusters } = status;
  const heading = `Troupe ${runtime.version} is running as ${describeProcess(runtime)}.`;
  // The status has only the clusters on which something is allocated, and leaves their nodes to "troupe clusters".
  const clustersInUse = clusters.filter(({ allocations }) => allocations.length > 0);
  const sections = [
    applicationTable(applications),
    actorTable(actors),
    batcherTable(batchers),
    pipelineTable(pipelines),
    scheduleTable(schedules),
    latestJobsTable(unscheduledJobs(status), JOBS_IN_STATUS),
    sharedValueTable(status.sharedValues),
    clusterTables(clustersInUse.map((cluster) => ({ ...cluster, nodes: [] }))),
  ].filter(Boolean);
  const body =
    sections.length > 0
      ? sections
      : ['Nothing is in it yet. Try "troupe actor register <file.ts:Class> --name <name>".'];
  return applicable([heading, healthText(status), ...body]).join("\n\n");
}

/** The verdict and its reasons. Empty while all is well. */
function healthText(status: Status): string {
  const { state, messages } = healthOf(status);
  if (state === "HEALTHY") return "";
  const verdict = paint(state === "UNHEALTHY" ? "red" : "yellow", `${state.replace("_", " ")}:`);
  const shown = messages.slice(0, PROBLEMS_IN_STATUS).map((message) => `  ${plainText(message)}`);
  const more = messages.length - shown.length;
  return applicable([verdict, ...shown, more > 0 && `  and ${more} more`]).join("\n");
}

function applicationTable(applications: readonly ApplicationInfo[]): string {
  const rows = applications.flatMap((application): TableRow[] => [
    [application.name, applicationCondition(application).state, application.url],
    ...application.deployments.flatMap(deploymentRows),
  ]);
  return table(["APPLICATION", "STATUS", "DETAIL"], rows);
}

function deploymentRows(deployment: DeploymentSummary): TableRow[] {
  const { name, status, target, metrics, replicas } = deployment;
  const { state: shownState, message } = conditionOf(status, deployment);
  const detail = joinNotes([
    message.replaceAll("\n", " ") || target,
    ...conditionNotes(deployment),
    ...trafficNotes(metrics),
  ]);
  const rows: TableRow[] = [[`  ${name}`, shownState, detail]];
  for (const { tag, state, pid, node } of replicas) {
    rows.push([`    ${tag}`, state, pid === null ? (node ?? "") : `process ${pid}`]);
  }
  return rows;
}

export function actorTable(actors: readonly ActorInfo[]): string {
  const rows = actors.map((actor): TableRow => {
    const condition = conditionOf(actor.state, actor);
    const notes = applicable([...actorNotes(actor), failureLineOf(condition)]);
    return [actorLabel(actor), condition.state, actor.pid ?? "", actor.target, notes.join(", ")];
  });
  return table(["ACTOR", "STATE", "PID", "TARGET", ""], rows);
}

export function actorDetails(
  actor: ActorInfo,
  inspection: Inspection | undefined,
  keys: readonly string[] | undefined,
): string {
  const facts = actorFacts(actor, inspection);
  if (keys) facts.push(["Keys", inspect(keys)]);
  if (inspection) facts.push(["State", inspect(inspection.state, { depth: null })]);
  return facts.map(([name, value]) => `${paint("bold", `${name}:`)} ${value}`).join("\n");
}

export function batcherTable(batchers: readonly BatcherInfo[]): string {
  const rows = batchers.map((batcher): TableRow => {
    const { name, state, rows: held, batchSize, shuffleBufferMinSize, done } = batcher;
    const notes = applicable([
      Boolean(shuffleBufferMinSize) && "shuffling",
      ...batcherNotes(batcher),
      ...conditionNotes(batcher),
      done && "done",
    ]);
    const condition = conditionOf(state, batcher);
    return [name, condition.state, held, batchSize, failureLineOf(condition) || notes.join(", ")];
  });
  return table(["BATCHER", "STATE", "ROWS", "BATCH SIZE", ""], rows);
}

function pipelineTable(pipelines: readonly PipelineInfo[]): string {
  const rows = pipelines.map((each): TableRow => [
    each.name,
    each.state,
    joinNotes(progressNotes(each)),
    each.id,
    failureLineOf(each),
  ]);
  return table(["PIPELINE", "STATE", "PROGRESS", "ID", ""], rows);
}

function sharedValueTable(owners: readonly SharedValuesInfo[]): string {
  const rows = owners.map((each): TableRow => [ownerLabel(each), "", valuesNote([each])]);
  return table(["SHARED VALUES OF", "", ""], rows);
}

export function clusterTables(clusters: readonly ClusterInfo[]): string {
  return table(["CLUSTER", "STATE", ""], clusters.flatMap(clusterRows));
}

function clusterRows(cluster: ClusterInfo): TableRow[] {
  const { name, state, message, nodes, allocations, requests, waiting, lastAction } = cluster;
  const rows: TableRow[] = [[name, state, message.replaceAll("\n", " ") || joinNotes(clusterNotes(cluster))]];
  // A single node's row would only repeat the cluster's.
  for (const node of nodes.length > 1 ? nodes : []) {
    rows.push([`  node ${node.name}`, node.isAlive ? "ALIVE" : "DEAD", joinNotes(usageNotes(node.used, node.total))]);
  }
  for (const each of allocations) {
    rows.push([`  allocation ${each.engineId ?? each.id}`, each.state, joinNotes(allocationNotes(each))]);
  }
  for (const each of requests) rows.push([`  request ${each.requesterId}`, "", joinNotes(requestNotes(each))]);
  for (const each of waiting) rows.push([`  ${each.subject}`, "WAITING", waitingNote(each)]);
  if (lastAction) {
    rows.push(["  autoscaler", "", `${new Date(lastAction.atMs).toLocaleTimeString()}: ${lastAction.text}`]);
  }
  return rows;
}

export function checkTable(checks: readonly Check[]): string {
  const rows = checks.map(({ subject, name, outcome, detail }): TableRow => {
    const state = outcome.toUpperCase() as Uppercase<Check["outcome"]>;
    return [`${subject}: ${name}`, state, detail];
  });
  return table(["CHECK", "RESULT", ""], rows);
}
