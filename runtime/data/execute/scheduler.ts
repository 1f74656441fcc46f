import { deferred, type Deferred, ignore } from "../../base/deferred";
import { Queue } from "../../base/queue";
import { amountOf, isEmpty, mapAmounts, type Resources, SLACK, sumOf } from "../../contracts/cluster/resources";
import type { Operator, Topology } from "../autoscaling/autoscaling";

/** One stage's place in the schedule. */
export interface Lane {
  /** The most blocks that the stage works on at once. */
  readonly concurrency: number;
  /** What each running block takes from the budget. */
  readonly needs: Resources;
  /** How many of the lane's tasks share one worker, and count as one block. */
  readonly tasksPerWorker: number;
  /** The tasks that are running. */
  running: number;
  readonly waiting: Queue<Deferred<void>>;
}

/**
 * A worker holds these resources between its blocks, so stages cannot take turns with them. It holds no CPU, only its
 * running block does: otherwise the idle workers of one stage would keep the next stage from starting.
 */
const HELD_BY_WORKERS = ["GPU", "memory"];

/**
 * Shares a budget between the stages of one pipeline. Every change is followed by a pass that starts all the blocks
 * that can run, so between passes no waiting block could. Later stages go first, since they free memory.
 */
export class Scheduler implements Topology {
  /** Called after each pass. */
  onPass: () => void = ignore;
  /** The last stage's lane comes first. */
  readonly #lanes: Lane[] = [];
  #budget: Resources = {};

  get usage(): Resources {
    return sumOf(this.#lanes.map((lane) => mapAmounts(lane.needs, (amount) => amount * busyWorkers(lane))));
  }

  /** The CPUs that the pipeline could use under an unlimited budget. */
  get mostCpus(): number {
    return this.#lanes.reduce((sum, { needs, concurrency }) => sum + (needs.CPU ? needs.CPU * concurrency : 0), 0);
  }

  /** A smaller budget ends no running block. It only keeps further blocks from starting until they fit. */
  setBudget(budget: Resources): void {
    this.#budget = budget;
    this.#pass();
  }

  /** Lanes are added in the pipeline's order. */
  addLane(concurrency: number, needs: Resources, tasksPerWorker = 1): Lane {
    const lane = { concurrency, needs, tasksPerWorker, running: 0, waiting: new Queue<Deferred<void>>() };
    this.#lanes.unshift(lane);
    return lane;
  }

  /** How many blocks the lane could work on at once, if it had the CPUs to itself and left each other lane one worker. */
  capacityOf(lane: Lane): number {
    const others = sumOf(this.#lanes.filter((other) => other !== lane).map(({ needs }) => needs));
    const counts = Object.entries(lane.needs).map(([name, amount]) => {
      const heldByOthers = HELD_BY_WORKERS.includes(name) ? amountOf(others, name) : 0;
      return Math.floor((amountOf(this.#budget, name) - heldByOthers) / amount + SLACK);
    });
    return Math.max(1, Math.min(lane.concurrency, ...counts));
  }

  /** The stages that take resources. None of them can run a further block, or the last pass would have started it. */
  operators(): Operator[] {
    return this.#lanes
      .filter(({ needs }) => !isEmpty(needs))
      .map((lane) => ({
        running: busyWorkers(lane),
        hasQueuedInput: wantsToStart(lane, lane.concurrency),
        canRun: false,
        taskNeeds: lane.needs,
      }));
  }

  /** Runs the task when the lane and the budget have room. A lane's tasks start in order. */
  async run<T>(lane: Lane, task: () => Promise<T>): Promise<T> {
    const turn = deferred();
    lane.waiting.push(turn);
    this.#pass();
    await turn.promise;
    try {
      return await task();
    } finally {
      lane.running--;
      this.#pass();
    }
  }

  #pass(): void {
    const budgetCpus = amountOf(this.#budget, "CPU");
    let usedCpus = amountOf(this.usage, "CPU");
    let isLaterStageWaiting = false;
    const hasCpus = (cpus: number): boolean => {
      if (cpus === 0) return true;
      // Small blocks of earlier stages must not keep taking the CPUs that a large block of a later stage waits for.
      if (isLaterStageWaiting) return false;
      // One block may always run, so that a pipeline goes on under any budget.
      return usedCpus === 0 || usedCpus + cpus <= budgetCpus + SLACK;
    };

    for (const lane of this.#lanes) {
      const cpus = amountOf(lane.needs, "CPU");
      // A task that joins others in their worker takes nothing more.
      const nextCpus = (): number => (lane.running % lane.tasksPerWorker === 0 ? cpus : 0);
      const capacity = this.capacityOf(lane);
      while (wantsToStart(lane, capacity) && hasCpus(nextCpus())) {
        usedCpus += nextCpus();
        lane.running++;
        lane.waiting.shift()?.resolve();
      }
      if (wantsToStart(lane, capacity)) isLaterStageWaiting = true;
    }
    this.onPass();
  }
}

/** Whether the lane has a task waiting, for which there is room in `workers` workers. */
function wantsToStart({ waiting, running, tasksPerWorker }: Lane, workers: number): boolean {
  return waiting.length > 0 && running < workers * tasksPerWorker;
}

function busyWorkers({ running, tasksPerWorker }: Lane): number {
  return Math.ceil(running / tasksPerWorker);
}
