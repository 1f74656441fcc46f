import { count } from "../base/words";
import { isEmpty, sumOf } from "../contracts/cluster/resources";
import { type AllocationInfo, type ClusterInfo, DEFAULT_PRIORITY, type RequestInfo } from "../contracts/cluster/status";
import { applicable } from "./notes";
import { describeResources, usageNotes } from "./resources";

/** How much of the cluster's live nodes is in use. */
export function clusterNotes({ nodes }: ClusterInfo): string[] {
  const alive = nodes.filter(({ isAlive }) => isAlive);
  const used = sumOf(alive.map((node) => node.used));
  const total = sumOf(alive.map((node) => node.total));
  return applicable([alive.length > 1 && count(alive.length, "node"), ...usageNotes(used, total)]);
}

export function allocationNotes({ state, message, shape, used, workers }: AllocationInfo): string[] {
  return state === "PENDING"
    ? [describeResources(shape), message]
    : [message, count(workers, "worker"), ...usageNotes(used, shape)];
}

export function requestNotes({ priority, wanted, allocated }: RequestInfo): string[] {
  const { CPU = 0, GPU = 0 } = allocated;
  return applicable([
    `has ${describeResources(isEmpty(wanted) ? { CPU, GPU } : allocated)}`,
    !isEmpty(wanted) && `asks for ${describeResources(wanted)}`,
    priority !== DEFAULT_PRIORITY && `${priority.toLowerCase()} priority`,
  ]);
}

/** What a worker that has no place yet is waiting for. */
export function waitingNote({ needs }: ClusterInfo["waiting"][number]): string {
  return `for ${describeResources(needs)}`;
}
