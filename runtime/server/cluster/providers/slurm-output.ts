import { withoutZeros } from "../../../contracts/cluster/resources";
import type { NodeInfo } from "../../../contracts/cluster/status";
import type { TaskState } from "./provider";

// The formats in which `squeue` and `sinfo` are asked to print, and the parsers for what they print.

/** A value for `--Format` that prints each field at its full width, followed by `|`. */
const formatOf = (...fields: string[]): string => fields.map((field) => `${field}:0|`).join();

export const QUEUE_FORMAT = formatOf("JobArrayID", "State", "RestartCnt", "Reason");
export const NODE_FORMAT = formatOf(
  "NodeList",
  "PartitionName",
  "StateLong",
  "CPUsState",
  "Memory",
  "AllocMem",
  "Gres",
  "GresUsed",
);

/** A state that is not listed, such as COMPLETING, counts as running, so that it is never mistaken for an end. */
const PHASES: Record<string, TaskState["phase"]> = {
  PENDING: "pending",
  CONFIGURING: "pending",
  REQUEUED: "pending",
  REQUEUE_HOLD: "pending",
  COMPLETED: "ended",
  FAILED: "ended",
  OUT_OF_MEMORY: "ended",
  DEADLINE: "ended",
  CANCELLED: "cancelled",
  TIMEOUT: "timeout",
  PREEMPTED: "lost",
  NODE_FAIL: "lost",
  BOOT_FAIL: "lost",
};

export interface QueueRow extends TaskState {
  readonly id: string;
  readonly restarts: number;
}

/** Parses the output of `squeue` in `QUEUE_FORMAT`, into one row for each task. */
export function readQueue(text: string): QueueRow[] {
  return rowsOf(text).flatMap(([ids = "", state = "", restarts, reason = ""]) => {
    const phase = PHASES[state] ?? "running";
    const stateAndReason = reason === "None" ? state : `${state}, ${reason}`;
    const detail = phase === "pending" ? reason : stateAndReason;
    return expandIds(ids).map((id) => ({ id, phase, detail, restarts: Number(restarts) }));
  });
}

/** Slurm may print the pending tasks of an array as ranges, as in `6_[0-3,7-11:2%2]`, where `:2` is a step. */
function expandIds(text: string): string[] {
  const [, arrayId = "", ranges] = /^(\d+)_\[([\d,:-]+)/.exec(text) ?? [];
  if (!ranges) return [text];
  return ranges.split(",").flatMap((range) => {
    const [first = 0, last = first, step = 1] = range.split(/[-:]/).map(Number);
    const length = Math.floor((last - first) / step) + 1;
    return Array.from({ length }, (_, index) => `${arrayId}_${first + index * step}`);
  });
}

/** Parses the output of `sinfo` in `NODE_FORMAT`, in which a node has one row for each of its partitions. */
export function readNodes(text: string): NodeInfo[] {
  const nodes = new Map<string, NodeInfo>();
  for (const row of rowsOf(text)) {
    const [name = "", partition = "", state = "", cpus = "", memory = "", usedMemory = "", gres = "", usedGres = ""] =
      row;
    // The field is "allocated/idle/other/total".
    const [usedCpus = 0, , , totalCpus = 0] = cpus.split("/").map(Number);
    nodes.set(name, {
      id: name,
      name,
      // An asterisk marks a node that does not respond.
      isAlive: !/down|drain|fail|\*/.test(state),
      total: withoutZeros({ CPU: totalCpus, GPU: gpusIn(gres), memory: bytesIn(memory) }),
      used: withoutZeros({ CPU: usedCpus, GPU: gpusIn(usedGres), memory: bytesIn(usedMemory) }),
      partitions: [...(nodes.get(name)?.partitions ?? []), partition],
    });
  }
  return [...nodes.values()];
}

function bytesIn(mebibytes: string): number {
  return (parseInt(mebibytes, 10) || 0) * 2 ** 20;
}

/** Counts the GPUs in a list of generic resources, such as `gpu:a100:4(S:0-1),gpu:2`. */
function gpusIn(gres: string): number {
  // The notes in brackets may hold commas of their own.
  const entries = gres.replace(/\([^)]*\)/g, "").split(",");
  const counts = entries.map((entry) => Number(/^gpu:(?:.*:)?(\d+)$/.exec(entry)?.[1] ?? 0));
  return counts.reduce((sum, count) => sum + count, 0);
}

function rowsOf(text: string): string[][] {
  return text
    .split("\n")
    .filter((line) => line.includes("|"))
    .map((line) => line.split("|").map((cell) => cell.trim()));
}
