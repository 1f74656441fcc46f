import { count } from "../../base/words";
import { SAMPLE_MS, type WorkerUsage } from "../../contracts/dashboard/activity";
import { rowId } from "../../views/row-ids";
import type { Supervisor } from "../actors/supervisor";
import type { LocalQueue } from "../jobs/local/local-queue";
import type { Figures } from "./tier";

const MAX_LISTED = 50;

/** On Windows, measuring processes starts a program and takes about a second. So it is done rarely, and not awaited. */
const IS_MEASURING_SLOW = process.platform === "win32";
const MEASURE_GAP_MS = IS_MEASURING_SLOW ? 4 * SAMPLE_MS : SAMPLE_MS / 2;
/** How long a measurement stands for the present. */
const FRESH_MS = MEASURE_GAP_MS + 3 * SAMPLE_MS;

/** The CPU and memory of this machine's processes. That costs a read for each, so it is measured only while a dashboard asks. */
export class UsageMeter {
  #usage: ProcessUsage = { busiest: [], totals: {}, count: 0 };
  #isMeasuring = false;
  #measuredAtMs = -Infinity;

  constructor(
    private readonly supervisor: Supervisor,
    private readonly queue: LocalQueue,
  ) {}

  /** Absent while no dashboard asks. */
  get totals(): Figures | undefined {
    return performance.now() - this.#measuredAtMs < FRESH_MS ? this.#usage.totals : undefined;
  }

  async latest(): Promise<ProcessUsage> {
    if (!this.#isMeasuring && performance.now() - this.#measuredAtMs > MEASURE_GAP_MS) {
      const measuring = this.#measure();
      if (!IS_MEASURING_SLOW) await measuring;
    }
    return this.#usage;
  }

  async #measure(): Promise<void> {
    this.#isMeasuring = true;
    try {
      this.#usage = await measureProcesses(this.supervisor, this.queue);
    } finally {
      this.#isMeasuring = false;
      this.#measuredAtMs = performance.now();
    }
  }
}

interface ProcessUsage {
  readonly busiest: WorkerUsage[];
  /** The sums over all processes, listed or not. */
  readonly totals: Figures;
  readonly count: number;
}

type ProcessLabel = Pick<WorkerUsage, "name" | "row">;

/** Measures the runtime and each of its processes on this machine. CPU use is the average since the last measurement. */
async function measureProcesses(supervisor: Supervisor, queue: LocalQueue): Promise<ProcessUsage> {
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
    totals: { cpuPercent: total("cpuPercent"), memoryMib: Math.round(total("memoryBytes") / 2 ** 20) },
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
