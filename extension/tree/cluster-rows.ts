import { type AllocationInfo, type ClusterInfo, LOCAL, type NodeInfo } from "../../runtime/contracts/cluster/status";
import type { Status } from "../../runtime/contracts/status";
import { allocationNotes, clusterNotes, requestNotes, waitingNote } from "../../runtime/views/clusters";
import { applicable, joinNotes } from "../../runtime/views/notes";
import { usageNotes } from "../../runtime/views/resources";
import { rowId } from "../../runtime/views/row-ids";
import { toneOf } from "../../runtime/views/states";
import { figuresRow, groupRow, type Row, stateParts } from "./row";

const ENGINES = { local: "on this machine", ray: "Ray", slurm: "Slurm" };
/** A longer list of nodes starts out collapsed. */
const MAX_OPEN_NODES = 8;

/** The Clusters view: this machine, and then each cluster. */
export function clusterRows(status: Status | undefined): Row[] {
  return (status?.clusters ?? []).map((cluster) => {
    const { name, type, state, message, dashboardUrl } = cluster;
    const notes = applicable([
      name === LOCAL ? "this machine" : ENGINES[type],
      state === "UNREACHABLE" && "unreachable",
    ]);
    const parts = partsOf(cluster);
    // An idle cluster has only its usage to tell, which needs no row of its own.
    const lone = parts.length === 1 && !message ? parts[0] : undefined;
    return {
      id: rowId.cluster(name),
      subject: { kind: "cluster", cluster },
      label: name,
      description: joinNotes([...notes, lone?.description]),
      details: applicable([...notes, dashboardUrl, message]),
      icon: toneOf(state),
      context: `cluster-${type}`,
      children: lone ? [] : parts,
    };
  });
}

function partsOf(cluster: ClusterInfo): Row[] {
  const { name, type, message, nodes, allocations, requests, waiting, lastAction } = cluster;
  const key = rowId.cluster(name);
  const rows: Row[] = [];
  if (message) rows.push({ ...figuresRow(`${key}/Problem`, "Problem", [message]), icon: "warning" });
  else rows.push(figuresRow(`${key}/usage`, "In use", nodes.length > 0 ? clusterNotes(cluster) : ["not known yet"]));
  if (lastAction) {
    const details = [new Date(lastAction.atMs).toLocaleTimeString(), lastAction.text];
    rows.push({ ...figuresRow(`${key}/Autoscaler`, "Autoscaler", [lastAction.text]), icon: "note", details });
  }

  const groups = {
    Nodes: type === "local" ? [] : nodes.map((node) => nodeRow(key, node)),
    Allocations: allocations.map(allocationRow),
    Requests: requests.map((request) =>
      figuresRow(`${key}/request/${request.requesterId}`, request.requesterId, requestNotes(request)),
    ),
    Waiting: waiting.map((worker, index): Row => ({
      ...figuresRow(`${key}/waiting/${index}`, worker.subject, [waitingNote(worker)]),
      icon: "waiting",
    })),
  };
  for (const [label, children] of Object.entries(groups)) {
    const isCollapsed = label === "Nodes" && nodes.length > MAX_OPEN_NODES;
    rows.push(...groupRow(`${key}/${label}`, label, children, isCollapsed));
  }
  return rows;
}

function nodeRow(key: string, { id, name, isAlive, used, total }: NodeInfo): Row {
  return {
    ...figuresRow(`${key}/node/${id}`, name, isAlive ? usageNotes(used, total) : ["down"]),
    icon: isAlive ? "machine" : "off",
  };
}

function allocationRow(allocation: AllocationInfo): Row {
  const { id, engineId, state } = allocation;
  const notes = allocationNotes(allocation);
  const { details, icon } = stateParts(state, notes);
  return {
    ...figuresRow(`allocation/${id}`, id, notes),
    icon,
    details: engineId ? [...details, `Task ${engineId}`] : details,
  };
}
