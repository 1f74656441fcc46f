import { withoutZeros } from "../../../contracts/cluster/resources";
import type { NodeInfo } from "../../../contracts/cluster/status";
import type { TaskState } from "./provider";

// What Slurm's commands are asked to print, and how that is read.

const fields = (...names: string[]): string => names.map((name) => `${name}:0|`).join();

export const QUEUE_FORMAT = fields("JobArrayID", "State", "RestartCnt", "Reason");
export const NODE_FORMAT = fields(
  "NodeList",
  "PartitionName",
  "StateLong",
  "CPUsState",
  "Memory",
  "AllocMem",
  "Gres",
  "GresUsed",
);

/** A state that is not here, such as COMPLETING, is not taken for an end. */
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

export function readQueue(text: string): QueueRow[] {
  return rowsOf(text).flatMap(([ids = "", state = "", restarts, reason = ""]) => {
    const phase = PHASES[state] ?? "running";
    const detail = phase === "pending" ? reason : `${state}${reason === "None" ? "" : `, ${reason}`}`;
    return expandIds(ids).map((id) => ({ id, phase, detail, restarts: Number(restarts) }));
  });
}

/** Pending members of an array may come as one range, as in `6_[0-3,7-11:2%2]`. */
function expandIds(text: string): string[] {
  const [, array, ranges] = /^(\d+)_\[([\d,:-]+)/.exec(text) ?? [];
  if (!ranges) return [text];
  return ranges.split(",").flatMap((range) => {
    const [first = 0, last = first, step = 1] = range.split(/[-:]/).map(Number);
    return Array.from(
      { length: Math.floor((last - first) / step) + 1 },
      (_, index) => `${array ?? ""}_${first + index * step}`,
    );
  });
}

/** A node has one row for each partition that it is in. */
export function readNodes(text: string): NodeInfo[] {
  const nodes = new Map<string, NodeInfo>();
  for (const [name = "", partition = "", state = "", cpus = "", memory, usedMemory, gres = "", usedGres = ""] of rowsOf(
    text,
  )) {
    const [usedCpus = 0, , , totalCpus = 0] = cpus.split("/").map(Number);
    const bytes = (mebibytes: string | undefined): number => (parseInt(mebibytes ?? "", 10) || 0) * 2 ** 20;
    nodes.set(name, {
      id: name,
      name,
      isAlive: !/down|drain|fail|\*/.test(state),
      total: withoutZeros({ CPU: totalCpus, GPU: gpusIn(gres), memory: bytes(memory) }),
      used: withoutZeros({ CPU: usedCpus, GPU: gpusIn(usedGres), memory: bytes(usedMemory) }),
      partitions: [...(nodes.get(name)?.partitions ?? []), partition],
    });
  }
  return [...nodes.values()];
}

/** As in `gpu:a100:4(S:0-1),gpu:2`. */
function gpusIn(gres: string): number {
  const entries = gres.replace(/\([^)]*\)/g, "").split(",");
  return entries.reduce((sum, entry) => sum + Number(/^gpu:(?:.*:)?(\d+)$/.exec(entry)?.[1] ?? 0), 0);
}

function rowsOf(text: string): string[][] {
  return text
    .split("\n")
    .filter((line) => line.includes("|"))
    .map((line) => line.split("|").map((cell) => cell.trim()));
}
