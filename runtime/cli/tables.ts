import { inspect } from "node:util";
import stringWidth from "string-width";
import { plainText } from "../base/plain-text";
import { firstLine } from "../base/words";
import type { ActorInfo } from "../contracts/actors/status";
import type { BatcherInfo } from "../contracts/batchers/status";
import type { Check, ClusterInfo } from "../contracts/cluster/status";
import type { PipelineInfo } from "../contracts/data/status";
import type { ApplicationInfo } from "../contracts/deployments/status";
import type { JobInfo } from "../contracts/jobs/status";
import type { Status } from "../contracts/status";
import type { Inspection } from "../contracts/system-methods";
import { actorFacts, actorLabel, actorNotes } from "../views/actors";
import { batcherNotes } from "../views/batchers";
import { allocationNotes, clusterNotes, requestNotes } from "../views/clusters";
import { trafficNotes } from "../views/deployments";
import { arrayNotes, groupJobs, jobDuration, jobNotes, stateOfAll } from "../views/jobs";
import { progressNotes } from "../views/pipelines";
import { describeResources, usageNotes } from "../views/resources";
import { type Colour, paint } from "./output";

const JOBS_IN_STATUS = 10;

export function statusTables({ runtime, applications, actors, batchers, pipelines, jobs, clusters }: Status): string {
  const heading = `Troupe ${runtime.version} is running as process ${runtime.pid}, on Node ${runtime.node.version} (${runtime.node.path}).`;
  const sections = [
    applicationTable(applications),
    actorTable(actors),
    batcherTable(batchers),
    pipelineTable(pipelines),
    jobTable(jobs, JOBS_IN_STATUS),
    clusterTables(clusters.filter(({ allocations }) => allocations.length > 0).map((each) => ({ ...each, nodes: [] }))),
  ].filter(Boolean);
  const body =
    sections.length > 0
      ? sections
      : ['Nothing is in it yet. Try "troupe actor register <file.ts:Class> --name <name>".'];
  return [heading, ...runtime.warnings.map((warning) => paint("yellow", warning)), ...body].join("\n\n");
}

function applicationTable(applications: readonly ApplicationInfo[]): string {
  const rows = applications.flatMap(({ name, status, url, deployments }) => [
    [name, status, url],
    ...deployments.flatMap((deployment) => [
      [
        `  ${deployment.name}`,
        deployment.status,
        [deployment.message.replaceAll("\n", " ") || deployment.target, ...trafficNotes(deployment.metrics)].join(
          " · ",
        ),
      ],
      ...deployment.replicas.map(({ tag, state, pid, node }) => [
        `    ${tag}`,
        state,
        pid === null ? (node ?? "") : `process ${pid}`,
      ]),
    ]),
  ]);
  return table(["APPLICATION", "STATUS", "DETAIL"], rows);
}

export function actorTable(actors: readonly ActorInfo[]): string {
  const rows = actors.map((actor) => {
    const notes = [...actorNotes(actor), firstLine(actor.message)].filter(Boolean);
    return [actorLabel(actor), actor.state, actor.pid ?? "", actor.target, notes.join(", ")];
  });
  return table(["ACTOR", "STATE", "PID", "TARGET", ""], rows);
}

export function actorDetails(
  actor: ActorInfo,
  inside: Inspection | undefined,
  keys: readonly string[] | undefined,
): string {
  const facts = actorFacts(actor, inside);
  if (keys) facts.push(["Keys", inspect(keys)]);
  if (inside) facts.push(["State", inspect(inside.state, { depth: null })]);
  return facts.map(([name, value]) => `${paint("bold", `${name}:`)} ${value}`).join("\n");
}

export function batcherTable(batchers: readonly BatcherInfo[]): string {
  const rows = batchers.map((batcher) => {
    const { name, state, rows: held, batchSize, shuffleBufferMinSize, done, message } = batcher;
    const notes = [shuffleBufferMinSize && "shuffling", ...batcherNotes(batcher), done && "done"].filter(Boolean);
    return [name, state, held, batchSize, firstLine(message) || notes.join(", ")];
  });
  return table(["BATCHER", "STATE", "ROWS", "BATCH SIZE", ""], rows);
}

function pipelineTable(pipelines: readonly PipelineInfo[]): string {
  const rows = pipelines.map((each) => [
    each.name,
    each.state,
    progressNotes(each).join(" · "),
    firstLine(each.message),
  ]);
  return table(["PIPELINE", "STATE", "PROGRESS", ""], rows);
}

/** An array takes one row. */
export function jobTable(jobs: readonly JobInfo[], limit = Infinity): string {
  const groups = groupJobs(jobs);
  const rows = groups
    .slice(-limit)
    .map(({ id, isArray, jobs: [job, ...others] }) =>
      isArray
        ? [id, stateOfAll([job, ...others]), job.target, "", arrayNotes([job, ...others]).join(", ")]
        : [id, job.state, job.target, ...jobCells(job)],
    );
  const earlier = groups.length > limit ? `\n${groups.length - limit} earlier: see "troupe job list"` : "";
  return table(["JOB", "STATE", "TARGET", "TIME", ""], rows) + earlier;
}

export function memberTable(jobs: readonly JobInfo[]): string {
  return table(
    ["JOB", "STATE", "ARGUMENTS", "TIME", ""],
    jobs.map((job) => [job.id, job.state, job.label, ...jobCells(job)]),
  );
}

export function clusterTables(clusters: readonly ClusterInfo[]): string {
  const rows = clusters.flatMap((cluster) => {
    const { name, state, message, nodes, allocations, requests, waiting, lastAction } = cluster;
    return [
      [name, state, message.replaceAll("\n", " ") || clusterNotes(cluster).join(" · ")],
      ...(nodes.length > 1 ? nodes : []).map((node) => [
        `  node ${node.name}`,
        node.isAlive ? "ALIVE" : "DEAD",
        usageNotes(node.used, node.total).join(" · "),
      ]),
      ...allocations.map((each) => [
        `  allocation ${each.engineId ?? each.id}`,
        each.state,
        allocationNotes(each).join(" · "),
      ]),
      ...requests.map((each) => [`  request ${each.requesterId}`, "", requestNotes(each).join(" · ")]),
      ...waiting.map(({ subject, needs }) => [`  ${subject}`, "WAITING", `for ${describeResources(needs)}`]),
      ...(lastAction
        ? [["  autoscaler", "", `${new Date(lastAction.atMs).toLocaleTimeString()}: ${lastAction.text}`]]
        : []),
    ];
  });
  return table(["CLUSTER", "STATE", ""], rows);
}

export function checkTable(checks: readonly Check[]): string {
  return table(
    ["CHECK", "RESULT", ""],
    checks.map(({ subject, name, outcome, detail }) => [`${subject}: ${name}`, outcome.toUpperCase(), detail]),
  );
}

function jobCells(job: JobInfo): string[] {
  return [jobDuration(job), [firstLine(job.message), ...jobNotes(job)].filter(Boolean).join(" · ")];
}

/** The second column holds a state, and is coloured by it. Empty if there are no rows. */
function table(headings: readonly string[], rows: readonly (readonly (string | number)[])[]): string {
  if (rows.length === 0) return "";
  const lines = [headings, ...rows].map((row) => row.map((cell) => plainText(String(cell))));
  const widths = headings.map((_, column) =>
    lines.reduce((most, row) => Math.max(most, stringWidth(row[column] ?? "")), 0),
  );
  const cell = (text: string, row: number, column: number): string => {
    const padding = " ".repeat((widths[column] ?? 0) - stringWidth(text));
    return (row === 0 ? paint("bold", text) : column === 1 ? paint(colourOf(text), text) : text) + padding;
  };
  return lines
    .map((cells, row) =>
      cells
        .map((text, column) => cell(text, row, column))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}

function colourOf(state: string): Colour {
  if (/^(RUNNING|HEALTHY|ALIVE|DONE|REACHABLE|OK)$/.test(state)) return "green";
  return /FAILED|UNHEALTHY|DEAD|TIMEOUT|UNREACHABLE/.test(state) ? "red" : "yellow";
}
