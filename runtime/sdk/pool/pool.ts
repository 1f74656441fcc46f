import { randomUUID } from "node:crypto";
import { availableParallelism, totalmem } from "node:os";
import { ignore } from "../../base/deferred";
import { Queue } from "../../base/queue";
import type { Params } from "../../contracts/control";
import { runtimeStopped } from "../../contracts/errors/connection";
import { hasCode, reasonOf, troupeError, TroupeError } from "../../contracts/errors/errors";
import { fromWireError } from "../../contracts/errors/wire-error";
import { remoteOptions } from "../../contracts/pool/options";
import type { ActorLocation } from "../../contracts/routing";
import { POOL_ADDRESS, SystemMethod } from "../../contracts/system-methods";
import type { CodeRef } from "../../contracts/target";
import type { Call, CallDestination, CallOutcome, Route } from "../../rpc/call";
import type { Connections } from "../../rpc/connections";
import type { Peer } from "../../rpc/peer";
import { assignment } from "../../rpc/process-role";
import { currentRun } from "../../rpc/run";
import { type Control, IF_CONNECTED } from "../control/control";
import { environmentIn } from "../namespace";
import { Prefetch } from "./prefetch";

export interface PoolSettings {
  readonly maxWorkers: number;
  readonly maxMemoryMb: number;
  readonly idleTimeoutS: number;
  readonly cwd: string;
  readonly env: Record<string, string>;
  /** Where its workers are to run, and what each reserves there. Default: this machine, and nothing. */
  readonly place?: Params<"pool.lease">["place"];
}

/** The settings of a pool for this process, with the defaults for the limits that are not given. */
export function poolSettings(namespace: string, limits: Partial<Omit<PoolSettings, "cwd" | "env">>): PoolSettings {
  const cpus = availableParallelism();
  const {
    maxWorkers = cpus,
    maxMemoryMb = Math.max(512, Math.round(totalmem() / 2 ** 21 / cpus)),
    idleTimeoutS = remoteOptions.defaults.idleTimeoutS,
    place,
  } = limits;
  return { maxWorkers, maxMemoryMb, idleTimeoutS, place, cwd: process.cwd(), env: environmentIn(namespace) };
}

interface PoolWorker extends CallDestination {
  /** Absent for this process itself. */
  readonly location: ActorLocation | undefined;
  readonly functions: Set<string>;
  inFlight: number;
  /** Whether its latest call is one that nothing should be put behind. */
  hasSlowCall?: boolean;
  /** When it last finished a call, or was given one while idle. */
  progressMs: number;
}

/** How long a cancelled function gets to notice, before its worker is ended. */
const CANCEL_GRACE_MS = 1000;
const ASK_AGAIN_MS = 1000;

/**
 * One caller's workers for parallel functions. Calls wait here until a worker has room, and workers are leased from the
 * runtime as they are needed.
 *
 * Inside a pool worker, a pool gets only the CPUs that no other pool is using, and also runs calls in its own process.
 * Nested calls therefore always progress, and do not multiply processes.
 */
export class Pool implements Route {
  readonly address = POOL_ADDRESS;
  readonly #functions = new Map<string, { readonly code: CodeRef | undefined; readonly prefetch: Prefetch }>();
  readonly #waiting = new Queue<Call>();
  #workers: PoolWorker[] = [];
  /** The ids of the workers that have been asked for. */
  readonly #leasing = new Set<string>();
  #isClosed = false;
  #askAgainMs = 0;
  #idleTimer: NodeJS.Timeout | undefined;
  #own: PoolWorker | undefined;
  /** The runs of this process that have calls in the pool, and how many each. */
  readonly #callers = new Map<unknown, number>();

  constructor(
    private readonly settings: PoolSettings,
    private readonly control: Control,
    private readonly connections: Connections,
  ) {}

  /** Says what calls with this key run. The calls of a pipeline's stages say that themselves. */
  define(key: string, code: CodeRef | undefined): void {
    if (!this.#functions.has(key)) this.#functions.set(key, { code, prefetch: new Prefetch() });
  }

  /** Notes who makes a nested call. Each caller that waits frees the process for one more call. */
  admit(call: Call): void {
    if (!this.#isNested) return;
    const caller = currentRun();
    const change = (by: number): void => {
      const calls = (this.#callers.get(caller) ?? 0) + by;
      if (calls > 0) this.#callers.set(caller, calls);
      else this.#callers.delete(caller);
    };
    change(1);
    call.whenSettled(() => change(-1));
  }

  submit(call: Call): void {
    if (this.#waiting.length === 0 && this.#trySend(call)) return;
    this.#waiting.push(call);
    this.#dispatch();
  }

  /** A route to each worker that it has now, for a call that all of them are to get. */
  routesToEach(): Route[] {
    return this.#workers.map((worker) => ({
      address: POOL_ADDRESS,
      submit: (call) =>
        call.sendTo({
          peer: worker.peer,
          done: (_, outcome) =>
            outcome !== "answered" && call.fail(troupeError("WORKER_DIED", "A worker ended as it was cleaning up.")),
        }),
    }));
  }

  /** Gives every worker back, once it has cleaned up. No call may be waiting or made later. */
  async close(): Promise<void> {
    this.#isClosed = true;
    clearInterval(this.#idleTimer);
    // A worker that is still waiting for a place might do so for hours.
    const withdrawn = [...this.#leasing].map((id) => this.#giveBack(id, false));
    await Promise.all([...withdrawn, ...this.#workers.map((worker) => this.#release(worker, true))]);
  }

  get #isNested(): boolean {
    return assignment()?.kind === "pool" && !this.settings.place;
  }

  #dispatch(): void {
    for (let call; (call = this.#waiting.peek()) && (call.isSettled || this.#trySend(call));) this.#waiting.shift();
    const { maxWorkers } = this.settings;
    while (
      !this.#isClosed &&
      this.#waiting.length > this.#leasing.size &&
      this.#workers.length + this.#leasing.size < maxWorkers
    ) {
      if (performance.now() < this.#askAgainMs) break;
      void this.#lease();
    }
  }

  #trySend(call: Call): boolean {
    const { code, prefetch } = this.#functions.get(call.key) as { code: CodeRef | undefined; prefetch: Prefetch };
    let worker: PoolWorker | undefined;
    // The first of equals wins, so that the last workers fall idle when there is little to do.
    for (const other of this.#workers) {
      if (
        other.inFlight < (worker?.inFlight ?? prefetch.depth) &&
        !other.peer.isClosed &&
        !(other.inFlight > 0 && other.hasSlowCall)
      ) {
        worker = other;
      }
    }
    worker ??= this.#ownWorkerIfFree();
    if (!worker) return false;
    if (code && !worker.functions.has(call.key)) {
      worker.functions.add(call.key);
      worker.peer.notify({ address: POOL_ADDRESS, key: call.key }, SystemMethod.define, [code]);
    }
    if (worker.inFlight++ === 0) worker.progressMs = performance.now();
    worker.hasSlowCall = prefetch.depth === 1;
    call.sendTo(worker);
    return true;
  }

  #ownWorkerIfFree(): PoolWorker | undefined {
    const assigned = assignment();
    if (assigned?.kind !== "pool" || !this.#isNested) return undefined;
    this.#own ??= this.#workerAt(this.connections.to(assigned.socket), undefined);
    return this.#own.inFlight < this.#callers.size ? this.#own : undefined;
  }

  async #lease(): Promise<void> {
    const { cwd, env, maxMemoryMb, place } = this.settings;
    const id = randomUUID();
    const onlyIfFree = this.#isNested;
    this.#leasing.add(id);
    try {
      const location = await this.control.request("pool.lease", { id, cwd, env, maxMemoryMb, onlyIfFree, place });
      if (location) this.#add(location);
      else this.#askAgainMs = performance.now() + ASK_AGAIN_MS;
    } catch (error) {
      if (this.#workers.length > 0 || onlyIfFree) this.#askAgainMs = performance.now() + ASK_AGAIN_MS;
      else for (const call of this.#waiting.drain()) call.fail(error);
    }
    this.#leasing.delete(id);
    this.#dispatch();
  }

  #add(location: ActorLocation): void {
    const worker = this.#workerAt(this.connections.to(location.socket), location);
    this.#workers.push(worker);
    if (this.#isClosed) return void this.#release(worker);
    void worker.peer.whenClosed.then(() => {
      if (this.#workers.includes(worker)) this.#giveBackIfAlive(location).catch(ignore);
      this.#workers = this.#workers.filter((other) => other !== worker);
      this.#askAgainMs = 0;
      if (!this.control.socket?.isStopping) this.#dispatch();
      else for (const call of this.#waiting.drain()) call.fail(runtimeStopped());
    });
    this.#idleTimer ??= setInterval(() => this.#releaseIdle(), (this.settings.idleTimeoutS * 1000) / 4).unref();
  }

  #workerAt(peer: Peer, location: ActorLocation | undefined): PoolWorker {
    const worker: PoolWorker = {
      peer,
      location,
      functions: new Set(),
      inFlight: 0,
      progressMs: performance.now(),
      done: (call, outcome) => this.#done(worker, call, outcome),
      cancelled: (call) => this.#endUnlessAnswered(worker, call),
    };
    return worker;
  }

  #done(worker: PoolWorker, call: Call, outcome: CallOutcome): void {
    worker.inFlight--;
    if (outcome === "answered") {
      const nowMs = performance.now();
      this.#functions.get(call.key)?.prefetch.record(nowMs - worker.progressMs);
      worker.progressMs = nowMs;
    } else if (outcome === "returned") this.#waiting.push(call);
    else if (worker.location && !call.isSettled) {
      this.#explainLoss(call, worker.location).catch((error: unknown) => call.fail(error));
    }
    if (!worker.peer.isClosed) this.#dispatch();
  }

  async #explainLoss(call: Call, location: ActorLocation): Promise<void> {
    const error = fromWireError((await this.control.outcomeOf(location)).error);
    if (hasCode(error, "RUNTIME_STOPPED")) throw error;
    if (call.takeRetry()) return this.submit(call);
    throw workerDied(call.method, error);
  }

  /** Code that never yields cannot hear of its cancellation. */
  #endUnlessAnswered(worker: PoolWorker, call: Call): void {
    const check = (): void => {
      if (call.destination !== worker) return;
      // A call that is only waiting behind another is no reason to end that one.
      if (worker.peer.oldestCall === call) void this.#release(worker);
      else this.#endUnlessAnswered(worker, call);
    };
    setTimeout(check, CANCEL_GRACE_MS).unref();
  }

  #releaseIdle(): void {
    const sinceMs = performance.now() - this.settings.idleTimeoutS * 1000;
    for (const worker of this.#workers) {
      if (worker.inFlight === 0 && worker.progressMs < sinceMs) void this.#release(worker);
    }
    if (this.#workers.length > 0) return;
    clearInterval(this.#idleTimer);
    this.#idleTimer = undefined;
  }

  async #release(worker: PoolWorker, isOrderly = false): Promise<void> {
    if (!worker.location || !this.#workers.includes(worker)) return;
    this.#workers = this.#workers.filter((other) => other !== worker);
    const released = this.#giveBack(worker.location.id, isOrderly);
    this.#dispatch();
    await released;
  }

  /** A worker can outlive the connection to it. Its fate is awaited first, so that a crash keeps its own reason. */
  async #giveBackIfAlive({ id, incarnation }: ActorLocation): Promise<void> {
    const options = { ...IF_CONNECTED, background: true };
    const { hasEnded } = await this.control.request("actors.fate", { id, incarnation }, options);
    if (!hasEnded) await this.#giveBack(id, false);
  }

  async #giveBack(id: string, isOrderly: boolean): Promise<void> {
    await this.control.request("pool.release", { id, isOrderly }, IF_CONNECTED).catch(ignore);
  }
}

/** The error for a call that was lost with its worker. `death` is the runtime's account of how that worker ended. */
function workerDied(method: string, death: Error): Error {
  const reason = reasonOf(death);
  const message = `${method}() lost its worker, and may or may not have run: ${reason}`;
  if (!(death instanceof TroupeError) || death.summary === undefined) {
    return troupeError("WORKER_DIED", message, { reason });
  }
  // Both messages end with the same lines of the worker's log, so both summaries leave out the same number of characters.
  const logLength = death.message.length - death.summary.length;
  return troupeError("WORKER_DIED", message, { reason, summary: message.slice(0, message.length - logLength) });
}
