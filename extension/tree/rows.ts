import type { SourceLocation } from "../../runtime/protocol/errors";
import {
  actorFacts,
  actorLabel,
  actorNotes,
  count,
  firstLine,
  jobDuration,
  trafficNotes,
} from "../../runtime/protocol/format";
import type * as status from "../../runtime/protocol/status";

/** What a row stands for. A command that is run from a row gets the row. */
export type Subject =
  | { readonly kind: "section" | "traffic" }
  | { readonly kind: "application"; readonly application: status.ApplicationInfo }
  | {
      readonly kind: "deployment";
      readonly application: status.ApplicationInfo;
      readonly deployment: status.DeploymentSummary;
    }
  | { readonly kind: "replica"; readonly replica: status.ReplicaInfo }
  | { readonly kind: "actor"; readonly actor: status.ActorInfo }
  | { readonly kind: "batcher"; readonly batcher: status.BatcherInfo }
  | { readonly kind: "job"; readonly job: status.JobInfo };

export type Tone = "good" | "busy" | "waiting" | "warning" | "bad" | "off" | "figures";

/** One row of the tree, as plain data. */
export interface Row {
  /** The same for as long as the thing exists, which is how the tree keeps its selection and expansion. */
  readonly id: string;
  readonly subject: Subject;
  readonly label: string;
  readonly description: string;
  readonly details: readonly string[];
  readonly tone?: Tone;
  /** What menus go by: the kind, and for some kinds a word on the state. */
  readonly context: string;
  /** What "Show Logs" asks the runtime for. */
  readonly logName?: string;
  readonly target?: string | undefined;
  readonly location?: SourceLocation | undefined;
  readonly children?: readonly Row[];
}

type State =
  status.ApplicationStatus | status.DeploymentStatus | status.ReplicaState | status.ActorState | status.JobState;

const TONES: Record<State, Tone> = {
  RUNNING: "good",
  HEALTHY: "good",
  ALIVE: "good",
  DONE: "good",
  DEPLOYING: "busy",
  DELETING: "busy",
  UPDATING: "busy",
  UPSCALING: "busy",
  DOWNSCALING: "busy",
  STARTING: "busy",
  STOPPING: "busy",
  PENDING: "busy",
  RESTARTING: "busy",
  QUEUED: "waiting",
  UNHEALTHY: "warning",
  DEPLOY_FAILED: "bad",
  DEAD: "bad",
  FAILED: "bad",
  TIMEOUT: "bad",
  NOT_STARTED: "off",
  CANCELLED: "off",
};

/** The sections that have something in them. */
export function rowsOf({ applications, actors, batchers, jobs }: status.Status): Row[] {
  const sections: [string, Row[]][] = [
    ["Applications", applications.map(applicationRow)],
    ["Actors", actors.map(actorRow)],
    ["Batchers", batchers.map(batcherRow)],
    ["Jobs", jobs.toReversed().map(jobRow)],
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
    children: [...replicas.map(replicaRow), trafficRow(`${application.name}#${name}`, metrics)],
  };
}

/** Figures that change all the time have a row of their own, so that the rows with actions hold still. */
function trafficRow(key: string, metrics: status.DeploymentMetrics): Row {
  const notes = trafficNotes(metrics);
  const description = notes.join(" · ") || "no requests yet";
  return {
    id: `traffic/${key}`,
    subject: { kind: "traffic" },
    label: "Traffic",
    description,
    details: notes,
    tone: "figures",
    context: "traffic",
  };
}

function replicaRow(replica: status.ReplicaInfo): Row {
  const { tag, state, pid } = replica;
  return {
    ...stateParts(state, pid === null ? [] : [`pid ${pid}`], ""),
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

function batcherRow(batcher: status.BatcherInfo): Row {
  const { name, state, rows, batchSize, done, message } = batcher;
  const facts = [count(rows, "row"), `batches of ${batchSize}`, ...(done ? ["done"] : [])];
  return {
    ...stateParts(state, facts, message),
    ...(state === "ALIVE" && { description: facts.join(" · ") }),
    id: `batcher/${name}`,
    subject: { kind: "batcher", batcher },
    label: name,
    context: "batcher",
    logName: name,
  };
}

function jobRow(job: status.JobInfo): Row {
  const { id, state, target, message, location } = job;
  const isActive = state === "RUNNING" || state === "QUEUED";
  return {
    ...stateParts(state, [jobDuration(job)].filter(Boolean), message),
    ...(state === "RUNNING" && { tone: "busy" }),
    id: `job/${id}`,
    subject: { kind: "job", job },
    label: `${id} ${target.slice(target.lastIndexOf(":") + 1)}`,
    context: isActive ? "job-active" : "job-ended",
    logName: id,
    target,
    location,
  };
}

/** The state is spelled out as well as coloured, for those who cannot tell the colours apart. */
function stateParts(
  state: State,
  facts: string[],
  message: string,
  showMessage = true,
): Pick<Row, "description" | "details" | "tone"> {
  const word = state.toLowerCase().replaceAll("_", " ");
  const description = [word, ...facts, showMessage ? firstLine(message) : ""].filter(Boolean).join(" · ");
  return { description, details: [[word, ...facts].join(" · "), message].filter(Boolean), tone: TONES[state] };
}
