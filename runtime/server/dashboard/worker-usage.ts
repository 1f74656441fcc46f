import { count } from "../../base/words";
import type { Sample, WorkerUsage } from "../../contracts/dashboard/messages";
import { rowId } from "../../views/row-ids";
import type { Supervisor } from "../actors/supervisor";
import type { LocalQueue } from "../jobs/local/local-queue";

const MAX_LISTED = 50;

export interface ProcessUsage {
  readonly busiest: WorkerUsage[];
  /** The sums over all processes, listed or not. */
  readonly totals: Sample["values"];
  readonly count: number;
}

type ProcessLabel = Pick<WorkerUsage, "name" | "row">;

/** Measures the runtime and each of its processes on this machine. CPU use is the average since the last measurement. */
export async function measureProcesses(supervisor: Supervisor, queue: LocalQueue): Promise<ProcessUsage> {
  const labels = labelProcesses(supervisor, queue);
  const { default: pidusage } = await import("pidusage");
  // A process may have ended meanwhile, and a system may not let processes be measured at all.
  const stats = await pidusage([...labels.keys()]).catch((): Record<string, undefined> => ({}));
  const all = [...labels].flatMap(([pid, label]): WorkerUsage[] => {
    const stat = stats[pid];
    return stat ? [{ ...label, pid, cpuPercent: Math.round(stat.cpu), memoryBytes: stat.memory }] : [];
  });

  const total = (key: "cpuPercent" | "memoryBytes"): number => all.reduce((sum, worker) => sum + worker[key], 0);
  const byLoad = all.toSorted((a, b) => b.cpuPercent - a.cpuPercent || b.memoryBytes - a.memoryBytes);
  const busiest = new Set(byLoad.slice(0, MAX_LISTED));
  return {
    // The list is not sorted by load, so that a row does not move from under the user's pointer.
    busiest: all.filter((worker) => busiest.has(worker)),
    totals: { cpuPercent: total("cpuPercent"), memoryMib: total("memoryBytes") / 2 ** 20 },
    count: all.length,
  };
}

/** The label of each local process, by its pid. */
function labelProcesses(supervisor: Supervisor, queue: LocalQueue): Map<number, ProcessLabel> {
  const labels = new Map<number, ProcessLabel>([[process.pid, { name: "The runtime" }]]);
  const actorCounts = new Map<number, number>();
  for (const { pid, spec } of supervisor.living()) {
    if (pid === null) continue;
    const actorCount = (actorCounts.get(pid) ?? 0) + 1;
    actorCounts.set(pid, actorCount);
    const name = actorCount > 1 ? count(actorCount, "shared actor") : (spec.shortTitle ?? spec.title ?? spec.subject);
    labels.set(pid, { name, row: spec.row });
  }
  for (const [id, { pid }] of queue.running) {
    if (pid !== null) labels.set(pid, { name: `Job ${id}`, row: rowId.job(id) });
  }
  return labels;
}
