import { deferred, type Deferred } from "../../base/deferred";
import { SystemMethod } from "../../contracts/system-methods";
import type { ReplicaLimits } from "../../contracts/worker";
import type { CallWatcher, IncomingCall } from "../../rpc/incoming-call";
import type { ArgumentSnapshot } from "./failures";

/** A request of this age that is found waiting for its client to read or to send counts as stalled. */
const STALLED_MS = 1000;
const SWEEP_MS = 500;

/** What a replica knows of a call that it is serving. */
export interface Served {
  readonly startedMs: number;
  readonly args: ArgumentSnapshot;
  /** When the call gave up its slot. Its latency ends there, since a connection may stay open for hours. */
  releasedMs?: number;
  /** The status of the HTTP response, once that is known. */
  status?: number | undefined;
  /** Set if the call has thrown. The log and the client's answer both give this id. */
  failureId?: string;
  /** Present if the call can be ended in a way that makes its client connect again. Says whether it has done so. */
  announceRestart?: () => boolean;
}

/**
 * The calls that a replica is serving. Each is a _request_, which takes one of `maxConcurrentQueries` slots, or a
 * _connection_, of which there may be `maxConnections`.
 *
 * A call begins as a request. It gives up its slot, and becomes a connection, if there is room and one of these holds:
 * - It is a WebSocket or a long poll.
 * - Streams count apart, and it streams its answer, or has been uploading for a while.
 * - Its HTTP client has stalled. Where streams do not count apart, the call needs a slot again before it goes on.
 */
export class Slots implements CallWatcher {
  /** No request is admitted until the replica has started and set this. */
  limits: ReplicaLimits = { maxConcurrentQueries: 0, maxConnections: 0, countsStreamsApart: true };
  readonly requests = new Map<IncomingCall, Served>();
  readonly connections = new Map<IncomingCall, Served>();
  /** The calls that have lent out their slots while their clients stall. */
  readonly #parked = new Set<IncomingCall>();
  /** The parked calls whose clients are back, each with what it waits on. The call that has waited longest comes first. */
  readonly #resuming = new Map<IncomingCall, Deferred<void>>();
  #isSweepDue = false;

  /** `onFreeSlot` is called whenever a slot may have become free. */
  constructor(private readonly onFreeSlot: () => void) {}

  get hasFreeSlot(): boolean {
    return this.requests.size < this.limits.maxConcurrentQueries;
  }

  get hasRoomForConnection(): boolean {
    return this.connections.size < this.limits.maxConnections;
  }

  get(call: IncomingCall): Served | undefined {
    return this.requests.get(call) ?? this.connections.get(call);
  }

  admit(call: IncomingCall, served: Served): void {
    this.requests.set(call, served);
    call.watcher = this;
    if (!this.#isSweepDue) this.#sweepLater();
  }

  /** Makes a request a connection, if there is room for that. */
  release(call: IncomingCall): void {
    const served = this.requests.get(call);
    if (!served || !this.hasRoomForConnection) return;
    served.releasedMs ??= performance.now();
    this.requests.delete(call);
    this.connections.set(call, served);
    call.giveUpSlot();
    this.#offerFreeSlots();
  }

  remove(call: IncomingCall): void {
    if (this.requests.delete(call)) return this.#offerFreeSlots();
    this.connections.delete(call);
    this.aborted(call);
  }

  /** A call that has been aborted needs no slot in order to end. */
  aborted(call: IncomingCall): void {
    this.#parked.delete(call);
    this.#resuming.get(call)?.resolve();
    this.#resuming.delete(call);
  }

  setLimits(limits: ReplicaLimits): void {
    this.limits = limits;
    this.#offerFreeSlots();
  }

  streamOpened(call: IncomingCall): void {
    if (this.limits.countsStreamsApart) this.release(call);
  }

  beforeResuming(call: IncomingCall): Promise<void> | undefined {
    if (!this.#parked.has(call)) return undefined;
    const turn = this.#resuming.get(call) ?? deferred();
    this.#resuming.set(call, turn);
    this.#offerFreeSlots();
    return turn.promise;
  }

  #offerFreeSlots(): void {
    if (this.#resuming.size > 0) this.#resumeParked();
    if (this.hasFreeSlot) this.onFreeSlot();
  }

  #resumeParked(): void {
    for (const [call, turn] of this.#resuming) {
      if (!this.hasFreeSlot) return;
      this.admit(call, this.connections.get(call) as Served);
      this.connections.delete(call);
      this.#parked.delete(call);
      this.#resuming.delete(call);
      turn.resolve();
    }
  }

  /** One timer looks at all requests, since most end long before it fires, and should not pay for a timer of their own. */
  #sweepLater(): void {
    this.#isSweepDue = true;
    setTimeout(() => this.#sweep(), SWEEP_MS).unref();
  }

  #sweep(): void {
    const { countsStreamsApart } = this.limits;
    const nowMs = performance.now();
    for (const [call, { startedMs }] of [...this.requests]) {
      if (countsStreamsApart && call.isStreaming) this.release(call);
      const isStalled = call.isWaitingForCaller && nowMs - startedMs >= STALLED_MS;
      if (!isStalled || call.method !== SystemMethod.http) continue;
      this.release(call);
      if (!countsStreamsApart && this.connections.has(call)) this.#parked.add(call);
    }
    if (this.requests.size > 0) this.#sweepLater();
    else this.#isSweepDue = false;
  }
}
