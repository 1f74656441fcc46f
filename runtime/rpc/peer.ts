import { deferred } from "../base/deferred";
import { troupeError } from "../contracts/errors/errors";
import { type ReviveHandle, ValueReader } from "../contracts/values/value-reader";
import { Channel, type ChannelListener, type Endpoint } from "./channel";
import { type Callee, type CallExtras, callFrame, Frame, type FrameKind } from "./frames";
import { IncomingCall } from "./incoming-call";

/** A call on its way out. It may get a stream's items, and then gets one final answer: a result, an error, `returned` or `lost`. */
export interface OutgoingCall {
  readonly id: number;
  readonly frame: Uint8Array;
  /** Kept by the peer: which of its writes carries the call. */
  batch: number;
  /** Kept by the peer: whether somebody waits for the call, and so needs the process to stay alive. */
  isHeld: boolean;
  answer(kind: FrameKind, value: unknown): void;
}

export interface PeerOptions {
  readonly revive?: ReviveHandle;
  readonly onCall?: (call: IncomingCall) => void;
  readonly onProbe?: (call: IncomingCall, probe: unknown) => void;
  /** Runs before the calls still out get their answers. */
  readonly onClose?: () => void;
  /** Whether the connection keeps the process alive only while it waits for an answer. */
  readonly quietWhenIdle?: boolean;
}

let lastCallId = 0;

/** Ids are unique in the process, so a call's frame can go out again on any connection. */
export function nextCallId(): number {
  return ++lastCallId;
}

/** One end of a connection on which either side may call the other. It owns the connection. */
export class Peer implements ChannelListener {
  readonly channel: Channel;
  isClosed = false;
  /** Called when a replica that had answered `busy` has room again. */
  onFree: (() => void) | undefined;

  readonly #outgoing = new Map<number, OutgoingCall>();
  /** Calls that are still unanswered after the tick that brought them, and so may be cancelled. */
  readonly #incoming = new Map<number, IncomingCall>();
  #saidGoodbye = false;
  #held = 0;
  readonly #closed = deferred();

  constructor(
    endpoint: Endpoint,
    private readonly options: PeerOptions,
  ) {
    this.channel = new Channel(endpoint, this);
    if (options.quietWhenIdle) this.channel.hold(false);
  }

  /** Resolves after the connection has closed and the calls that were out have their answers. */
  get whenClosed(): Promise<void> {
    return this.#closed.promise;
  }

  /** The call that has been out the longest. */
  get oldestCall(): OutgoingCall | undefined {
    return this.#outgoing.values().next().value;
  }

  send(call: OutgoingCall): void {
    this.hold(call, true);
    this.#outgoing.set(call.id, call);
    call.batch = this.channel.batchesWritten;
    this.channel.send(call.frame);
  }

  /** Says whether anybody is waiting for a call that is out. */
  hold(call: OutgoingCall, isHeld: boolean): void {
    if (call.isHeld === isHeld) return;
    call.isHeld = isHeld;
    this.#held += isHeld ? 1 : -1;
    if (this.options.quietWhenIdle && this.#held === (isHeld ? 1 : 0)) this.channel.hold(isHeld);
  }

  /** A call with no routing and no retries, as the runtime and its workers make to each other. */
  request(method: string, ...args: unknown[]): Promise<unknown> {
    const { promise, resolve, reject } = deferred<unknown>();
    const answer = (kind: FrameKind, value?: unknown): void => {
      if (kind === Frame.result) resolve(value);
      else reject(kind === Frame.error ? value : troupeError("WORKER_DIED", "The process ended before it answered."));
    };
    const id = nextCallId();
    if (this.isClosed) answer(Frame.lost);
    else {
      this.send({ id, frame: callFrame(id, { address: "", key: "" }, method, args), batch: 0, isHeld: false, answer });
    }
    return promise;
  }

  /** A call whose answer is of no interest. */
  notify(callee: Callee, method: string, args: unknown[]): void {
    this.channel.send(callFrame(nextCallId(), callee, method, args));
  }

  frame(buffer: Buffer, start: number, end: number): void {
    const reader = new ValueReader(buffer, start, end);
    const kind = reader.byte() as FrameKind;
    const id = reader.varint();
    if (kind === Frame.call) return this.#receive(id, reader);
    const value = reader.root(this.options.revive);
    if (kind === Frame.goodbye) this.#saidGoodbye = true;
    else if (kind === Frame.free) this.onFree?.();
    else if (kind === Frame.item || kind === Frame.stream) this.#outgoing.get(id)?.answer(kind, value);
    else if (kind === Frame.cancel || kind === Frame.credit || kind === Frame.probe) this.#steer(id, kind, value);
    else this.#answer(id, kind, value);
  }

  closed(): void {
    this.isClosed = true;
    this.#closed.resolve();
    this.options.onClose?.();
    for (const call of this.#incoming.values()) call.abort();
    for (const { id, batch } of this.#outgoing.values()) {
      const neverStarted = this.#saidGoodbye || batch >= this.channel.batchesWritten;
      this.#answer(id, neverStarted ? Frame.returned : Frame.lost, undefined);
    }
  }

  /** For `IncomingCall`: sends part of its answer, or the last of it. */
  reply(call: IncomingCall, frame: Uint8Array): void {
    if (call.isAnswered && this.#incoming.size > 0) this.#incoming.delete(call.id);
    this.channel.send(frame, true);
  }

  #receive(id: number, reader: ValueReader): void {
    const { revive, onCall } = this.options;
    const address = reader.name();
    const key = reader.name();
    const method = reader.name();
    const extras = reader.root(revive) as CallExtras | undefined;
    const call = new IncomingCall(this, id, address, key, method, extras, reader.root(revive) as unknown[]);
    onCall?.(call);
    if (!call.isAnswered) this.#incoming.set(id, call);
  }

  #steer(id: number, kind: FrameKind, value: unknown): void {
    const call = this.#incoming.get(id);
    if (!call) return;
    if (kind === Frame.cancel) call.cancel();
    else if (kind === Frame.credit) call.grant(value as number);
    else this.options.onProbe?.(call, value);
  }

  #answer(id: number, kind: FrameKind, value: unknown): void {
    const call = this.#outgoing.get(id);
    if (!call) return;
    this.#outgoing.delete(id);
    this.hold(call, false);
    call.answer(kind, value);
  }
}

/** Answers calls with the methods of an object of Troupe's own. */
export function answerFrom(methods: object): (call: IncomingCall) => void {
  const run = async ({ method, args }: IncomingCall): Promise<unknown> =>
    await Reflect.apply(Reflect.get(methods, method) as (...args: unknown[]) => unknown, methods, args);
  return (call) => {
    run(call).then(
      (value) => call.resolve(value),
      (error: unknown) => call.reject(error),
    );
  };
}
