import { type Deferred, deferred } from "../../../protocol/deferred";
import { Queue } from "../../../protocol/queue";

/** One stage's place in the schedule. */
export interface Lane {
  /** The most blocks that it works on at once. */
  readonly concurrency: number;
  /** What each of them takes from the budget. */
  readonly cpus: number;
  running: number;
  readonly waiting: Queue<Deferred<void>>;
}

/** Sums of fractions of a CPU are not exact. */
const SLACK = 1e-9;

/** Shares a budget of CPUs between the stages of one pipeline. Later stages go first, since they free memory. */
export class Scheduler {
  readonly #lanes: Lane[] = [];
  #budget: number;

  constructor(cpus: number) {
    this.#budget = cpus;
  }

  /** A smaller budget ends no running block, but starts no other until it is kept. */
  setBudget(cpus: number): void {
    this.#budget = cpus;
    this.#pass();
  }

  /** Lanes are added in the pipeline's order. */
  addLane(concurrency: number, cpus: number): Lane {
    const lane = { concurrency, cpus, running: 0, waiting: new Queue<Deferred<void>>() };
    this.#lanes.unshift(lane);
    return lane;
  }

  /** How many blocks the lane could work on at once, if it had the budget to itself. */
  capacityOf({ concurrency, cpus }: Lane): number {
    return Math.max(1, Math.min(concurrency, Math.floor(this.#budget / cpus + SLACK)));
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
    let used = this.#lanes.reduce((sum, { running, cpus }) => sum + running * cpus, 0);
    let isReserved = false;
    for (const lane of this.#lanes) {
      // One block may always run, so that a pipeline goes on under any budget.
      const fits = (): boolean =>
        lane.cpus === 0 || (!isReserved && (used === 0 || used + lane.cpus <= this.#budget + SLACK));
      for (; lane.waiting.length > 0 && lane.running < lane.concurrency && fits(); used += lane.cpus) {
        lane.running++;
        lane.waiting.shift()?.resolve();
      }
      // Small blocks of earlier stages must not keep taking what a large one of this stage is waiting for.
      isReserved ||= lane.waiting.length > 0 && lane.running < lane.concurrency;
    }
  }
}
