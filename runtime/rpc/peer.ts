import { deferred } from "../base/deferred";
import { troupeError } from "../contracts/errors/errors";
import { ValueReader } from "../contracts/values/value-reader";
import { Channel, type ChannelListener, type TrackedFrame } from "./channel";
import type { Endpoint } from "./endpoint";
import { type Callee, callFrame, Frame, type FrameKind, isSignal, valueFrame } from "./frames";
import type { IncomingCall } from "./incoming-call";
import { type CalleeOptions, IncomingCalls } from "./incoming-calls";
import type { Period } from "./period";
import { PostponedFrames, type ValueFetch } from "./postponed-frames";

/** A call as a peer sends it. It may get the frames of a stream, and then gets exactly one final answer. */
export interface OutgoingCall extends TrackedFrame {
  readonly id: number;
  /** The peer sets this while somebody waits for the call, and so needs the process to stay alive. */
  isHeld: boolean;
  answer(kind: FrameKind, value: unknown): void;
}

export interface PeerOptions extends CalleeOptions {
  /** Runs when the connection has closed, before the unanswered calls are returned or lost. */
  readonly onClose?: () => void;
  /** Whether the connection keeps the process alive only while it waits for an answer. */
  readonly quietWhenIdle?: boolean;
}

let lastCallId = 0;

/** Ids are unique in the process, so a call's frame can go out again on any connection. */
export function nextCallId(): number {
  return ++lastCallId;
}

/**
 * One end of a connection on which either side may call the other. The peer owns the connection.
 *
 * Every call that is sent gets a final answer, unless it is withdrawn. When the connection closes, an unanswered call counts
 * as `returned` if it surely never started, because it was never written or the other side said goodbye. Otherwise it
 * counts as `lost`.
 */
export class Peer implements ChannelListener {
  readonly channel: Channel;
  isClosed = false;
  /** Called when a replica that had answered `busy` has a free slot. */
  onFree: (() => void) | undefined;

  readonly #outgoing = new Map<number, OutgoingCall>();
  readonly #incoming: IncomingCalls;
  #hasHeardGoodbye = false;
  #heldCalls = 0;
  readonly #closed = deferred();
  /** Present while an incoming call waits for a shared value. */
  #postponed: PostponedFrames | undefined;

  constructor(
    endpoint: Endpoint,
    private readonly options: PeerOptions,
  ) {
    this.#incoming = new IncomingCalls(this, options);
    this.channel = new Channel(endpoint, this);
    if (options.quietWhenIdle) this.channel.hold(false);
  }

  /** Resolves after the connection has closed and all outgoing calls have their answers. */
  get whenClosed(): Promise<void> {
    return this.#closed.promise;
  }

  /** The unanswered call that was sent first. */
  get oldestCall(): OutgoingCall | undefined {
    return this.#outgoing.values().next().value;
  }

  send(call: OutgoingCall): void {
    this.#expectAnswer(call);
    this.channel.sendTracked(call);
  }

  /** Takes a call back if none of it has left this process, and says whether it has done so. It then gets no answer. */
  withdraw(call: OutgoingCall): boolean {
    const isWithdrawn = this.channel.withdraw(call);
    if (isWithdrawn) this.#forget(call);
    return isWithdrawn;
  }

  /** Sends a frame about a call. It must not overtake that call, but need not wait for the calls that were made later. */
  signal(call: OutgoingCall, kind: FrameKind, value: unknown): void {
    const frame = valueFrame(kind, call.id, value);
    if (this.channel.isInBacklog(call)) this.channel.send(frame);
    else this.channel.sendAhead(frame);
  }

  /** Notes whether anybody waits for a call that has been sent. */
  hold(call: OutgoingCall, isHeld: boolean): void {
    if (call.isHeld === isHeld) return;
    call.isHeld = isHeld;
    this.#heldCalls += isHeld ? 1 : -1;
    const isFirstOrLast = this.#heldCalls === (isHeld ? 1 : 0);
    if (this.options.quietWhenIdle && isFirstOrLast) this.channel.hold(isHeld);
  }

  /** Makes a call with no route, hooks or retries, as the runtime and its workers do to each other. */
  request(method: string, ...args: unknown[]): Promise<unknown> {
    const { promise, resolve, reject } = deferred<unknown>();
    const answer = (kind: FrameKind, value?: unknown): void => {
      if (kind === Frame.result) resolve(value);
      else if (kind === Frame.error) reject(value);
      else reject(troupeError("WORKER_DIED", "The process ended before it answered."));
    };
    const id = nextCallId();
    if (this.isClosed) {
      answer(Frame.lost);
    } else {
      const frame = callFrame(id, { address: "", key: "" }, method, args);
      this.#expectAnswer({ id, frame, batch: 0, isHeld: false, answer });
      this.channel.send(frame);
    }
    return promise;
  }

  /** Makes a call and ignores its answer. */
  notify(callee: Callee, method: string, args: unknown[]): void {
    this.channel.send(callFrame(nextCallId(), callee, method, args));
  }

  /** Has the other side told when the leases that an instance takes over this connection are over. */
  sayGoodbyeAtEnd(period: Period): void {
    period.own(this, () => this.channel.send(valueFrame(Frame.goodbye, period.id)));
  }

  frame(buffer: Buffer, start: number, end: number): void {
    if (this.#postponed) return this.#postponed.add(buffer.subarray(start, end));
    const fetch = this.#handle(buffer, start, end);
    if (fetch) this.#postponeUntil(fetch, buffer.subarray(start, end));
  }

  closed(): void {
    if (this.#postponed) return this.#postponed.addEnd();
    this.isClosed = true;
    this.#closed.resolve();
    this.#incoming.closeInstances();
    this.options.onClose?.();
    this.#incoming.abortAll();
    for (const call of this.#outgoing.values()) {
      const neverStarted = this.#hasHeardGoodbye || !this.channel.mayHaveArrived(call);
      this.#answer(call.id, neverStarted ? Frame.returned : Frame.lost, undefined);
    }
  }

  /** Sends a frame of the answer to an incoming call. */
  reply(call: IncomingCall, frame: Uint8Array): void {
    if (call.isAnswered) this.#incoming.forget(call);
    this.channel.send(frame, true);
  }

  /** Acts on a frame. If it is a call that has to wait for a shared value, this only gives what it waits for. */
  #handle(buffer: Buffer, start: number, end: number): ValueFetch | undefined {
    const reader = new ValueReader(buffer, start, end);
    const kind = reader.byte() as FrameKind;
    const id = reader.varint();
    if (kind === Frame.call) return this.#incoming.receive(id, reader);
    const value = reader.root(this.options.revive);
    if (isSignal(kind)) this.#incoming.signal(id, kind, value);
    else this.#hear(id, kind, value);
    return undefined;
  }

  #hear(id: number, kind: FrameKind, value: unknown): void {
    switch (kind) {
      case Frame.goodbye:
        // The id is that of a lease period, or 0 for the whole process.
        if (id === 0) this.#hasHeardGoodbye = true;
        return this.#incoming.closeInstance(id);
      case Frame.free:
        this.#outgoing.get(id)?.answer(kind, value);
        return this.onFree?.();
      case Frame.read:
      case Frame.note:
      case Frame.stream:
      case Frame.item:
        return this.#outgoing.get(id)?.answer(kind, value);
      default:
        return this.#answer(id, kind, value);
    }
  }

  #postponeUntil(fetch: ValueFetch, frame: Buffer): void {
    this.#postponed = new PostponedFrames({
      handle: (each) => this.#handle(each, 0, each.length),
      send: (answer) => this.channel.send(answer),
      caughtUp: (hasClosed) => {
        this.#postponed = undefined;
        if (hasClosed) this.closed();
      },
    });
    this.#postponed.add(frame);
    // As in the channel itself, a frame that cannot be read ends the connection.
    this.#postponed.replayAfter(fetch).catch(() => this.channel.destroy());
  }

  #expectAnswer(call: OutgoingCall): void {
    this.hold(call, true);
    this.#outgoing.set(call.id, call);
  }

  #answer(id: number, kind: FrameKind, value: unknown): void {
    const call = this.#outgoing.get(id);
    if (!call) return;
    this.#forget(call);
    call.answer(kind, value);
  }

  #forget(call: OutgoingCall): void {
    this.#outgoing.delete(call.id);
    this.hold(call, false);
  }
}

/** Answers each call with the method of that name. The name is not checked, so this is never for a user's object. */
export function answerFrom(methods: object): (call: IncomingCall) => void {
  const run = async ({ method, args }: IncomingCall): Promise<unknown> => {
    const implementation = Reflect.get(methods, method) as (...args: unknown[]) => unknown;
    return await Reflect.apply(implementation, methods, args);
  };
  return (call) => {
    run(call).then(
      (value) => call.resolve(value),
      (error: unknown) => call.reject(error),
    );
  };
}
