import { randomUUID } from "node:crypto";
import { ignore } from "../../base/deferred";
import { runtimeStopped } from "../../contracts/errors/errors";
import type { ActorLocation } from "../../contracts/routing";
import { IF_CONNECTED } from "../control/control";
import type { ProcessControl } from "../instance-control";
import { isNested, type PoolSettings } from "./pool-settings";
import type { PoolWorker } from "./pool-worker";

/** The pool for which workers are leased. */
export interface LeaseHolder {
  connectTo(location: ActorLocation): PoolWorker;
  /** A worker has come or gone, or a request for one has ended. */
  onChange(): void;
  /** No worker is coming, so the calls that wait must fail. */
  onFailure(error: unknown): void;
}

/** How long a pool does with the workers that it has, after the runtime has refused it another. */
const ASK_AGAIN_MS = 1000;
const IDLE_CHECKS_PER_TIMEOUT = 4;

/**
 * The workers that one pool has leased from the runtime. Together with the workers that have been requested, they are
 * never more than `maxWorkers`. A worker is given back when it has been idle for `idleTimeoutS`, when its connection
 * closes, or when the pool does.
 */
export class LeasedWorkers {
  /**
   * In the order of their arrival. The array is replaced when a worker leaves, so a loop over it may release workers.
   */
  all: PoolWorker[] = [];

  /** The ids of the workers that have been requested and have not yet arrived. */
  readonly #requested = new Set<string>();
  #askAgainAtMs = 0;
  #idleTimer: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(
    private readonly settings: PoolSettings,
    private readonly control: ProcessControl,
    private readonly holder: LeaseHolder,
  ) {}

  /** Requests one worker for each call that waits, as far as the limit allows. */
  growFor(waitingCalls: number): void {
    while (this.#requested.size < waitingCalls && this.mayGrow()) void this.#lease();
  }

  /** With `isOrderly`, the worker gets to run the user's clean-up before it ends. */
  async release(worker: PoolWorker, isOrderly = false): Promise<void> {
    if (!worker.location || !this.#remove(worker)) return;
    const givenBack = this.#giveBack(worker.location.id, isOrderly);
    this.holder.onChange();
    await givenBack;
  }

  /** Gives back the workers that have no call, without waiting for `idleTimeoutS`. */
  releaseUnused(): void {
    for (const worker of this.all) if (worker.inFlight === 0) void this.release(worker, true);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    clearInterval(this.#idleTimer);
    // Requests are withdrawn and not awaited, since a worker may wait hours for a place on a cluster.
    const withdrawn = [...this.#requested].map((id) => this.#giveBack(id, false));
    const released = this.all.map((worker) => this.release(worker, true));
    await Promise.all([...withdrawn, ...released]);
  }

  mayGrow(): boolean {
    const isAtLimit = this.all.length + this.#requested.size >= this.settings.maxWorkers;
    return !this.#isClosed && !isAtLimit && performance.now() >= this.#askAgainAtMs;
  }

  async #lease(): Promise<void> {
    const { cwd, env, fileEnv, maxMemoryMb, place } = this.settings;
    const id = randomUUID();
    const onlyIfFree = isNested(this.settings);
    this.#requested.add(id);
    try {
      const lease = { id, cwd, env, fileEnv, maxMemoryMb, onlyIfFree, place };
      const location = await this.control.request("pool.lease", lease);
      if (location) this.#add(location);
      else this.#askAgainAtMs = performance.now() + ASK_AGAIN_MS;
    } catch (error) {
      // The waiting calls can still run on the other workers or, in a nested pool, in this process.
      if (this.all.length > 0 || onlyIfFree) this.#askAgainAtMs = performance.now() + ASK_AGAIN_MS;
      else this.holder.onFailure(error);
    }
    this.#requested.delete(id);
    this.holder.onChange();
  }

  #add(location: ActorLocation): void {
    const worker = this.holder.connectTo(location);
    this.all.push(worker);
    if (this.#isClosed) {
      void this.release(worker);
      return;
    }
    void worker.peer.whenClosed.then(() => this.#disconnected(worker, location));
    const idleCheckMs = (this.settings.idleTimeoutS * 1000) / IDLE_CHECKS_PER_TIMEOUT;
    this.#idleTimer ??= setInterval(() => this.#releaseIdle(), idleCheckMs).unref();
  }

  /** Says whether the worker was still leased. */
  #remove(worker: PoolWorker): boolean {
    if (!this.all.includes(worker)) return false;
    this.all = this.all.filter((other) => other !== worker);
    return true;
  }

  #disconnected(worker: PoolWorker, location: ActorLocation): void {
    if (this.#remove(worker)) this.#giveBackIfAlive(location).catch(ignore);
    this.#askAgainAtMs = 0;
    // Leasing a replacement would start again a runtime that the user has just stopped.
    if (this.control.socket?.isStopping) this.holder.onFailure(runtimeStopped());
    else this.holder.onChange();
  }

  #releaseIdle(): void {
    const cutoffMs = performance.now() - this.settings.idleTimeoutS * 1000;
    for (const worker of this.all) {
      if (worker.inFlight === 0 && worker.progressMs < cutoffMs) void this.release(worker);
    }
    if (this.all.length > 0) return;
    clearInterval(this.#idleTimer);
    this.#idleTimer = undefined;
  }

  /**
   * A worker can outlive the connection to it. The runtime is asked first whether the worker has ended, because giving
   * back a worker that is crashing would hide the reason for the crash.
   */
  async #giveBackIfAlive({ id, incarnation }: ActorLocation): Promise<void> {
    const options = { ...IF_CONNECTED, background: true };
    const { hasEnded } = await this.control.request("actors.fate", { id, incarnation }, options);
    if (!hasEnded) await this.#giveBack(id, false);
  }

  async #giveBack(id: string, isOrderly: boolean): Promise<void> {
    await this.control.request("pool.release", { id, isOrderly }, IF_CONNECTED).catch(ignore);
  }
}
