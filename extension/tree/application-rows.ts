import type {
  ApplicationInfo,
  DeploymentSummary,
  FailedRequestInfo,
  ReplicaInfo,
} from "../../runtime/contracts/deployments/status";
import { causeOf } from "../../runtime/views/cause";
import { applicationCondition, conditionNotes, conditionOf, describeLastCrash } from "../../runtime/views/condition";
import { replicaNotes, trafficNotes } from "../../runtime/views/deployments";
import { applicable } from "../../runtime/views/notes";
import { rowId } from "../../runtime/views/row-ids";
import { isTrouble, type ShownState } from "../../runtime/views/states";
import { failedRequestRowId } from "../failures/failure";
import { contextOf, figuresRow, groupRow, type Row, stateParts } from "./row";

/** An application of one deployment is one row, which has the actions of both. */
export function applicationRow(application: ApplicationInfo): Row {
  const { name, route, url, deployments } = application;
  const condition = applicationCondition(application);
  const [ingress] = deployments;
  const id = rowId.application(name);
  const reversible = application.canRollBack === true && "reversible";
  if (ingress && deployments.length === 1) {
    // Only the deployment's state tells an update or scaling from a first start, and only the application's a deletion.
    const isOwnState = condition.state === "RUNNING" || condition.state === "DELETING";
    const isScaling = ingress.status === "UPSCALING" || ingress.status === "DOWNSCALING";
    const row = deploymentRow(application, ingress, route, isOwnState && !isScaling ? condition.state : undefined);
    return {
      ...row,
      id,
      foldedIds: [row.id, ...(row.foldedIds ?? [])],
      label: name,
      details: [url, ...row.details],
      context: contextOf("application", row.context, reversible),
      logName: name,
    };
  }
  return {
    ...stateParts(condition.state, [route], undefined, route),
    // The cause is left to the tooltip, since the row of the deployment that it comes from shows it.
    details: applicable([url, condition.message]),
    id,
    subject: { kind: "application", application },
    label: name,
    context: contextOf("application", reversible),
    logName: name,
    target: ingress?.target,
    location: ingress?.location,
    children: deployments.map((deployment) => deploymentRow(application, deployment)),
  };
}

/** A lone replica has no row of its own. `route` and `shownState` are for a row that stands for the application too. */
function deploymentRow(
  application: ApplicationInfo,
  deployment: DeploymentSummary,
  route?: string,
  shownState?: ShownState,
): Row {
  const { name, status, target, replicas, location, isOutdated } = deployment;
  const condition = conditionOf(status, deployment);
  const state = shownState ?? condition.state;
  const id = rowId.deployment(application.name, name);
  const logName = `${application.name}#${name}`;
  const size = replicaNotes(deployment);
  // While replicas come and go, how many of them serve tells most.
  const notes = applicable(
    status === "HEALTHY" ? [...conditionNotes(deployment), route, size] : [size, ...conditionNotes(deployment), route],
  );
  const isWarned = status === "HEALTHY" && condition.message !== "";
  // The message of a deployment that is on its way only repeats the notes, unless it waits for something.
  const why = isTrouble(state) || isWarned ? condition : { message: deployment.waitReason ?? "" };
  const parts = stateParts(state, notes, why, notes[0]);
  const lastCrash = describeLastCrash(deployment);
  const replicaRows = replicas.map((replica) => replicaRow(replica, target));
  const lone = replicaRows.length === 1 ? replicaRows : [];
  return {
    ...parts,
    ...(isWarned && parts.icon === "good" && { icon: "warning" }),
    details: applicable([
      ...new Set([...parts.details, condition.message]),
      deployment.filesWarning,
      ...lone.map(({ label, description }) => `Replica ${label}: ${description}`),
      lastCrash && `Last crash: ${lastCrash}`,
    ]),
    id,
    foldedIds: lone.map((replica) => replica.id),
    subject: { kind: "deployment", application, deployment },
    label: name,
    context: contextOf("deployment", (isOutdated || isTrouble(state)) && "stale"),
    logName,
    target,
    location,
    children: [
      ...(replicaRows.length > 1 ? replicaRows : []),
      ...trafficRows(logName, deployment),
      ...failedRequestRows(id, logName, deployment.failedRequests),
    ],
  };
}

function trafficRows(key: string, { metrics }: DeploymentSummary): Row[] {
  const notes = trafficNotes(metrics);
  if (notes.length === 0) return [];
  return [{ ...figuresRow(`traffic/${key}`, "Traffic", notes), command: "troupe.openDashboard" }];
}

function failedRequestRows(deploymentRowId: string, logName: string, requests: readonly FailedRequestInfo[]): Row[] {
  const rows = requests.map((request): Row => {
    const { title, message, location, atMs, canDebug } = request;
    const time = new Date(atMs).toLocaleTimeString();
    const when = canDebug ? time : `${time}. It was too large to be kept for debugging.`;
    return {
      id: failedRequestRowId(deploymentRowId, request),
      subject: { kind: "failedRequest", request },
      label: title,
      description: causeOf(request),
      details: [message, when],
      icon: "bad",
      context: contextOf("failed-request", canDebug && "debuggable"),
      logName,
      location,
    };
  });
  return rows.length > 1 ? groupRow(`failed-requests/${logName}`, "Failed requests", rows, false) : rows;
}

function replicaRow(replica: ReplicaInfo, target: string): Row {
  const { tag, state, pid, node } = replica;
  const where = node === null ? pid !== null && `pid ${pid}` : `on ${node}`;
  return {
    ...stateParts(state, applicable([where])),
    id: rowId.replica(tag),
    subject: { kind: "replica", replica },
    label: tag.slice(tag.lastIndexOf("#") + 1),
    context: "replica",
    logName: tag,
    target,
  };
}
