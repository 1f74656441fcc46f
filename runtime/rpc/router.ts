import { ignore } from "../base/deferred";
import { KeepAlive } from "../base/keep-alive";
import { Queue } from "../base/queue";
import { troupeError } from "../contracts/errors/errors";
import { fromWireError } from "../contracts/errors/wire-error";
import type { ActorLocation, IncarnationOutcome, RoutingTable } from "../contracts/routing";
import { REPLICA_ADDRESS } from "../contracts/system-methods";
import type { Call, CallDestination, CallOutcome, Route } from "./call";
import type { Connections } from "./connections";

/** What a router needs from whoever keeps its table up to date. */
export interface RouterSource {
  /** Called whenever a request has to wait. */
  onWaiting?(): void;
  /** Asks the runtime what became of a replica that cannot be reached. */
  fateOf(replica: ActorLocation): Promise<IncarnationOutcome>;
}

interface ReplicaDestination extends CallDestination {
  readonly location: ActorLocation;
  inFlight: number;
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
  readonly #keepAlive = new KeepAlive();

  constructor(
    private readonly name: string,
    private readonly connections: Connections,
    private readonly source: RouterSource,
  ) {}

  get revision(): string {
    return this.#table?.revision ?? "";
  }

  get waiting(): number {
    return this.#waiting.length + this.#returned.length;
  }

  submit(call: Call): void {
    if (this.waiting === 0 && this.#trySend(call)) return;
    const table = this.#table;
    if (table?.unavailable) return call.fail(fromWireError(table.unavailable));
    if (table && table.maxQueuedRequests >= 0 && this.waiting >= table.maxQueuedRequests) {
      const message = `Deployment "${this.name}" has ${table.maxQueuedRequests} requests waiting. Try again later, add replicas or raise maxQueuedRequests.`;
      return call.fail(troupeError("BACK_PRESSURE", message));
    }
    this.#wait(call);
  }

  withdraw(call: Call): void {
    if (!this.#returned.remove(call)) this.#waiting.remove(call);
    this.#dispatch();
  }

  update(table: RoutingTable): void {
    if (table.revision === this.revision) return;
    this.#table = table;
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
    this.#replicas = [];
    this.#failWaiting(error);
  }

  #wait(call: Call, queue = this.#waiting): void {
    queue.push(call);
    this.#keepAlive.set(true);
    this.source.onWaiting?.();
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
    this.#replicas = this.#replicas.map((other) =>
      other === replica ? this.#replicaAt(replica.location, replica.limit) : other,
    );
  }

  #failWaiting(error: unknown): void {
    for (const call of [...this.#returned.drain(), ...this.#waiting.drain()]) call.fail(error);
    this.#dispatch();
  }

  #dispatch(): void {
    for (const queue of [this.#returned, this.#waiting]) {
      while (queue.length > 0 && this.#trySend(queue.peek() as Call)) queue.shift();
    }
    if (this.waiting === 0) this.#keepAlive.set(false);
  }

  #trySend(call: Call): boolean {
    const replica = chooseOfTwo(this.#replicas, hasRoom);
    if (!replica) return false;
    replica.inFlight++;
    call.sendTo(replica);
    return true;
  }

  #replicaAt(location: ActorLocation, limit: number): ReplicaDestination {
    const replica: ReplicaDestination = {
      location,
      peer: this.connections.to(location.socket),
      inFlight: 0,
      limit,
      isFull: false,
      isGone: false,
      isSuspected: false,
      done: (call, outcome, isBusy) => this.#done(replica, call, outcome, isBusy),
    };
    replica.peer.onFree = () => {
      replica.isFull = false;
      this.#dispatch();
    };
    return replica;
  }

  #done(replica: ReplicaDestination, call: Call, outcome: CallOutcome, isBusy: boolean): void {
    replica.inFlight--;
    if (isBusy) replica.isFull = true;
    else if (outcome !== "answered") replica.isGone = true;
    if (outcome === "lost" && !call.takeRetry()) {
      this.source.fateOf(replica.location).then(
        (fate) => call.fail(fromWireError(fate.error)),
        (error: unknown) => call.fail(error),
      );
    } else if (outcome !== "answered" && !call.isSettled) {
      if (this.#table?.unavailable) call.fail(fromWireError(this.#table.unavailable));
      else this.#wait(call, this.#returned);
    }
    this.#dispatch();
  }
}

function hasRoom({ inFlight, limit, isFull, isGone, peer }: ReplicaDestination): boolean {
  return inFlight < limit && !isFull && !isGone && !peer.isClosed;
}

/** Chooses the less busy of two random replicas. If neither has room, it chooses any replica that has. */
export function chooseOfTwo<R extends { inFlight: number }>(
  replicas: readonly R[],
  hasRoom: (replica: R) => boolean,
  random = Math.random,
): R | undefined {
  if (replicas.length < 2) return replicas.find(hasRoom);
  const first = Math.floor(random() * replicas.length);
  const second = (first + 1 + Math.floor(random() * (replicas.length - 1))) % replicas.length;
  const a = replicas[first] as R;
  const b = replicas[second] as R;
  if (hasRoom(a)) return hasRoom(b) && b.inFlight < a.inFlight ? b : a;
  return hasRoom(b) ? b : replicas.find(hasRoom);
}
