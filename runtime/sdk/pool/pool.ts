import { ChangeNotifier } from "../../base/change-notifier";
import { KeepAlive } from "../../base/keep-alive";
import { Queue } from "../../base/queue";
import { hasCode, troupeError } from "../../contracts/errors/errors";
import { explain, explainedError, reasonOf } from "../../contracts/errors/explanation";
import { fromWireError } from "../../contracts/errors/wire-error";
import type { ActorLocation } from "../../contracts/routing";
import { POOL_ADDRESS } from "../../contracts/system-methods";
import type { CodeRef } from "../../contracts/target";
import type { Call, CallOutcome, Route } from "../../rpc/call";
import type { Connections } from "../../rpc/connections";
import { assignment } from "../../rpc/process-role";
import { currentRun, type Run } from "../../rpc/run";
import { SharedUse } from "../../rpc/shared-use";
import type { ProcessControl } from "../instance-control";
import { LeasedWorkers } from "./leased-workers";
import { LoadFailures } from "./load-failures";
import { isNested, type PoolSettings } from "./pool-settings";
import { type PoolFunction, PoolWorker } from "./pool-worker";
import { Prefetch } from "./prefetch";

/**
 * One caller's workers for parallel functions. A call waits here until a worker has room for it, and each call that
 * waits has the pool lease another worker, up to `maxWorkers`. Calls keep no order.
 *
 * A pool belongs to its caller and not to the runtime. So its workers have the caller's environment, and its queue
 * needs no relay between the caller and the workers.
 *
 * A nested pool, which is one inside a pool worker, gets only the CPUs that no other pool is using. It also runs calls
 * in its own process. Nested calls therefore always make progress, and do not multiply processes.
 */
export class Pool implements Route {
  readonly address = POOL_ADDRESS;
  readonly #functions = new Map<string, PoolFunction>();
  readonly #waiting = new Queue<Call>();
  readonly #workers: LeasedWorkers;
  /** In a nested pool: this process, as a worker. */
  #ownProcess: PoolWorker | undefined;
  /** In a nested pool: how many unsettled calls each run of this process has made. */
  readonly #callsByRun = new Map<Run | undefined, number>();
  /** The shared actors and members that have called. When the last has ended, workers are given back as they fall idle. */
  readonly #users = new SharedUse(() => {
    this.#isDeserted = true;
    this.#dispatch();
  });
  #isDeserted = false;
  /** Whether a call in `#waiting` may have been cancelled. */
  #hasCancelled = false;
  /** Made by the first `untilUnblocked`, so that other pools notify nobody. */
  #changes: ChangeNotifier | undefined;

  constructor(
    private readonly settings: PoolSettings,
    private readonly control: ProcessControl,
    private readonly connections: Connections,
  ) {
    this.#workers = new LeasedWorkers(settings, control, {
      connectTo: (location) => this.#connectTo(location.socket, location),
      onChange: () => this.#dispatch(),
      onFailure: (error) => {
        for (const call of this.#waiting.drain()) call.fail(error);
        this.#changes?.notify();
      },
    });
  }

  get closing(): AbortSignal {
    return this.connections.closing;
  }

  /** Says which code the calls with this key run. It must come before the first such call. */
  define(key: string, code: CodeRef | undefined, loadFailures = new LoadFailures()): void {
    if (!this.#functions.has(key)) this.#functions.set(key, { code, prefetch: new Prefetch(), loadFailures });
  }

  /** The outgoing hook for a pool's calls. It notes which instance makes the call and, in a nested pool, which run. */
  admit(call: Call): void {
    this.#isDeserted = false;
    if (call.lifetime) this.#users.add(call.lifetime);
    if (!isNested(this.settings)) return;
    const run = currentRun();
    this.#countCalls(run, 1);
    call.whenSettled(() => this.#countCalls(run, -1));
  }

  submit(call: Call): void {
    if (call.isSettled) return;
    if (this.#waiting.length === 0 && this.#trySend(call)) return;
    this.#waiting.push(call);
    this.#dispatch();
  }

  /** Finding the call in a long queue would be slow, so it stays there until it would count towards another worker. */
  withdraw(): void {
    this.#hasCancelled = true;
  }

  /**
   * Resolves once no worker has a paced call. Call it when all calls have settled. A worker that still has one is blocked
   * by a call that was cancelled, could not clean up, and is about to be ended.
   */
  async untilUnblocked(): Promise<void> {
    const isUnblocked = (): boolean => !this.#workers.all.some(({ hasPacedCalls }) => hasPacedCalls);
    if (isUnblocked()) return;
    const keepAlive = new KeepAlive();
    keepAlive.set(true);
    this.#changes ??= new ChangeNotifier();
    await this.#changes.until(isUnblocked);
    keepAlive.set(false);
  }

  /** One route to each of the pool's present workers, for a call that all of them are to get. */
  routesToEach(): Route[] {
    const done = (call: Call, outcome: CallOutcome): void => {
      if (outcome !== "answered") call.fail(troupeError("WORKER_DIED", "A worker ended as it was cleaning up."));
    };
    const living = this.#workers.all.filter(({ isEnding }) => !isEnding);
    return living.map(({ peer }) => ({
      address: POOL_ADDRESS,
      submit: (call) => call.sendTo({ peer, done }),
    }));
  }

  /** Gives every worker back, once it has cleaned up. No call may be waiting, or be made later. */
  async close(): Promise<void> {
    this.#users.stopTracking();
    await this.untilUnblocked();
    await this.#workers.close();
  }

  #dispatch(): void {
    while (this.#waiting.length > 0) {
      const call = this.#waiting.peek() as Call;
      if (!call.isSettled && !this.#trySend(call)) break;
      this.#waiting.shift();
    }
    if (this.#hasCancelled && this.#workers.mayGrow()) this.#dropSettled();
    const callsPerWorker = this.#waiting.peek()?.sharing?.inFlight ?? 1;
    this.#workers.growFor(Math.ceil(this.#waiting.length / callsPerWorker));
    if (this.#isDeserted) this.#workers.releaseUnused();
    this.#changes?.notify();
  }

  #dropSettled(): void {
    this.#hasCancelled = false;
    for (const call of this.#waiting.drain()) if (!call.isSettled) this.#waiting.push(call);
  }

  #trySend(call: Call): boolean {
    const poolFunction = this.#functions.get(call.key) as PoolFunction;
    const limit = call.sharing?.inFlight ?? poolFunction.prefetch.limit;
    const worker = this.#leastBusyWorker(call, limit) ?? this.#ownProcessIfFree(call);
    if (!worker) return false;
    worker.send(call, poolFunction);
    return true;
  }

  /** Among equally busy workers the first wins, so that the last workers fall idle when there is little to do. */
  #leastBusyWorker(call: Call, limit: number): PoolWorker | undefined {
    let best: PoolWorker | undefined;
    for (const worker of this.#workers.all) {
      if (worker.inFlight < (best?.inFlight ?? limit) && worker.takes(call)) best = worker;
    }
    return best;
  }

  /** A run that waits for nested calls leaves the CPU idle, so this process takes one call for each such run. */
  #ownProcessIfFree({ sharing }: Call): PoolWorker | undefined {
    const assigned = assignment();
    if (assigned?.kind !== "pool" || !isNested(this.settings)) return undefined;
    this.#ownProcess ??= this.#connectTo(assigned.socket, undefined);
    const limit = this.#callsByRun.size * (sharing?.inFlight ?? 1);
    return this.#ownProcess.inFlight < limit ? this.#ownProcess : undefined;
  }

  #countCalls(run: Run | undefined, change: number): void {
    const calls = (this.#callsByRun.get(run) ?? 0) + change;
    if (calls > 0) this.#callsByRun.set(run, calls);
    else this.#callsByRun.delete(run);
  }

  #connectTo(socket: string, location: ActorLocation | undefined): PoolWorker {
    return new PoolWorker(this.connections.to(socket), location, {
      onDone: (worker, call, outcome) => this.#done(worker, call, outcome),
      onLoadFailed: (call, error) => this.#loadFailed(call, error),
      onStuck: (worker) => void this.#workers.release(worker),
    });
  }

  #loadFailed(call: Call, error: unknown): void {
    const { loadFailures } = this.#functions.get(call.key) as PoolFunction;
    loadFailures.failed(error);
    if (!loadFailures.isLasting) return;
    // Retries without a limit would replace one worker after another for ever.
    if ((call.options?.retries ?? 0) < 0) call.fail(error);
    for (const waiting of this.#waiting) if (waiting.key === call.key) waiting.fail(error);
    this.#dropSettled();
  }

  #done({ location, peer }: PoolWorker, call: Call, outcome: CallOutcome): void {
    if (!location && peer.isClosed) return this.#lostOwnProcess(call);
    if (outcome === "returned" && !call.isSettled) this.#waiting.push(call);
    if (outcome === "lost" && location && !call.isSettled) {
      this.#retryOrExplain(call, location).catch((error: unknown) => call.fail(error));
    }
    // After a connection has closed, `LeasedWorkers` decides whether the waiting calls go on.
    if (!peer.isClosed) this.#dispatch();
  }

  /** This process could not reach its own socket, perhaps for want of descriptors. The next call connects anew. */
  #lostOwnProcess(call: Call): void {
    if (this.#ownProcess?.peer.isClosed) this.#ownProcess = undefined;
    call.fail(
      troupeError("WORKER_DIED", `${call.method}() lost its connection to the worker that called it. Try again.`),
    );
    this.#dispatch();
  }

  /** Submits a lost call again if it has a retry left, and otherwise rejects with the reason for the loss. */
  async #retryOrExplain(call: Call, location: ActorLocation): Promise<void> {
    const fate = await this.control.outcomeOf(location);
    const error = fromWireError(fate.error);
    if (hasCode(error, "RUNTIME_STOPPED")) throw error;
    const delayMs = call.retries.take();
    if (delayMs === undefined) throw workerDied(call.method, error);
    call.retries.after(delayMs, () => call.route.submit(call));
  }
}

/** The error for a call that was lost with its worker. `death` is the runtime's account of how that worker ended. */
function workerDied(method: string, death: Error): Error {
  const reason = reasonOf(death);
  const opening = `${method}() lost its worker, and may or may not have run: `;
  return explainedError("WORKER_DIED", explain(opening, reason), { reason });
}
