import { ignore } from "../base/deferred";
import { troupeError } from "../contracts/errors/errors";
import type { CallOptions } from "../contracts/options/types";
import type { ActorSettings } from "../contracts/routing";
import { sendableThrown } from "../contracts/values/thrown";
import type { CallContext, CallHeaders, CallNote } from "./call-context";
import { callMemory, KeptMessage } from "./call-memory";
import { CallRetries } from "./call-retries";
import { ABORT_ONLY, type Callee, callFrame, Frame, type FrameKind } from "./frames";
import { nextCallId, type OutgoingCall, type Peer } from "./peer";
import type { Lifetime } from "./lifetime";
import type { Period } from "./period";
import { RemoteStream } from "./remote-stream";
import type { AwaitedCall } from "./run";
import type { SpilledBytes } from "./spill-file";

/**
 * Decides where calls go: an `ActorLink` to one actor, a `Router` to one of a deployment's replicas, and a `Pool` to
 * one of its workers. A route asks the runtime only where those workers are, and then sends the calls to them directly.
 */
export interface Route {
  /** The address under which the worker hosts what is called. */
  readonly address: string;
  readonly policy?: ActorSettings | undefined;
  /**
   * Present on a route that keeps calls in order. A call is delayed while one of its arguments is a pending promise,
   * and so are the calls behind it. For each key, this holds a promise that the last delayed call has been submitted.
   */
  readonly delayedCalls?: Map<string, Promise<void>>;
  /** Whether a timeout leaves out the time that a call waits in the route, as a long `map` needs. */
  readonly timesFromSending?: boolean;
  /** Aborts when the route's client is closed. A call that waits for a retry is in no queue, and learns of that here. */
  readonly closing?: AbortSignal | undefined;
  submit(call: Call): void;
  /** Forgets a call that was cancelled after it was submitted and before it was sent. */
  withdraw?(call: Call): void;
}

/**
 * The ways in which a call that was sent comes back.
 * - `answered`: the callee gave a result or an error.
 * - `returned`: the call surely never started, so the route can send it again.
 * - `lost`: the call may have run. Unless it has a retry left, the route asks the runtime why the worker went away, and
 *   fails the call with that reason.
 * - `withdrawn`: the call was cancelled before any of it had left this process. That says nothing about the worker.
 */
export type CallOutcome = "answered" | "returned" | "lost" | "withdrawn";

/** A route's record of one worker to which it sends calls. */
export interface CallDestination {
  readonly peer: Peer;
  /** Called once for each time that a call is sent. `isBusy` says that it was returned only for lack of a free slot. */
  done(call: Call, outcome: CallOutcome, isBusy: boolean): void;
  /** Called when the callee has answered with an error, before the call fails or is retried. */
  threw?(call: Call, error: unknown): void;
  /** Called when a call is cancelled while the worker has it. `done` still follows. */
  cancelled?(call: Call): void;
  /** Called when the call goes on, as a long stream does, but has given up its slot. `done` still follows. */
  gaveUpSlot?(call: Call): void;
}

/** Follows each try of a call whose callee has been asked to send notes. */
export interface CallListener {
  onNote(note: CallNote): void;
  /** The call has come back from its worker, and may be sent again. */
  onBack?(): void;
}

const OUTCOMES: Partial<Record<FrameKind, CallOutcome>> = {
  [Frame.returned]: "returned",
  [Frame.busy]: "returned",
  [Frame.lost]: "lost",
};

const NO_FRAME = new KeptMessage(new Uint8Array());
const NO_CONTEXT: CallContext = {};

/**
 * A call from the moment that it is made until its caller has an answer.
 *
 * A call is encoded once, may be sent many times, is with at most one destination at a time, and settles once. A
 * streaming call resolves its promise when the stream opens, but settles only when the stream ends.
 *
 * Other releases of the SDK use the members of `AwaitedCall`, which must keep their names and their meaning.
 */
export class Call implements OutgoingCall, Callee, AwaitedCall {
  readonly id = nextCallId();
  context: CallContext;
  /** Kept until the call has settled and no worker has it, since any try may come back unstarted. */
  kept = NO_FRAME;
  batch: OutgoingCall["batch"] = 0;
  isHeld = false;
  /** Whether the caller has its answer. A route skips a settled call. */
  isSettled = false;
  /** Set from when the call is sent until it comes back. */
  destination: CallDestination | undefined;
  /** Set until the call's time begins to count, on a route that has `timesFromSending`. */
  startTimeout: (() => void) | undefined;
  /** Set if a shared actor or a member has made the call. */
  lifetime: Lifetime | undefined;
  /** Whether anything waits for the call's value. This is kept only for a call that has a lifetime. */
  isAwaited = false;
  /** Whether the call goes on undisturbed after an orderly end of its lifetime, even if it is awaited. */
  outlastsStop = false;
  /** Set if the callee leases something to the caller, and is to take that back when this period ends. */
  leasePeriod: Period | undefined;
  /** Gives the next chunk of the call's input, or `null` at its end. The callee asks for one chunk at a time. */
  input: (() => Promise<Uint8Array | null>) | undefined;
  /** A router sends the calls that have the same affinity to the same replica. */
  affinity: string | undefined;
  /** Whether the call is known to open a lasting connection, which a router gives to the replica that has the fewest. */
  opensConnection = false;
  /** A pool gives a worker up to `inFlight` of the calls that have the same object here, and no other call meanwhile. */
  sharing: { readonly inFlight: number } | undefined;
  listener: CallListener | undefined;

  #resolve: (value: unknown) => void = ignore;
  #reject: (error: unknown) => void = ignore;
  #retries: CallRetries | undefined;
  #stream: RemoteStream | undefined;
  #cleanUps: (() => void)[] | undefined;

  constructor(
    readonly route: Route,
    readonly key: string,
    readonly method: string,
    readonly options: CallOptions | undefined,
  ) {
    // A context is replaced and never changed. So until a hook adds headers, the options, which hold the signal, can
    // serve as the context, and a call without headers allocates nothing for it.
    this.context = options ?? NO_CONTEXT;
  }

  get address(): string {
    return this.route.address;
  }

  get frame(): Uint8Array | SpilledBytes {
    return this.kept.bytes;
  }

  /** A stream that has begun cannot begin again. */
  get isRepeatable(): boolean {
    return !this.isSettled && !this.#stream;
  }

  get retries(): CallRetries {
    this.#retries ??= new CallRetries(this);
    return this.#retries;
  }

  /** Connects the call to the promise that its caller holds. */
  deliverTo(resolve: (value: unknown) => void, reject: (error: unknown) => void): void {
    this.#resolve = resolve;
    this.#reject = reject;
  }

  /** For outgoing hooks. Headers that are added after `encode` do not travel. */
  addHeaders(added: CallHeaders): void {
    const { signal, headers } = this.context;
    this.context = { signal, headers: headers ? { ...headers, ...added } : added };
  }

  encode(args: readonly unknown[]): void {
    this.keep(callFrame(this.id, this, this.method, args));
  }

  /** Makes the bytes the call's `frame`, within the bound on the memory of calls. Throws if there is no room for them. */
  keep(bytes: Uint8Array): void {
    this.#releaseFrame();
    if (!this.isSettled) this.kept = callMemory.keep(bytes, this.method);
  }

  sendTo(destination: CallDestination): void {
    this.destination = destination;
    // The time of a call that waits for its turn counts from that turn.
    if (this.startTimeout && !this.context.headers?.awaitsTurn) this.startTimeout();
    destination.peer.send(this);
    if (this.leasePeriod) destination.peer.sayGoodbyeAtEnd(this.leasePeriod);
  }

  answer(kind: FrameKind, value: unknown): void {
    if (kind === Frame.item) return this.#stream?.push(value);
    if (kind === Frame.stream) return this.#openStream();
    if (kind === Frame.read) return this.#sendInput();
    if (kind === Frame.free) return this.destination?.gaveUpSlot?.(this);
    if (kind === Frame.note) return this.listener?.onNote(value as CallNote);
    const { destination } = this;
    this.destination = undefined;
    this.listener?.onBack?.();
    if (kind === Frame.error) destination?.threw?.(this, value);
    const retry = kind === Frame.error ? this.retries.afterError(value) : undefined;
    if (kind === Frame.result) this.#succeed(value);
    else if (kind === Frame.error && !retry) this.fail(value);
    if (this.isSettled) this.#releaseFrame();
    destination?.done(this, OUTCOMES[kind] ?? "answered", kind === Frame.busy);
    retry?.();
  }

  fail(error: unknown): void {
    if (!this.#settle()) return;
    // A frame that has been sent may still wait to be written, so `answer` releases that one.
    if (!this.destination) this.#releaseFrame();
    if (this.#stream) this.#stream.fail(error);
    else this.#reject(error);
  }

  /** Fails the call for its caller, and tells the route or the worker that has the call that it is no longer wanted. */
  cancel(reason: unknown): void {
    if (this.isSettled) return;
    this.fail(reason);
    const { destination } = this;
    if (!destination) return this.route.withdraw?.(this);
    if (destination.peer.withdraw(this)) return this.#comeBackUnsent(destination);
    this.signal(Frame.cancel);
    destination.peer.hold(this, false);
    destination.cancelled?.(this);
  }

  /** Lets the call run after its lifetime has ended. The callee's signal aborts, as at the end of a connection. */
  goOnWithoutCaller(): void {
    if (!this.outlastsStop) this.signal(Frame.cancel, ABORT_ONLY);
    // The end itself may make the call fail. With this code, the failure is logged and does not crash the neighbours.
    const reject = this.#reject;
    const message = `${this.method}() failed after the instance that called it had ended.`;
    this.#reject = (cause) => reject(troupeError("ACTOR_ENDED", message, { cause }));
  }

  /** Sends a frame about the call to the worker that has the call, if one has. The abort signal is in `context`. */
  signal(kind: FrameKind, value?: unknown): void {
    this.destination?.peer.signal(this, kind, value);
  }

  whenSettled(cleanUp: () => void): void {
    if (this.isSettled) return cleanUp();
    this.#cleanUps ??= [];
    this.#cleanUps.push(cleanUp);
  }

  #releaseFrame(): void {
    this.kept.release();
    this.kept = NO_FRAME;
  }

  #comeBackUnsent(destination: CallDestination): void {
    this.destination = undefined;
    this.#releaseFrame();
    // Told at once, the route would send its next call, which the same signal may be about to cancel.
    void Promise.resolve().then(() => destination.done(this, "withdrawn", false));
  }

  #sendInput(): void {
    (this.input?.() ?? Promise.resolve(null)).then(
      (chunk) => this.signal(Frame.input, chunk),
      (error: unknown) => this.signal(Frame.input, sendableThrown(error)),
    );
  }

  #openStream(): void {
    if (this.isSettled) return;
    // Nobody is left to read the stream, which would hold one of the callee's slots for good.
    if (this.lifetime?.hasEnded) return this.cancel(this.lifetime.error);
    this.isAwaited = true;
    this.#stream = new RemoteStream({
      grant: (items) => this.signal(Frame.credit, items),
      hold: (isHeld) => this.destination?.peer.hold(this, isHeld),
      cancel: () => this.cancel(undefined),
    });
    // An open stream keeps the process alive only while its consumer waits for an item.
    this.destination?.peer.hold(this, false);
    this.#resolve(this.#stream);
  }

  #succeed(value: unknown): void {
    if (!this.#settle()) return;
    if (this.#stream) this.#stream.end(value);
    else this.#resolve(value);
  }

  /** Says whether the call was still unsettled. */
  #settle(): boolean {
    if (this.isSettled) return false;
    this.isSettled = true;
    if (this.#cleanUps) for (const cleanUp of this.#cleanUps) cleanUp();
    return true;
  }
}
