import { deferred } from "../base/deferred";
import { troupeError } from "../contracts/errors/errors";
import { ArgumentResolver } from "../contracts/values/argument-resolver";
import { type ReviveHandle, ValueReader } from "../contracts/values/value-reader";
import type { CallHeaders } from "./call-context";
import { Channel, type ChannelListener, type Endpoint } from "./channel";
import { FrameBacklog } from "./frame-backlog";
import { type Callee, callFrame, Frame, type FrameKind, valueFrame } from "./frames";
import { IncomingCall, type ReplyChannel } from "./incoming-call";
import { InstanceChannel } from "./instance-channel";
import type { Period } from "./period";
import { recordingInto } from "./waiting-arguments";
import { type KeptBytes, UNCOUNTED_BYTES } from "./waiting-bytes";

/** A call as a peer sends it. It may get the frames of a stream, and then gets exactly one final answer. */
export interface OutgoingCall {
  readonly id: number;
  readonly frame: KeptBytes;
  /** The peer sets this to the number of the write that carries the call. */
  batch: number;
  /** The peer sets this while somebody waits for the call, and so needs the process to stay alive. */
  isHeld: boolean;
  answer(kind: FrameKind, value: unknown): void;
}

export interface PeerOptions {
  readonly revive?: ReviveHandle;
  readonly onCall?: (call: IncomingCall) => void;
  readonly onProbe?: (call: IncomingCall, probe: unknown) => void;
  /** Runs when the connection has closed, before the unanswered calls are returned or lost. */
  readonly onClose?: () => void;
  /** Whether the connection keeps the process alive only while it waits for an answer. */
  readonly quietWhenIdle?: boolean;
}

/** The body of a `cancel` frame that only aborts the call's signal. The call still runs if it has not begun. */
export const ABORT_ONLY = true;

let lastCallId = 0;

/** Ids are unique in the process, so a call's frame can go out again on any connection. */
export function nextCallId(): number {
  return ++lastCallId;
}

/**
 * One end of a connection on which either side may call the other. The peer owns the connection.
 *
 * Every call that is sent gets a final answer. When the connection closes, an unanswered call counts as `returned` if
 * it surely never started, because it was never written or the other side said goodbye. Otherwise it counts as `lost`.
 */
export class Peer implements ChannelListener {
  readonly channel: Channel;
  isClosed = false;
  /** Called when a replica that had answered `busy` has a free slot. */
  onFree: (() => void) | undefined;

  readonly #outgoing = new Map<number, OutgoingCall>();
  /** The incoming calls that were not answered at once, and so may yet be cancelled, granted credit or probed. */
  readonly #incoming = new Map<number, IncomingCall>();
  /** The instances in the other process that may hold leases, by the ids of their lease periods. */
  readonly #instances = new Map<number, InstanceChannel>();
  #hasHeardGoodbye = false;
  #heldCalls = 0;
  readonly #closed = deferred();
  readonly #resolver: ArgumentResolver | undefined;
  #backlog: FrameBacklog | undefined;

  constructor(
    endpoint: Endpoint,
    private readonly options: PeerOptions,
  ) {
    this.#resolver = options.revive && new ArgumentResolver(options.revive, "owner");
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
    this.hold(call, true);
    this.#outgoing.set(call.id, call);
    call.batch = this.channel.batchesWritten;
    this.channel.send(call.frame);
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
      this.send({ id, frame, batch: 0, isHeld: false, answer });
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
    if (this.#backlog) return this.#backlog.add(buffer, start, end);
    const reader = new ValueReader(buffer, start, end);
    const kind = reader.byte() as FrameKind;
    const id = reader.varint();
    if (kind === Frame.call) return this.#receive(id, reader)?.add(buffer, start, end);
    const value = reader.root(this.options.revive);
    switch (kind) {
      case Frame.goodbye:
        return this.#hearGoodbye(id);
      case Frame.free:
        this.#outgoing.get(id)?.answer(kind, value);
        return this.onFree?.();
      case Frame.read:
      case Frame.stream:
      case Frame.item:
        return this.#outgoing.get(id)?.answer(kind, value);
      case Frame.cancel:
      case Frame.credit:
      case Frame.input:
      case Frame.probe:
        return this.#passToIncoming(id, kind, value);
      default:
        return this.#answer(id, kind, value);
    }
  }

  closed(): void {
    if (this.#backlog) return this.#backlog.noteClosed();
    this.isClosed = true;
    this.#closed.resolve();
    for (const instance of this.#instances.values()) instance.close();
    this.options.onClose?.();
    for (const call of this.#incoming.values()) call.abort();
    for (const { id, batch } of this.#outgoing.values()) {
      const neverStarted = this.#hasHeardGoodbye || batch >= this.channel.batchesWritten;
      this.#answer(id, neverStarted ? Frame.returned : Frame.lost, undefined);
    }
  }

  /** Sends a frame of the answer to an incoming call. */
  reply(call: IncomingCall, frame: Uint8Array): void {
    if (call.isAnswered && this.#incoming.size > 0) this.#incoming.delete(call.id);
    this.channel.send(frame, true);
  }

  /** If the call has to wait for a shared value, this gives the backlog, which must begin with the call's own frame. */
  #receive(id: number, reader: ValueReader): FrameBacklog | undefined {
    const { revive, onCall } = this.options;
    const address = reader.name();
    const key = reader.name();
    const method = reader.name();
    const headers = reader.root(revive) as CallHeaders | undefined;
    const large = reader.remaining > UNCOUNTED_BYTES ? { encoded: reader.peekRest(), revived: [] } : undefined;
    const reviveArgument = this.#resolver?.revive;
    const args = reader.root(large ? recordingInto(large.revived, reviveArgument) : reviveArgument) as unknown[];
    const replyChannel = headers?.instance === undefined ? this : this.#channelOf(headers.instance);
    const call = new IncomingCall(replyChannel, id, address, key, method, headers, args);
    const obstacle = this.#resolver?.takeObstacle();
    if (obstacle === undefined) onCall?.(call);
    else if (obstacle instanceof Promise) return this.#putOff(call, obstacle);
    else call.reject(obstacle);
    if (large) call.putAside(large.encoded, large.revived);
    if (!call.isAnswered) this.#incoming.set(id, call);
    return undefined;
  }

  #putOff(call: IncomingCall, fetched: Promise<unknown>): FrameBacklog {
    const backlog = new FrameBacklog();
    this.#backlog = backlog;
    const fail = (error: unknown): void => {
      backlog.dropFirst();
      call.reject(error);
    };
    const resume = (): void => {
      this.#backlog = undefined;
      backlog.replay(this);
    };
    // As in the channel itself, a frame that cannot be read ends the connection.
    fetched
      .catch(fail)
      .then(resume)
      .catch(() => this.channel.destroy());
    return backlog;
  }

  #channelOf(instanceId: number): ReplyChannel {
    const channel = this.#instances.get(instanceId) ?? new InstanceChannel(this);
    this.#instances.set(instanceId, channel);
    return channel;
  }

  /** The id is that of a lease period, or 0 for the whole process. */
  #hearGoodbye(id: number): void {
    if (id === 0) this.#hasHeardGoodbye = true;
    const instance = this.#instances.get(id);
    this.#instances.delete(id);
    // The calls that came just before get their turn first, so that a lease which has been settled is not taken back.
    if (instance) setImmediate(() => instance.close());
  }

  #passToIncoming(id: number, kind: FrameKind, value: unknown): void {
    const call = this.#incoming.get(id);
    if (!call) return;
    if (kind === Frame.cancel && value === ABORT_ONLY) call.abort();
    else if (kind === Frame.cancel) call.cancel();
    else if (kind === Frame.credit) call.grant(value as number);
    else if (kind === Frame.input) call.receiveInput(value);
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
