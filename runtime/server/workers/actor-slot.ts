import { deferred, ignore, settlesWithin } from "../../base/deferred";
import { troupeError } from "../../contracts/errors/errors";
import type { HostReport, HostSpec, StartInfo, StopReason } from "../../contracts/worker";
import { explainExit, type WorkerExit, type WorkerProcess } from "./worker-process";

/** How long a worker gets for a step that runs none of the user's code. */
const PROMPT_MS = 3000;
/** A shared worker may be busy with a neighbour's work, and ending it costs all of them. */
const STUCK_MS = 30_000;

/** A worker and the actors that sit in it: one, or many if they are shared. It ends when the last of them has left. */
export class WorkerGroup {
  readonly slots = new Map<string, ActorSlot>();
  /** False once the worker has ended or is about to. */
  isOpen = true;

  constructor(readonly worker: WorkerProcess) {
    worker.onReport = (address, report) => this.slots.get(address)?.onReport?.(report);
    void worker.exited.then((exit) => {
      this.isOpen = false;
      for (const slot of this.slots.values()) slot.lose(exit);
    });
  }
}

/** One actor's place in a worker. Whoever takes a seat must `stop` or `evict` it. */
export class ActorSlot {
  onReport: ((report: HostReport) => void) | undefined;
  readonly #lost = deferred<WorkerExit | undefined>();
  #evicting: Promise<void> | undefined;

  constructor(
    private readonly room: WorkerGroup,
    private readonly address: string,
  ) {
    room.slots.set(address, this);
  }

  get worker(): WorkerProcess {
    return this.room.worker;
  }

  /** Resolves when the worker has ended, with how it did, or when the actor has been evicted. */
  get lost(): Promise<WorkerExit | undefined> {
    return this.#lost.promise;
  }

  lose(exit: WorkerExit): void {
    this.#lost.resolve(exit);
  }

  create(spec: HostSpec, start: StartInfo): Promise<string[]> {
    // A shared worker outlives an eviction, and the constructor in it may never return.
    const evicted = this.lost.then((exit) => {
      throw troupeError("WORKER_DIED", exit ? explainExit(exit) : "it was ended as it started.");
    });
    return Promise.race([this.worker.ask("create", spec, start), evicted]);
  }

  /** Lets the actor finish its calls and clean up, and evicts it if that takes too long. */
  async stop(reason: StopReason, limitMs: number): Promise<void> {
    const stopped = this.worker.ask("stop", this.address, reason);
    if (!(await (reason === "stopping" ? settlesWithin(stopped, limitMs) : this.worker.within(stopped, limitMs)))) {
      return this.evict();
    }
    if (!this.#leave() || this.room.isOpen) return;
    this.worker.ask("leave").catch(ignore);
    await settlesWithin(this.worker.exited, PROMPT_MS);
    await this.worker.kill();
  }

  /** Ends the actor at once. If a shared one keeps its worker too busy to hear that, the worker has to go. */
  evict(): Promise<void> {
    return (this.#evicting ??= this.#evict().then(() => this.#lost.resolve(undefined)));
  }

  async #evict(): Promise<void> {
    if (!this.#leave()) return;
    if (this.room.isOpen && (await this.worker.within(this.worker.ask("remove", this.address), STUCK_MS))) return;
    const isStuck = this.room.isOpen;
    this.room.isOpen = false;
    await this.worker.kill(
      isStuck
        ? `was ended, because a shared actor in it was killed and it had not yielded for ${STUCK_MS / 1000} s`
        : undefined,
    );
  }

  #leave(): boolean {
    if (this.room.slots.get(this.address) !== this) return false;
    this.room.slots.delete(this.address);
    if (this.room.slots.size === 0) this.room.isOpen = false;
    return true;
  }
}
