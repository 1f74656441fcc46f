import { count, formatNumber } from "../../runtime/base/words";
import type { ActorInfo } from "../../runtime/contracts/actors/status";
import type {
  ApplicationInfo,
  DeploymentMetrics,
  DeploymentSummary,
  FailedRequestInfo,
  ReplicaInfo,
} from "../../runtime/contracts/deployments/status";
import type { Status } from "../../runtime/contracts/status";
import { actorFacts, actorLabel, actorNotes } from "../../runtime/views/actors";
import { applicationCondition, conditionNotes, conditionOf, describeLastCrash } from "../../runtime/views/condition";
import { trafficNotes } from "../../runtime/views/deployments";
import { judge } from "../../runtime/views/health";
import { groupJobs } from "../../runtime/views/jobs";
import { applicable, headlineOf, joinNotes } from "../../runtime/views/notes";
import { rowId } from "../../runtime/views/row-ids";
import { isTrouble, stateLabel } from "../../runtime/views/states";
import { batcherRow, pipelineRow } from "./data-rows";
import { isShown, submissionRow } from "./job-rows";
import { Paging } from "./paging";
import { figuresRow, groupRow, type Row, stateParts } from "./row";

/** The sections that have something in them. */
export function rowsOf(status: Status, paging = new Paging()): Row[] {
  const cautioned = new Set(judge(status).cautions.map(({ row }) => row));
  const section = <T>(
    label: string,
    items: readonly T[],
    rowOf: (item: T) => Row,
    idOf: (item: T) => string,
  ): Row[] => {
    if (items.length === 0) return [];
    const id = `section/${label}`;
    const description = formatNumber(items.length);
    const children = paging.page(id, items, (item) => withCautions(rowOf(item), cautioned), idOf);
    return [
      {
        id,
        subject: { kind: "section" },
        label,
        description,
        details: [],
        context: `section-${label.toLowerCase()}`,
        children,
      },
    ];
  };
  const applications = status.applications.filter(({ name, status: state, deployments }) =>
    paging.matches(name, state, ...deployments.flatMap((each) => [each.name, each.target])),
  );
  const actors = status.actors.filter((actor) => paging.matches(actorLabel(actor), actor.state, actor.target));
  // An actor in trouble must not be on a page that nobody looks at.
  const isInTrouble = (actor: ActorInfo): boolean => isTrouble(conditionOf(actor.state, actor).state);
  actors.sort((a, b) => Number(isInTrouble(b)) - Number(isInTrouble(a)));
  const batchers = status.batchers.filter(({ name }) => paging.matches(name));
  const pipelines = status.pipelines.filter(({ name, state }) => paging.matches(name, state));
  const submissions = groupJobs(status.jobs).filter(({ jobs }) => jobs.some((job) => isShown(job, paging)));
  return [
    ...section("Applications", applications, applicationRow, ({ name }) => rowId.application(name)),
    ...section("Actors", actors, actorRow, ({ id }) => rowId.actor(id)),
    ...section("Batchers", batchers, batcherRow, ({ name }) => rowId.batcher(name)),
    ...section("Pipelines", pipelines.reverse(), pipelineRow, ({ id }) => rowId.pipeline(id)),
    ...section(
      "Jobs",
      submissions.reverse(),
      (group) => submissionRow(group, paging),
      ({ id, isArray }) => (isArray ? rowId.array(id) : rowId.job(id)),
    ),
  ];
}

/** The rows right under the sections, on all pages, except for arrays of jobs. */
export function topRows(status: Status): Row[] {
  const jobs = status.jobs.filter(({ array }) => !array);
  const sections = rowsOf({ ...status, jobs }, new Paging(Infinity));
  return sections.flatMap(({ children = [] }) => children);
}

/** A row is not green while it, or a row under it, needs attention. */
function withCautions(row: Row, cautioned: ReadonlySet<string | undefined>): Row {
  if (cautioned.size === 0) return row;
  const needsAttention = [row, ...(row.children ?? [])].some(({ id }) => cautioned.has(id));
  if (!needsAttention || row.icon !== "good") return row;
  const children = row.children?.map((child) => withCautions(child, cautioned));
  return { ...row, icon: "warning", ...(children && { children }) };
}

function applicationRow(application: ApplicationInfo): Row {
  const { name, url, deployments } = application;
  const condition = applicationCondition(application);
  return {
    ...stateParts(condition.state, [url], condition),
    // The message is left to the tooltip, since the row of the deployment that it comes from shows it.
    description: joinNotes([stateLabel(condition.state), url]),
    id: rowId.application(name),
    subject: { kind: "application", application },
    label: name,
    context: "application",
    logName: name,
    target: deployments[0]?.target,
    location: deployments[0]?.location,
    children: deployments.map((deployment) => deploymentRow(application, deployment)),
  };
}

function deploymentRow(application: ApplicationInfo, deployment: DeploymentSummary): Row {
  const { name, status, target, targetReplicas, replicas, location, isAutoscaled } = deployment;
  const condition = conditionOf(status, deployment);
  const { state, message } = condition;
  const fullName = `${application.name}#${name}`;
  const size = count(targetReplicas, "replica") + (isAutoscaled ? ", autoscaled" : "");
  const parts = stateParts(state, message ? [] : [...conditionNotes(deployment), size], condition);
  const lastCrash = describeLastCrash(deployment);
  return {
    ...parts,
    ...(message && state === "HEALTHY" && { icon: "warning" }),
    details: applicable([...parts.details, lastCrash && `Last crash: ${lastCrash}`]),
    id: rowId.deployment(application.name, name),
    subject: { kind: "deployment", application, deployment },
    label: name,
    context: "deployment",
    logName: fullName,
    target,
    location,
    children: [
      ...replicas.map((replica) => ({ ...replicaRow(replica), target })),
      trafficRow(fullName, deployment.metrics),
      ...failedRequestsRows(fullName, deployment.failedRequests),
    ],
  };
}

function trafficRow(key: string, metrics: DeploymentMetrics): Row {
  const notes = trafficNotes(metrics);
  return figuresRow(`traffic/${key}`, "Traffic", notes.length > 0 ? notes : ["no requests yet"]);
}

function failedRequestsRows(key: string, requests: readonly FailedRequestInfo[]): Row[] {
  const children = requests.map((request): Row => {
    const { id, title, message, location, atMs, canDebug } = request;
    const time = new Date(atMs).toLocaleTimeString();
    const when = canDebug ? time : `${time}. It was too large to be kept for debugging.`;
    const context = canDebug ? "failed-call-debuggable" : "failed-call";
    return {
      id: `failed-request/${id}`,
      subject: { kind: "failedRequest", request },
      label: title,
      description: headlineOf(request),
      details: [message, when],
      icon: "bad",
      context,
      location,
    };
  });
  return groupRow(`failed-requests/${key}`, "Failed requests", children, false);
}

function replicaRow(replica: ReplicaInfo): Row {
  const { tag, state, pid, node } = replica;
  const where = node === null ? pid !== null && `pid ${pid}` : `on ${node}`;
  return {
    ...stateParts(state, applicable([where])),
    id: rowId.replica(tag),
    subject: { kind: "replica", replica },
    label: tag.slice(tag.lastIndexOf("#") + 1),
    context: "replica",
    logName: tag,
  };
}

export function actorRow(actor: ActorInfo): Row {
  const { id, state, target, location } = actor;
  const condition = conditionOf(state, actor);
  return {
    ...stateParts(condition.state, condition.message ? [] : [...actorNotes(actor), target], condition),
    details: actorFacts(actor, undefined).map((fact) => fact.join(": ")),
    id: rowId.actor(id),
    subject: { kind: "actor", actor },
    label: actorLabel(actor),
    context: state === "DEAD" ? "actor-dead" : "actor-live",
    logName: id,
    target,
    location,
  };
}
