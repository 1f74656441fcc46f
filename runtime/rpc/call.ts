import { recycle, STANDING_BYTES } from "../base/large-buffers";
import type { CallOptions } from "../contracts/options/types";
import type { CallPolicy } from "../contracts/routing";
import { Frame, type FrameKind, valueFrame } from "./frames";
import { nextCallId, type OutgoingCall, type Peer } from "./peer";
import { RemoteStream } from "./remote-stream";

/** Decides where calls go: to one actor, to one of a deployment's replicas, or to one of a pool's workers. */
export interface Route {
  /** Under which address the other side hosts what is called. */
  readonly address: string;
  readonly policy?: CallPolicy | undefined;
  /** Present where calls keep their order: for each key, the last call that is held up by an argument. */
  readonly turns?: Map<string, Promise<void>>;
  /** Whether a timeout leaves out the time that a call waits here, as a long `map` needs. */
  readonly timesFromSending?: boolean;
  submit(call: Call): void;
  /** A call that was submitted has been cancelled before it was sent. */
  withdraw?(call: Call): void;
}

/** How a call that was sent came back: answered, surely not started, or interrupted. */
export type CallOutcome = "answered" | "returned" | "lost";

const OUTCOMES: Partial<Record<FrameKind, CallOutcome>> = {
  [Frame.returned]: "returned",
  [Frame.busy]: "returned",
  [Frame.lost]: "lost",
};

/** One place that takes calls, and hears what became of each. */
export interface CallDestination {
  readonly peer: Peer;
  /** `isBusy` says that a call was returned only for lack of room. */
  done(call: Call, outcome: CallOutcome, isBusy: boolean): void;
  /** A call that it has been sent is no longer wanted. */
  cancelled?(call: Call): void;
}

const NO_FRAME = new Uint8Array();

/** A call from the moment that it is made until its caller has an answer, however often it is sent on the way. */
export class Call implements OutgoingCall {
  readonly id = nextCallId();
  frame: Uint8Array = NO_FRAME;
  batch = 0;
  isHeld = false;
  /** The caller has its answer. A route skips such a call. */
  isSettled = false;
  /** Set while the call is out. */
  destination: CallDestination | undefined;
  onSent: (() => void) | undefined;

  #retried = 0;
  #stream: RemoteStream | undefined;
  #cleanUps: (() => void)[] | undefined;

  constructor(
    readonly route: Route,
    readonly key: string,
    readonly method: string,
    private readonly options: CallOptions | undefined,
    private readonly resolve: (value: unknown) => void,
    private readonly reject: (error: unknown) => void,
  ) {}

  sendTo(destination: CallDestination): void {
    this.destination = destination;
    this.onSent?.();
    destination.peer.send(this);
  }

  answer(kind: FrameKind, value: unknown): void {
    if (kind === Frame.item) return this.#stream?.push(value);
    if (kind === Frame.stream) return this.#openStream();
    const { destination } = this;
    this.destination = undefined;
    const isRetried = kind === Frame.error && this.#option("retryExceptions") === true && this.takeRetry();
    if (kind === Frame.result) this.#succeed(value);
    else if (kind === Frame.error && !isRetried) this.fail(value);
    destination?.done(this, OUTCOMES[kind] ?? "answered", kind === Frame.busy);
    if (isRetried) this.route.submit(this);
    else if (kind === Frame.result && this.frame.length > STANDING_BYTES) recycle(this.frame);
  }

  fail(error: unknown): void {
    if (!this.#settle()) return;
    if (this.#stream) this.#stream.fail(error);
    else this.reject(error);
  }

  /** Fails the call for its caller, and tells whoever has it that it is no longer wanted. */
  cancel(reason: unknown): void {
    if (this.isSettled) return;
    this.fail(reason);
    const { destination } = this;
    if (!destination) return this.route.withdraw?.(this);
    this.signal(Frame.cancel);
    destination.peer.hold(this, false);
    destination.cancelled?.(this);
  }

  /** Sends a frame that concerns the call, if it is out. */
  signal(kind: FrameKind, value?: unknown): void {
    this.destination?.peer.channel.send(valueFrame(kind, this.id, value));
  }

  /** Uses up one retry, if there is one. A stream that has begun cannot begin again. */
  takeRetry(): boolean {
    if (this.isSettled || this.#stream) return false;
    const retries = this.options?.retries ?? this.#option("maxTaskRetries") ?? 0;
    return retries < 0 || this.#retried++ < retries;
  }

  whenSettled(cleanUp: () => void): void {
    if (this.isSettled) cleanUp();
    else (this.#cleanUps ??= []).push(cleanUp);
  }

  #option<Name extends "retryExceptions" | "maxTaskRetries">(name: Name): CallPolicy[Name] {
    const { policy } = this.route;
    const sources: (Pick<CallPolicy, "retryExceptions" | "maxTaskRetries"> | undefined)[] = [
      this.options,
      policy?.methods?.[this.method],
      policy,
    ];
    return sources.find((source) => source?.[name] !== undefined)?.[name];
  }

  #openStream(): void {
    if (this.isSettled) return;
    this.#stream = new RemoteStream({
      grant: (items) => this.signal(Frame.credit, items),
      hold: (isHeld) => this.destination?.peer.hold(this, isHeld),
      cancel: () => this.cancel(undefined),
    });
    this.destination?.peer.hold(this, false);
    this.resolve(this.#stream);
  }

  #succeed(value: unknown): void {
    if (!this.#settle()) return;
    if (this.#stream) this.#stream.end(value);
    else this.resolve(value);
  }

  #settle(): boolean {
    if (this.isSettled) return false;
    this.isSettled = true;
    if (this.#cleanUps) for (const cleanUp of this.#cleanUps) cleanUp();
    return true;
  }
}
