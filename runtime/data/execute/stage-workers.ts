import { afterRunning, systemClock } from "../../base/clock";
import { unlessAborted } from "../../base/unless-aborted";
import { LOCAL } from "../../contracts/cluster/status";
import { withSharedValues } from "../../contracts/values/replace-shared";
import type { DedicatedWorkers, TaskRunner, WorkerLimits } from "../driver";
import type { PlacedStep } from "./prepare-step";
import { withRemoteReading } from "./remote-reading";
import { type Hardware, planWorkers, type StagePlan } from "./stage-planner";
import { callStep } from "./step-call";
import { StepFunctions } from "./step-functions";
import { type PerformCall, type PerformTask, runTask, type Step } from "./task";

/**
 * The processes in which one run's stages work, the driver itself included. It owns the workers that are dedicated to
 * a stage and the instances of the user's classes, so whoever makes it must `close` it.
 */
export class StageWorkers {
  readonly #dedicated: DedicatedWorkers[] = [];
  /** The dedicated workers that hold instances of a class. */
  readonly #actors: DedicatedWorkers[] = [];
  readonly #functionsHere: StepFunctions<Step>;
  /** The arguments of the steps that run in the driver, with their shared values, by the step's id. */
  readonly #arguments = new Map<string, Promise<unknown[]>>();

  constructor(
    private readonly tasks: TaskRunner,
    private readonly hardware: Hardware,
    steps: ReadonlyMap<string, PlacedStep>,
  ) {
    this.#functionsHere = new StepFunctions(({ id }) => {
      const { work, options } = (steps.get(id) as PlacedStep).transform;
      const { args } = options;
      return Promise.resolve({ work, args: args && (() => this.#argumentsHere(id, args)) });
    });
  }

  /** Runs a task in the driver. */
  readonly performHere: PerformTask = (task, signal, onWait) => runTask(task, this.#functionsHere, signal, onWait);

  /** Gives the function that runs the stage's tasks. No worker starts before the first task. */
  open(stage: StagePlan): PerformTask {
    if (stage.place === "caller") return this.performHere;
    const { isShared, limits } = planWorkers(stage, this.hardware);
    if (isShared) return this.tasks.sharedWorkers(limits.maxWorkers);

    const workers = this.#dedicate(stage, limits);
    return this.hardware.cluster === LOCAL ? workers.perform : withRemoteReading(workers.perform, this.performHere);
  }

  /** Gives the function that makes a paced stage's calls. */
  openPaced(stage: StagePlan): PerformCall {
    if (stage.place === "caller") return this.#callHere;
    return this.#dedicate(stage, planWorkers(stage, this.hardware).limits).performCall;
  }

  /** Runs the classes' `onStop` once all rows are through. A throw fails the run, since it may be a flush that failed. */
  async stopInstances(signal: AbortSignal): Promise<void> {
    await Promise.all([this.#functionsHere.stop(), ...this.#actors.map((workers) => workers.stopInstances(signal))]);
  }

  /** Ends the classes' instances, after any clean-up that is still due. Shared workers stay for what comes next. */
  async close(): Promise<void> {
    const stoppedHere = this.#functionsHere.stop().catch((error: unknown) => console.error(error));
    await Promise.all([stoppedHere, ...this.#dedicated.map((workers) => workers.close())]);
  }

  #dedicate({ place }: StagePlan, limits: WorkerLimits): DedicatedWorkers {
    const workers = this.tasks.dedicatedWorkers(limits);
    this.#dedicated.push(workers);
    if (place === "actors") this.#actors.push(workers);
    return workers;
  }

  /** Nothing can end a closure, so a call that is given up goes on unheeded. */
  readonly #callHere: PerformCall = async ({ step, input }, { turns, signal }) => {
    const call = await unlessAborted(this.#functionsHere.of(step), signal);
    const holdMs = await unlessAborted(new Promise<number>((start) => turns.untilTurn(start)), signal);
    const hold = holdMs > 0 ? afterRunning(systemClock, holdMs, () => turns.release()) : undefined;
    return unlessAborted(callStep(step, call, input), signal).finally(() => hold?.cancel());
  };

  #argumentsHere(stepId: string, given: readonly unknown[]): Promise<unknown[]> {
    const args = this.#arguments.get(stepId) ?? withSharedValues(given);
    this.#arguments.set(stepId, args);
    return args;
  }
}
