import { takeLoadFailureMark } from "../../contracts/pool/load-failure";
import type { ActorLocation } from "../../contracts/routing";
import { POOL_ADDRESS, SystemMethod } from "../../contracts/system-methods";
import type { CodeRef } from "../../contracts/target";
import type { Call, CallDestination, CallOutcome } from "../../rpc/call";
import type { Peer } from "../../rpc/peer";
import type { LoadFailures } from "./load-failures";
import type { Prefetch } from "./prefetch";

/** What the calls with one key run. */
export interface PoolFunction {
  /** Absent for a pipeline's stages, whose calls name their code themselves. */
  readonly code: CodeRef | undefined;
  readonly prefetch: Prefetch;
  readonly loadFailures: LoadFailures;
}

export interface PoolWorkerListener {
  /** A call has come back from the worker. */
  onDone(worker: PoolWorker, call: Call, outcome: CallOutcome): void;
  /** The worker could not load the call's function, and is about to leave. */
  onLoadFailed(call: Call, error: unknown): void;
  /** The worker goes on running a cancelled call, and only ending the worker will stop that call. */
  onStuck(worker: PoolWorker): void;
}

/** How long a cancelled function gets to notice, before its worker is ended. */
const CANCEL_GRACE_MS = 1000;

/** A pool's record of one worker. A function's code is sent to the worker once, ahead of that function's first call. */
export class PoolWorker implements CallDestination {
  inFlight = 0;
  /** When the worker last finished a call, or was given a call while it was idle. */
  progressMs = performance.now();
  /** Set once the worker has lost a call. Its end may be reported before its connection is seen to close. */
  isEnding = false;

  /** The functions that the worker has been told of, by key. */
  readonly #functions = new Map<string, PoolFunction>();
  #isLatestCallSlow = false;
  /** The `sharing` of the latest call, and so of all the calls that the worker has. */
  #sharing: Call["sharing"];
  /** Set from `threw` until the `done` that follows it. */
  #hasFailedToLoad = false;

  /** `location` is absent if the worker is this very process, as a nested pool's first worker is. */
  constructor(
    readonly peer: Peer,
    readonly location: ActorLocation | undefined,
    private readonly listener: PoolWorkerListener,
  ) {}

  /** No call is put behind a slow call, not even a call of a quick function. */
  takes({ sharing }: Call): boolean {
    if (this.peer.isClosed) return false;
    if (this.inFlight === 0) return true;
    return sharing === this.#sharing && (sharing !== undefined || !this.#isLatestCallSlow);
  }

  get hasPacedCalls(): boolean {
    return this.inFlight > 0 && this.#sharing !== undefined;
  }

  send(call: Call, poolFunction: PoolFunction): void {
    const { key } = call;
    const { code, prefetch } = poolFunction;
    if (!this.#functions.has(key)) {
      this.#functions.set(key, poolFunction);
      if (code) this.peer.notify({ address: POOL_ADDRESS, key }, SystemMethod.define, [code]);
    }
    if (this.inFlight === 0) this.progressMs = performance.now();
    this.inFlight++;
    this.#isLatestCallSlow = prefetch.limit === 1;
    this.#sharing = call.sharing;
    call.sendTo(this);
  }

  threw(call: Call, error: unknown): void {
    this.#hasFailedToLoad = takeLoadFailureMark(error, call.key);
    if (this.#hasFailedToLoad) this.listener.onLoadFailed(call, error);
  }

  done(call: Call, outcome: CallOutcome): void {
    this.inFlight--;
    if (outcome === "lost") this.isEnding = true;
    if (outcome === "answered" && !this.#hasFailedToLoad) {
      const nowMs = performance.now();
      const poolFunction = this.#functions.get(call.key);
      // The time of a call that overlaps others or waits for its turn says nothing about its function.
      if (!call.sharing) poolFunction?.prefetch.record(nowMs - this.progressMs);
      poolFunction?.loadFailures.loaded();
      this.progressMs = nowMs;
    }
    this.#hasFailedToLoad = false;
    this.listener.onDone(this, call, outcome);
  }

  /** Code that never yields cannot hear of its cancellation, so this checks later that the call has come back. */
  cancelled(call: Call): void {
    const check = (): void => {
      if (call.destination !== this) return;
      // A cancelled call that only waits behind another call is no reason to end that other call. A call that overlaps
      // others waits behind none, and its worker gives it up at once unless the event loop is blocked.
      const isBlocked = call.context.headers?.overlaps === true;
      if (isBlocked || this.peer.oldestCall === call) this.listener.onStuck(this);
      else this.cancelled(call);
    };
    setTimeout(check, CANCEL_GRACE_MS).unref();
  }
}
