import { ArgumentResolver } from "../contracts/values/argument-resolver";
import type { ReviveHandle, ValueReader } from "../contracts/values/value-reader";
import type { CallHeaders } from "./call-context";
import { UNCOUNTED_BYTES } from "./call-memory";
import { ABORT_ONLY, Frame, type FrameKind } from "./frames";
import { IncomingCall, type ReplyChannel } from "./incoming-call";
import { InstanceChannel } from "./instance-channel";
import type { ValueFetch } from "./postponed-frames";
import { recordingInto } from "./waiting-arguments";

export interface CalleeOptions {
  readonly revive?: ReviveHandle;
  readonly onCall?: (call: IncomingCall) => void;
  readonly onProbe?: (call: IncomingCall, probe: unknown) => void;
}

/** The callee's half of a connection. It decodes and delivers calls, and passes on what their caller says about them. */
export class IncomingCalls {
  /** The calls that were not answered at once, and so may yet be cancelled, granted credit or probed. */
  readonly #unanswered = new Map<number, IncomingCall>();
  /** The instances in the other process that may hold leases, by the ids of their lease periods. */
  readonly #instances = new Map<number, InstanceChannel>();
  readonly #resolver: ArgumentResolver | undefined;

  constructor(
    private readonly connection: ReplyChannel,
    private readonly options: CalleeOptions,
  ) {
    this.#resolver = options.revive && new ArgumentResolver(options.revive, "owner");
  }

  /** Delivers the call, unless a shared value of its has to be fetched. Its frame must then be received again afterwards. */
  receive(id: number, reader: ValueReader): ValueFetch | undefined {
    const { revive, onCall } = this.options;
    const address = reader.name();
    const key = reader.name();
    const method = reader.name();
    const headers = reader.root(revive) as CallHeaders | undefined;
    const large = reader.remaining > UNCOUNTED_BYTES ? { encoded: reader.peekRest(), revived: [] } : undefined;
    const reviveArgument = this.#resolver?.revive;
    const args = reader.root(large ? recordingInto(large.revived, reviveArgument) : reviveArgument) as unknown[];
    const replyChannel = headers?.instance === undefined ? this.connection : this.#channelOf(headers.instance);
    const call = new IncomingCall(replyChannel, id, address, key, method, headers, args);
    const obstacle = this.#resolver?.takeObstacle();
    if (obstacle === undefined) onCall?.(call);
    else if (obstacle instanceof Promise) return { callId: id, finished: obstacle };
    else call.reject(obstacle);
    if (large) call.putAside(large.encoded, large.revived);
    if (!call.isAnswered) this.#unanswered.set(id, call);
    return undefined;
  }

  signal(id: number, kind: FrameKind, value: unknown): void {
    const call = this.#unanswered.get(id);
    if (!call) return;
    if (kind === Frame.cancel && value === ABORT_ONLY) call.abort();
    else if (kind === Frame.cancel) call.cancel();
    else if (kind === Frame.credit) call.grant(value as number);
    else if (kind === Frame.input) call.receiveInput(value);
    else if (kind === Frame.turn) call.onTurn?.(value as number);
    else this.options.onProbe?.(call, value);
  }

  forget(answered: IncomingCall): void {
    if (this.#unanswered.size > 0) this.#unanswered.delete(answered.id);
  }

  abortAll(): void {
    for (const call of this.#unanswered.values()) call.abort();
  }

  closeInstance(id: number): void {
    const instance = this.#instances.get(id);
    this.#instances.delete(id);
    // The calls that came just before get their turn first, so that a lease which has been settled is not taken back.
    if (instance) setImmediate(() => instance.close());
  }

  closeInstances(): void {
    for (const instance of this.#instances.values()) instance.close();
  }

  #channelOf(instanceId: number): ReplyChannel {
    const channel = this.#instances.get(instanceId) ?? new InstanceChannel(this.connection);
    this.#instances.set(instanceId, channel);
    return channel;
  }
}
