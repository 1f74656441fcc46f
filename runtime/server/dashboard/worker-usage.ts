import { count } from "../../base/words";
import type { Sample, WorkerUsage } from "../../contracts/dashboard/messages";
import type { Supervisor } from "../actors/supervisor";
import type { JobQueue } from "../jobs/job-queue";

const MAX_LISTED = 50;

/** The CPU and memory of the runtime and of each of its processes on this machine, since the last time that it was asked. */
export async function workerUsage(
  supervisor: Supervisor,
  queue: JobQueue,
): Promise<{ busiest: WorkerUsage[]; totals: Sample["values"]; count: number }> {
  const named = new Map<number, Pick<WorkerUsage, "name" | "row">>([[process.pid, { name: "The runtime" }]]);
  const sharers = new Map<number, number>();
  for (const { pid, spec } of supervisor.living()) {
    if (pid === null) continue;
    const amount = sharers.set(pid, (sharers.get(pid) ?? 0) + 1).get(pid) as number;
    named.set(pid, {
      name:
        amount > 1
          ? count(amount, "shared actor")
          : spec.subject.replace(/^The p/, "P").replace(/^(Replica )[^#]*#/, "$1"),
      row: spec.row,
    });
  }
  for (const [id, { pid }] of queue.running) if (pid !== null) named.set(pid, { name: `Job ${id}`, row: `job/${id}` });

  const { default: pidusage } = await import("pidusage");
  const stats = await pidusage([...named.keys()]).catch((): Record<string, undefined> => ({}));
  // A process may have ended meanwhile, and a system may not let them be measured at all.
  const all = [...named].flatMap(([pid, name]): WorkerUsage[] => {
    const stat = stats[pid];
    return stat ? [{ ...name, pid, cpuPercent: Math.round(stat.cpu), memoryBytes: stat.memory }] : [];
  });
  const total = (key: "cpuPercent" | "memoryBytes"): number => all.reduce((sum, worker) => sum + worker[key], 0);
  const busiest = new Set(
    all.toSorted((a, b) => b.cpuPercent - a.cpuPercent || b.memoryBytes - a.memoryBytes).slice(0, MAX_LISTED),
  );
  return {
    // They keep their order, so that a row does not move from under the pointer.
    busiest: all.filter((worker) => busiest.has(worker)),
    totals: { cpuPercent: total("cpuPercent"), memoryMib: total("memoryBytes") / 2 ** 20 },
    count: all.length,
  };
}
