import { deferred, ignore, settlesWithin } from "../../base/deferred";
import type { SocketKeeper } from "../../contracts/actors/socket-traffic";
import { explainedError } from "../../contracts/errors/explanation";
import type { HostReport, HostSpec, StartInfo, StopReason } from "../../contracts/worker";
import type { WorkerExit, WorkerProcess } from "./worker-process";

/** How long a worker gets to exit by itself once its last actor has stopped. None of the user's code runs then. */
const EXIT_LIMIT_MS = 3000;
/**
 * How long a shared worker gets to remove an actor before the whole worker is killed. The limit is long because the
 * worker may be busy with another actor's call, and killing it ends all of its actors.
 */
const REMOVE_LIMIT_MS = 30_000;

/** How an orderly stop ended: as it should, by its deadline, or by the end of the process. */
export type SlotStopOutcome = "finished" | "cutShort" | "lost";

/** Is asked when the time for a stop has run out, and says how many more milliseconds the stop gets. */
export type Overtime = (worker: WorkerProcess) => Promise<number>;

/**
 * A worker and the actors that it hosts: one actor, or many if they are shared. The worker is ended when its last actor
 * leaves, and a group that has closed never takes another actor.
 */
export class WorkerGroup {
  /** By the actor's address. */
  readonly slots = new Map<string, ActorSlot>();
  /** False once the worker has ended or is about to. */
  isOpen = true;

  constructor(readonly worker: WorkerProcess) {
    worker.onReport = (address, report) => this.slots.get(address)?.onReport?.(report);
    worker.socketKeeperOf = (address) => this.slots.get(address)?.socketKeeper?.();
    worker.responsiveness.onChange = () => {
      for (const slot of this.slots.values()) slot.onResponsivenessChange?.();
    };
    void worker.exited.then((exit) => {
      this.isOpen = false;
      for (const slot of this.slots.values()) slot.lose(exit);
    });
  }
}

/** One run of one actor in a worker. Whoever makes a slot must `stop` or `evict` it, or the worker never ends. */
export class ActorSlot {
  onReport: ((report: HostReport) => void) | undefined;
  onResponsivenessChange: (() => void) | undefined;
  socketKeeper: (() => SocketKeeper | undefined) | undefined;
  readonly #lost = deferred<WorkerExit | undefined>();
  #stopRequest: Promise<void> | undefined;
  #eviction: Promise<void> | undefined;

  constructor(
    private readonly group: WorkerGroup,
    private readonly address: string,
  ) {
    group.slots.set(address, this);
  }

  get worker(): WorkerProcess {
    return this.group.worker;
  }

  /** Resolves with the worker's exit when the worker ends, or with nothing when the actor has been evicted. */
  get lost(): Promise<WorkerExit | undefined> {
    return this.#lost.promise;
  }

  /** The group calls this when the worker has ended. */
  lose(exit: WorkerExit): void {
    this.#lost.resolve(exit);
  }

  /** Constructs the actor in the worker, and gives the names of its methods. */
  create(spec: HostSpec, start: StartInfo): Promise<string[]> {
    // A shared worker outlives an eviction, so a request whose constructor never returns would never be answered.
    const evicted = this.lost.then((exit) => {
      throw explainedError("WORKER_DIED", exit?.reason ?? { message: "it was ended as it started." });
    });
    return Promise.race([this.worker.ask("create", spec, start), evicted]);
  }

  /**
   * Lets the actor finish its calls and clean up, and evicts it if that takes too long. A second stop runs no second
   * clean-up, but waits for the first, with a limit of its own.
   */
  async stop(reason: StopReason, limitMs: number, overtime?: Overtime): Promise<SlotStopOutcome> {
    const { worker } = this;
    if (this.group.slots.size === 1) worker.expectExit();
    this.#stopRequest ??= worker.ask("stop", this.address, reason);
    // A shared worker outlives an eviction, so a stop that the eviction has interrupted would never be answered.
    const stopped = Promise.race([this.#stopRequest, this.lost]);
    // A worker that is paused in a debugger gets extra time, unless the runtime itself is stopping.
    const stopsWithin = (ms: number): Promise<boolean> =>
      reason === "stopping" ? settlesWithin(stopped, ms, worker.clock) : worker.within(stopped, ms);
    let isInTime = await stopsWithin(limitMs);
    const overtimeMs = !isInTime && overtime ? await overtime(worker) : 0;
    if (overtimeMs > 0) isInTime = await stopsWithin(overtimeMs);
    if (!isInTime) {
      await this.evict();
      return "cutShort";
    }

    const outcome = worker.hasExited && !this.#eviction ? "lost" : "finished";
    const hasLeft = this.#leaveGroup();
    if (!hasLeft || this.group.isOpen) return outcome;
    worker.ask("leave").catch(ignore);
    await settlesWithin(worker.exited, EXIT_LIMIT_MS, worker.clock);
    await worker.kill();
    return outcome;
  }

  /** Ends the actor at once, without its clean-up. Evicting twice is harmless. */
  evict(): Promise<void> {
    this.#eviction ??= this.#removeOrKill().then(() => this.#lost.resolve(undefined));
    return this.#eviction;
  }

  /** A worker that hosts other actors is asked to remove this one. It is killed only if it is too busy to answer. */
  async #removeOrKill(): Promise<void> {
    const { group, worker } = this;
    if (!this.#leaveGroup()) return;
    if (group.isOpen) {
      const limitMs = Math.max(0, REMOVE_LIMIT_MS - worker.responsiveness.silentMs);
      const hasAnswered = await worker.within(worker.ask("remove", this.address), limitMs);
      if (hasAnswered) return;
    }
    // The other actors may have left during that wait. If any remain, they need to learn why their worker ended.
    const description = group.isOpen
      ? `was ended, because a shared actor in it was killed and it had not yielded for ${REMOVE_LIMIT_MS / 1000} s`
      : undefined;
    group.isOpen = false;
    await worker.kill(description);
  }

  /** Returns false if this slot has left already, or a later run of the actor has taken its address. */
  #leaveGroup(): boolean {
    const { slots } = this.group;
    if (slots.get(this.address) !== this) return false;
    slots.delete(this.address);
    if (slots.size === 0) this.group.isOpen = false;
    return true;
  }
}
