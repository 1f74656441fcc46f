import { deferred, type Deferred, ignore } from "../../base/deferred";
import { Queue } from "../../base/queue";
import { amountOf, isEmpty, mapAmounts, type Resources, SLACK, sumOf } from "../../contracts/cluster/resources";
import type { Operator, Topology } from "../autoscaling/autoscaling";

/** One stage's place in the schedule. */
export interface Lane {
  /** The most blocks that it works on at once. */
  readonly concurrency: number;
  /** What each of them takes from the budget. */
  readonly needs: Resources;
  running: number;
  readonly waiting: Queue<Deferred<void>>;
}

/** A worker keeps these between its blocks, so stages cannot take turns with them as they do with CPUs. */
const KEPT = ["GPU", "memory"];

/** Shares a budget between the stages of one pipeline. Later stages go first, since they free memory. */
export class Scheduler implements Topology {
  onPass: () => void = ignore;
  readonly #lanes: Lane[] = [];
  #budget: Resources = {};

  get usage(): Resources {
    return sumOf(this.#lanes.map(({ needs, running }) => mapAmounts(needs, (amount) => amount * running)));
  }

  /** The CPUs that it could use if there were no end to them. */
  get mostCpus(): number {
    return this.#lanes.reduce((sum, { needs, concurrency }) => sum + (needs.CPU ? needs.CPU * concurrency : 0), 0);
  }

  /** A smaller budget ends no running block, but starts no other until it is kept. */
  setBudget(budget: Resources): void {
    this.#budget = budget;
    this.#pass();
  }

  /** Lanes are added in the pipeline's order. */
  addLane(concurrency: number, needs: Resources): Lane {
    const lane = { concurrency, needs, running: 0, waiting: new Queue<Deferred<void>>() };
    this.#lanes.unshift(lane);
    return lane;
  }

  /** How many blocks the lane could work on at once, if it had the CPUs to itself and left each other lane one worker. */
  capacityOf(lane: Lane): number {
    const others = sumOf(this.#lanes.filter((other) => other !== lane).map(({ needs }) => needs));
    const counts = Object.entries(lane.needs).map(([name, amount]) => {
      const room = amountOf(this.#budget, name) - (KEPT.includes(name) ? amountOf(others, name) : 0);
      return Math.floor(room / amount + SLACK);
    });
    return Math.max(1, Math.min(lane.concurrency, ...counts));
  }

  /** Each pass starts all that can run, so between passes nothing can. */
  operators(): Operator[] {
    return this.#lanes
      .filter(({ needs }) => !isEmpty(needs))
      .map((lane) => ({
        running: lane.running,
        hasQueuedInput: isHeldBack(lane),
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
    let used = amountOf(this.usage, "CPU");
    let isReserved = false;
    for (const lane of this.#lanes) {
      const cpus = amountOf(lane.needs, "CPU");
      const capacity = this.capacityOf(lane);
      // One block may always run, so that a pipeline goes on under any budget.
      const fits = (): boolean =>
        cpus === 0 || (!isReserved && (used === 0 || used + cpus <= amountOf(this.#budget, "CPU") + SLACK));
      for (; lane.waiting.length > 0 && lane.running < capacity && fits(); used += cpus) {
        lane.running++;
        lane.waiting.shift()?.resolve();
      }
      // Small blocks of earlier stages must not keep taking what a large one of this stage is waiting for.
      isReserved ||= lane.waiting.length > 0 && lane.running < capacity;
    }
    this.onPass();
  }
}

function isHeldBack({ waiting, running, concurrency }: Lane): boolean {
  return waiting.length > 0 && running < concurrency;
}
