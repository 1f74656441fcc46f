import { type AllocationInfo, type ClusterInfo, LOCAL, type NodeInfo } from "../../runtime/contracts/cluster/status";
import type { Status } from "../../runtime/contracts/status";
import { allocationNotes, clusterNotes, requestNotes } from "../../runtime/views/clusters";
import { describeResources, usageNotes } from "../../runtime/views/resources";
import { figuresRow, groupRow, type Row, stateParts } from "./row";

const ENGINES = { local: "on this machine", ray: "Ray", slurm: "Slurm" };
const TONES = { UNKNOWN: "busy", REACHABLE: "good", UNREACHABLE: "bad" } as const;
const MAX_OPEN_NODES = 8;

/** The Clusters view: this machine, and then each cluster. */
export function clusterRows({ clusters }: Status): Row[] {
  return clusters.map((cluster) => {
    const { name, type, state, message, dashboardUrl } = cluster;
    const notes = [
      name === LOCAL ? "this machine" : ENGINES[type],
      state === "UNREACHABLE" ? "unreachable" : "",
    ].filter(Boolean);
    return {
      id: `cluster/${name}`,
      subject: { kind: "cluster", cluster },
      label: name,
      description: notes.join(" · "),
      details: [...notes, dashboardUrl ?? "", message].filter(Boolean),
      tone: TONES[state],
      context: `cluster-${type}`,
      children: partsOf(cluster),
    };
  });
}

function partsOf(cluster: ClusterInfo): Row[] {
  const { name, type, message, nodes, allocations, requests, waiting, lastAction } = cluster;
  const key = `cluster/${name}`;
  const note = (label: string, text: string, tone: Row["tone"]): Row => ({
    ...figuresRow(`${key}/${label}`, label, [text]),
    tone,
  });
  const groups = {
    Nodes: type === "local" ? [] : nodes.map((node) => nodeRow(key, node)),
    Allocations: allocations.map(allocationRow),
    Requests: requests.map((request) =>
      figuresRow(`${key}/request/${request.requesterId}`, request.requesterId, requestNotes(request)),
    ),
    Waiting: waiting.map(({ subject, needs }, index): Row => ({
      ...figuresRow(`${key}/waiting/${index}`, subject, [`for ${describeResources(needs)}`]),
      tone: "waiting",
    })),
  };
  return [
    message
      ? note("Problem", message, "warning")
      : figuresRow(`${key}/usage`, "In use", nodes.length > 0 ? clusterNotes(cluster) : ["not known yet"]),
    ...(lastAction
      ? [
          {
            ...note("Autoscaler", lastAction.text, "note"),
            details: [new Date(lastAction.atMs).toLocaleTimeString(), lastAction.text],
          },
        ]
      : []),
    ...Object.entries(groups).flatMap(([label, children]) =>
      groupRow(`${key}/${label}`, label, children, label === "Nodes" && nodes.length > MAX_OPEN_NODES),
    ),
  ];
}

function nodeRow(key: string, { id, name, isAlive, used, total }: NodeInfo): Row {
  return {
    ...figuresRow(`${key}/node/${id}`, name, isAlive ? usageNotes(used, total) : ["down"]),
    tone: isAlive ? "machine" : "off",
  };
}

function allocationRow(allocation: AllocationInfo): Row {
  const { id, engineId, state } = allocation;
  const { details, tone } = stateParts(state, allocationNotes(allocation), "");
  return {
    ...figuresRow(`allocation/${id}`, id, allocationNotes(allocation)),
    tone,
    details: [...details, ...(engineId ? [`Task ${engineId}`] : [])],
  };
}
