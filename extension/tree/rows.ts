import { actorFacts, actorLabel, actorNotes, count, firstLine, trafficNotes } from "../../runtime/protocol/format";
import type * as status from "../../runtime/protocol/status";
import { batcherRow, pipelineRow } from "./data-rows";
import { jobRows } from "./job-rows";
import { figuresRow, groupRow, type Row, stateParts } from "./row";

/** The sections that have something in them. */
export function rowsOf({ applications, actors, batchers, pipelines, jobs }: status.Status): Row[] {
  const sections: [string, Row[]][] = [
    ["Applications", applications.map(applicationRow)],
    ["Actors", actors.map(actorRow)],
    ["Batchers", batchers.map(batcherRow)],
    ["Pipelines", pipelines.toReversed().map(pipelineRow)],
    ["Jobs", jobRows(jobs)],
  ];
  return sections
    .filter(([, children]) => children.length > 0)
    .map(([label, children]) => ({
      id: `section/${label}`,
      subject: { kind: "section" },
      label,
      description: String(children.length),
      details: [],
      context: `section-${label.toLowerCase()}`,
      children,
    }));
}

function applicationRow(application: status.ApplicationInfo): Row {
  const { name, status: state, url, message, deployments } = application;
  return {
    ...stateParts(state, [url], message, false),
    id: `application/${name}`,
    subject: { kind: "application", application },
    label: name,
    context: "application",
    logName: name,
    target: deployments[0]?.target,
    location: deployments[0]?.location,
    children: deployments.map((deployment) => deploymentRow(application, deployment)),
  };
}

function deploymentRow(application: status.ApplicationInfo, deployment: status.DeploymentSummary): Row {
  const {
    name,
    status: state,
    message,
    target,
    targetReplicas,
    replicas,
    location,
    isAutoscaled,
    metrics,
    failedRequests,
  } = deployment;
  const size = count(targetReplicas, "replica") + (isAutoscaled ? ", autoscaled" : "");
  return {
    ...stateParts(state, message ? [] : [size], message),
    ...(message && state === "HEALTHY" && { tone: "warning" }),
    id: `deployment/${application.name}#${name}`,
    subject: { kind: "deployment", application, deployment },
    label: name,
    context: "deployment",
    logName: `${application.name}#${name}`,
    target,
    location,
    children: [
      ...replicas.map(replicaRow),
      trafficRow(`${application.name}#${name}`, metrics),
      ...failedRequestsRows(`${application.name}#${name}`, failedRequests),
    ],
  };
}

function trafficRow(key: string, metrics: status.DeploymentMetrics): Row {
  const notes = trafficNotes(metrics);
  return figuresRow(`traffic/${key}`, "Traffic", notes.length > 0 ? notes : ["no requests yet"]);
}

function failedRequestsRows(key: string, requests: readonly status.FailedRequestInfo[]): Row[] {
  const children = requests.map((request): Row => {
    const { id, title, message, location, atMs, canDebug } = request;
    const when = `${new Date(atMs).toLocaleTimeString()}${canDebug ? "" : ". It was too large to be kept for debugging."}`;
    const context = canDebug ? "failed-call-debuggable" : "failed-call";
    return {
      id: `failed-request/${id}`,
      subject: { kind: "failedRequest", request },
      label: title,
      description: firstLine(message),
      details: [message, when],
      tone: "bad",
      context,
      location,
    };
  });
  return groupRow(`failed-requests/${key}`, "Failed requests", children, false);
}

function replicaRow(replica: status.ReplicaInfo): Row {
  const { tag, state, pid, node } = replica;
  return {
    ...stateParts(state, node === null ? (pid === null ? [] : [`pid ${pid}`]) : [`on ${node}`], ""),
    id: `replica/${tag}`,
    subject: { kind: "replica", replica },
    label: tag.slice(tag.lastIndexOf("#") + 1),
    context: "replica",
    logName: tag,
  };
}

function actorRow(actor: status.ActorInfo): Row {
  const { id, state, target, message, location, warning } = actor;
  return {
    ...stateParts(state, message ? [] : [...actorNotes(actor), target], message),
    ...(warning && { tone: "warning" }),
    details: actorFacts(actor, undefined).map((fact) => fact.join(": ")),
    id: `actor/${id}`,
    subject: { kind: "actor", actor },
    label: actorLabel(actor),
    context: state === "DEAD" ? "actor-dead" : "actor-live",
    logName: id,
    target,
    location,
  };
}
