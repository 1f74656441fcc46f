import { deferred } from "../protocol/deferred";
import { troupeError } from "../protocol/errors";
import { Channel, type ChannelListener, type Endpoint } from "./channel";
import { type CallExtras, callFrame, Frame, type FrameKind, valueFrame } from "./frames";
import { sendableThrown } from "./thrown";
import { type ReviveHandle, ValueReader } from "./value-reader";

/** A call on its way out. It gets exactly one final answer: a result, an error, `returned` or `lost`. */
export interface OutgoingCall {
  readonly id: number;
  readonly frame: Uint8Array;
  /** Kept by the peer: which of its writes carries the call. */
  batch: number;
  answer(kind: FrameKind, value: unknown): void;
}

export interface PeerOptions {
  readonly revive?: ReviveHandle;
  readonly onCall?: (call: IncomingCall) => void;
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

  readonly #outgoing = new Map<number, OutgoingCall>();
  /** Calls that are still unanswered after the tick that brought them, and so may be cancelled. */
  readonly #incoming = new Map<number, IncomingCall>();
  #saidGoodbye = false;

  constructor(
    endpoint: Endpoint,
    private readonly options: PeerOptions,
  ) {
    this.channel = new Channel(endpoint, this);
    if (options.quietWhenIdle) this.channel.hold(false);
  }

  send(call: OutgoingCall): void {
    if (this.#outgoing.size === 0 && this.options.quietWhenIdle) this.channel.hold(true);
    this.#outgoing.set(call.id, call);
    call.batch = this.channel.batchesWritten;
    this.channel.send(call.frame);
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
    else this.send({ id, frame: callFrame(id, "", method, undefined, args), batch: 0, answer });
    return promise;
  }

  frame(buffer: Buffer, start: number, end: number): void {
    const reader = new ValueReader(buffer, start, end);
    const kind = reader.byte() as FrameKind;
    const id = reader.varint();
    if (kind === Frame.call) this.#receive(id, reader);
    else if (kind === Frame.cancel) this.#incoming.get(id)?.cancel();
    else if (kind === Frame.goodbye) this.#saidGoodbye = true;
    else this.#answer(id, kind, reader.root(this.options.revive));
  }

  closed(): void {
    this.isClosed = true;
    this.options.onClose?.();
    for (const call of this.#incoming.values()) call.callerGone();
    for (const { id, batch } of this.#outgoing.values()) {
      const neverStarted = this.#saidGoodbye || batch >= this.channel.batchesWritten;
      this.#answer(id, neverStarted ? Frame.returned : Frame.lost, undefined);
    }
  }

  /** For `IncomingCall`: sends its final answer. */
  finish(call: IncomingCall, frame: Uint8Array): void {
    if (this.#incoming.size > 0) this.#incoming.delete(call.id);
    this.channel.send(frame);
  }

  #receive(id: number, reader: ValueReader): void {
    const { revive, onCall } = this.options;
    const address = reader.name();
    const method = reader.name();
    const extras = reader.root(revive) as CallExtras | undefined;
    const call = new IncomingCall(this, id, address, method, extras, reader.root(revive) as unknown[]);
    onCall?.(call);
    if (!call.isAnswered) this.#incoming.set(id, call);
  }

  #answer(id: number, kind: FrameKind, value: unknown): void {
    const call = this.#outgoing.get(id);
    if (!call) return;
    this.#outgoing.delete(id);
    if (this.#outgoing.size === 0 && this.options.quietWhenIdle) this.channel.hold(false);
    call.answer(kind, value);
  }
}

/** A call that has arrived. Only its first answer counts. */
export class IncomingCall {
  isAnswered = false;
  #controller: AbortController | undefined;

  constructor(
    readonly peer: Peer,
    readonly id: number,
    readonly address: string,
    readonly method: string,
    readonly extras: CallExtras | undefined,
    readonly args: unknown[],
  ) {}

  /** Aborts when the caller cancels the call or goes away. */
  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal;
  }

  cancel(): void {
    (this.#controller ??= new AbortController()).abort();
  }

  callerGone(): void {
    this.cancel();
  }

  resolve(value: unknown): void {
    this.answerWith(this.resultFrame(value));
  }

  reject(error: unknown): void {
    this.answerWith(this.errorFrame(error));
  }

  giveUp(kind: typeof Frame.returned | typeof Frame.lost): void {
    this.answerWith(valueFrame(kind, this.id));
  }

  /** A result that cannot travel becomes the error that says so. */
  resultFrame(value: unknown): Uint8Array {
    try {
      return valueFrame(Frame.result, this.id, value);
    } catch (error) {
      return this.errorFrame(error);
    }
  }

  errorFrame(error: unknown): Uint8Array {
    return valueFrame(Frame.error, this.id, sendableThrown(error));
  }

  answerWith(frame: Uint8Array): void {
    if (this.isAnswered) return;
    this.isAnswered = true;
    this.peer.finish(this, frame);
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
