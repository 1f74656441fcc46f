import { ignore } from "../base/deferred";
import { KeepAlive } from "../base/keep-alive";
import { Queue } from "../base/queue";
import { troupeError } from "../contracts/errors/errors";
import { fromWireError } from "../contracts/errors/wire-error";
import type { ActorLocation, IncarnationOutcome, RoutingTable } from "../contracts/routing";
import { REPLICA_ADDRESS, SystemMethod } from "../contracts/system-methods";
import type { Call, CallDestination, CallOutcome, Route } from "./call";
import type { Connections } from "./connections";

/** What a router needs from whoever keeps its table up to date. */
export interface RouterSource {
  /** Called whenever a request has to wait. */
  onWaiting?(): void;
  /** Asks the runtime what became of a replica that cannot be reached. */
  fateOf(replica: ActorLocation): Promise<IncarnationOutcome>;
}

/** For this many affinities a router remembers the replica. Beyond that, it forgets the one that was used longest ago. */
const MAX_AFFINITIES = 100_000;
/** A replica with this many calls has enough to do while its next requests are gathered. */
const BUSY_CALLS = 4;

interface ReplicaDestination extends CallDestination {
  readonly location: ActorLocation;
  /** The calls that take one of the replica's slots. */
  inFlight: number;
  /** The calls that go on without a slot, as WebSockets and long streams do. */
  readonly longCalls: Set<Call>;
  /** How many of the calls in flight are known to become long calls. */
  opening: number;
  /** Requests that wait for this replica alone, because of their affinity. */
  readonly reserved: Queue<Call>;
  limit: number;
  /** Set when other callers have taken the replica's slots, until the replica says that a slot is free. */
  isFull: boolean;
  /** Set at the first sign that the replica has left, which comes sooner than the next table. */
  isGone: boolean;
  /** Set once the runtime has been asked why the replica cannot be reached. */
  isSuspected: boolean;
}

/**
 * Spreads one caller's requests over a deployment's replicas. Handles use a router, and so does the HTTP front door,
 * which sends each request as a call.
 *
 * Requests wait here and never in a replica. A replica that other callers have filled hands a request back, and says
 * when it has a free slot. So a waiting request goes to whichever replica is free first, and does not die with a
 * replica that never started it.
 */
export class Router implements Route {
  readonly address = REPLICA_ADDRESS;
  #table: RoutingTable | undefined;
  #replicas: ReplicaDestination[] = [];
  readonly #waiting = new Queue<Call>();
  /** Requests that a replica has handed back. They have waited longest, and go first. */
  readonly #returned = new Queue<Call>();
  #reservedCount = 0;
  /** The incarnation of the replica that each affinity has. The one that was used longest ago comes first. */
  readonly #affinities = new Map<string, string>();
  readonly #keepAlive = new KeepAlive();

  constructor(
    private readonly name: string,
    private readonly connections: Connections,
    private readonly source: RouterSource,
  ) {}

  get closing(): AbortSignal {
    return this.connections.closing;
  }

  get revision(): string {
    return this.#table?.revision ?? "";
  }

  get waiting(): number {
    return this.#waiting.length + this.#returned.length + this.#reservedCount;
  }

  submit(call: Call): void {
    // A reserved request waits for a replica that has no room, so this request takes nothing from it.
    if (this.waiting === this.#reservedCount && this.#trySend(call)) return;
    const table = this.#table;
    if (table?.unavailable) return call.fail(fromWireError(table.unavailable));
    if (table && table.maxQueuedRequests >= 0 && this.waiting >= table.maxQueuedRequests) {
      const message = `Deployment "${this.name}" has ${table.maxQueuedRequests} requests waiting. Try again later, add replicas or raise maxQueuedRequests.`;
      return call.fail(troupeError("BACK_PRESSURE", message));
    }
    this.#wait(call);
  }

  withdraw(call: Call): void {
    const wasReserved = this.#reservedCount > 0 && this.#replicas.some(({ reserved }) => reserved.remove(call));
    if (wasReserved) this.#reservedCount--;
    else if (!this.#returned.remove(call)) this.#waiting.remove(call);
    this.#dispatch();
  }

  update(table: RoutingTable): void {
    if (table.revision === this.revision) return;
    this.#table = table;
    this.#cancelReservations();
    const known = new Map(this.#replicas.map((replica) => [replica.location.incarnation, replica]));
    this.#replicas = table.replicas.map(({ actorHandle, maxConcurrentQueries }) => {
      const replica = known.get(actorHandle.incarnation) ?? this.#replicaAt(actorHandle, maxConcurrentQueries);
      replica.limit = maxConcurrentQueries;
      return replica;
    });
    if (table.unavailable) this.#failWaiting(fromWireError(table.unavailable));
    else this.#dispatch();
  }

  /** Forgets the table, which can no longer be kept up to date, and fails the waiting requests. */
  reset(error: unknown): void {
    this.#table = undefined;
    this.#cancelReservations();
    this.#replicas = [];
    this.#failWaiting(error);
  }

  #wait(call: Call, queue = this.#waiting): void {
    queue.push(call);
    this.#keepAlive.set(true);
    this.source.onWaiting?.();
    // The request may be behind others that wait only for a replica of their own.
    if (call.affinity !== undefined) this.#dispatch();
    for (const replica of this.#replicas) {
      if (replica.peer.isClosed && !replica.isSuspected) void this.#suspect(replica).catch(ignore);
    }
  }

  /**
   * A replica that cannot be reached is usually about to leave the table. If the runtime still takes it for alive, no
   * new table will come, so this connects to it anew, and fails the waiting requests if no other replica can be
   * reached.
   */
  async #suspect(replica: ReplicaDestination): Promise<void> {
    replica.isSuspected = true;
    const { hasEnded, error } = await this.source.fateOf(replica.location);
    if (hasEnded || !this.#replicas.includes(replica)) return;
    if (this.#replicas.every(({ peer }) => peer.isClosed)) this.#failWaiting(fromWireError(error));
    const hadReservations = this.#reservedCount > 0;
    this.#cancelReservations();
    this.#replicas = this.#replicas.map((other) =>
      other === replica ? this.#replicaAt(replica.location, replica.limit) : other,
    );
    if (hadReservations) this.#dispatch();
  }

  #failWaiting(error: unknown): void {
    this.#cancelReservations();
    for (const call of [...this.#returned.drain(), ...this.#waiting.drain()]) call.fail(error);
    this.#dispatch();
  }

  #dispatch(): void {
    if (this.#reservedCount > 0) this.#dispatchReserved();
    for (const queue of [this.#returned, this.#waiting]) {
      while (queue.length > 0 && this.#trySendOrReserve(queue.peek() as Call)) queue.shift();
    }
    if (this.waiting === 0) this.#keepAlive.set(false);
  }

  #dispatchReserved(): void {
    for (const replica of this.#replicas) {
      while (replica.reserved.length > 0 && hasRoom(replica)) {
        this.#reservedCount--;
        send(replica.reserved.shift() as Call, replica);
      }
    }
  }

  /** Puts the reserved requests back in line, when their replicas may no longer be there. */
  #cancelReservations(): void {
    for (const call of this.#replicas.flatMap(({ reserved }) => reserved.drain())) this.#returned.push(call);
    this.#reservedCount = 0;
  }

  /** A request whose own replica is full steps aside, so that it does not hold up the requests for other replicas. */
  #trySendOrReserve(call: Call): boolean {
    if (this.#trySend(call)) return true;
    const own = this.#ownReplicaOf(call);
    if (!own) return false;
    own.reserved.push(call);
    this.#reservedCount++;
    return true;
  }

  #trySend(call: Call): boolean {
    const replica = this.#ownReplicaOf(call) ?? this.#chooseFor(call);
    if (!replica || !hasRoom(replica)) return false;
    if (call.affinity !== undefined) this.#remember(call.affinity, replica);
    send(call, replica);
    return true;
  }

  #chooseFor({ opensConnection, affinity }: Call): ReplicaDestination | undefined {
    if (!opensConnection && affinity === undefined) return chooseOfTwo(this.#replicas, hasRoom, Math.random, loadOf);
    // These choices last, so they are worth a look at all replicas. Among equals, the first of a random order wins.
    const start = Math.floor(Math.random() * this.#replicas.length);
    const candidates = [...this.#replicas.slice(start), ...this.#replicas.slice(0, start)].filter(hasRoom);
    const lasting = ({ longCalls, opening }: ReplicaDestination): number => longCalls.size + opening;
    return candidates.sort((a, b) => lasting(a) - lasting(b) || a.inFlight - b.inFlight)[0];
  }

  #ownReplicaOf({ affinity }: Call): ReplicaDestination | undefined {
    if (affinity === undefined) return undefined;
    const incarnation = this.#affinities.get(affinity);
    return this.#replicas.find((replica) => replica.location.incarnation === incarnation && isReachable(replica));
  }

  #remember(affinity: string, { location }: ReplicaDestination): void {
    const affinities = this.#affinities;
    affinities.delete(affinity);
    affinities.set(affinity, location.incarnation);
    if (affinities.size > MAX_AFFINITIES) affinities.delete(affinities.keys().next().value as string);
  }

  #replicaAt(location: ActorLocation, limit: number): ReplicaDestination {
    const replica: ReplicaDestination = {
      location,
      peer: this.connections.to(location.socket),
      inFlight: 0,
      longCalls: new Set(),
      opening: 0,
      reserved: new Queue(),
      limit,
      isFull: false,
      isGone: false,
      isSuspected: false,
      done: (call, outcome, isBusy) => this.#done(replica, call, outcome, isBusy),
      // The frame that says this also says that a slot is free, so `onFree` follows.
      gaveUpSlot: (call) => {
        if (replica.longCalls.has(call)) return;
        replica.longCalls.add(call);
        takeBackSlot(call, replica);
      },
    };
    replica.peer.onFree = () => {
      replica.isFull = false;
      this.#dispatch();
    };
    return replica;
  }

  #done(replica: ReplicaDestination, call: Call, outcome: CallOutcome, isBusy: boolean): void {
    const wasLong = replica.longCalls.size > 0 && replica.longCalls.delete(call);
    if (!wasLong) takeBackSlot(call, replica);
    if (isBusy) replica.isFull = true;
    else if (outcome === "returned" || outcome === "lost") replica.isGone = true;
    if (outcome === "lost") this.#retryOrExplain(call, replica);
    else if (outcome !== "answered") this.#takeBack(call);
    this.#dispatch();
  }

  #retryOrExplain(call: Call, { location }: ReplicaDestination): void {
    const delayMs = call.retries.take();
    if (delayMs === 0) return this.#takeBack(call);
    if (delayMs !== undefined) return call.retries.after(delayMs, () => this.submit(call));
    this.source.fateOf(location).then(
      (fate) => call.fail(fromWireError(fate.error)),
      (error: unknown) => call.fail(error),
    );
  }

  #takeBack(call: Call): void {
    if (call.isSettled) return;
    if (this.#table?.unavailable) call.fail(fromWireError(this.#table.unavailable));
    else this.#wait(call, this.#returned);
  }
}

function send(call: Call, replica: ReplicaDestination): void {
  // The front door reads each request from a socket of its own, so each would otherwise cost a write and a wake-up.
  if (replica.inFlight >= BUSY_CALLS && call.method === SystemMethod.http) replica.peer.channel.gather();
  replica.inFlight++;
  if (call.opensConnection) replica.opening++;
  call.sendTo(replica);
}

function takeBackSlot(call: Call, replica: ReplicaDestination): void {
  replica.inFlight--;
  if (call.opensConnection) replica.opening--;
}

function hasRoom(replica: ReplicaDestination): boolean {
  return replica.inFlight < replica.limit && !replica.isFull && isReachable(replica);
}

function isReachable({ isGone, peer }: ReplicaDestination): boolean {
  return !isGone && !peer.isClosed;
}

function loadOf({ inFlight, longCalls }: ReplicaDestination): number {
  return inFlight + longCalls.size;
}

/** Chooses the less busy of two random replicas. If neither has room, it chooses any replica that has. */
export function chooseOfTwo<R extends { inFlight: number }>(
  replicas: readonly R[],
  hasRoom: (replica: R) => boolean,
  random = Math.random,
  loadOf = (replica: R): number => replica.inFlight,
): R | undefined {
  if (replicas.length < 2) return replicas.find(hasRoom);
  const first = Math.floor(random() * replicas.length);
  const second = (first + 1 + Math.floor(random() * (replicas.length - 1))) % replicas.length;
  const a = replicas[first] as R;
  const b = replicas[second] as R;
  if (hasRoom(a)) return hasRoom(b) && loadOf(b) < loadOf(a) ? b : a;
  return hasRoom(b) ? b : replicas.find(hasRoom);
}
