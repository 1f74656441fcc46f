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
  fateOf(replica: ActorLocation): Promise<IncarnationOutcome>;
}

interface Replica extends CallDestination {
  readonly location: ActorLocation;
  inFlight: number;
  limit: number;
  /** Other callers have taken its slots. It says when one is free. */
  isFull: boolean;
  /** Set at the first sign that it has left, which comes sooner than the next table. */
  isGone: boolean;
  isSuspected?: boolean;
}

/** Spreads one caller's requests over a deployment's replicas. Handles and the HTTP front door both use it. */
export class Router implements Route {
  readonly address = REPLICA_ADDRESS;
  #table: RoutingTable | undefined;
  #replicas: Replica[] = [];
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
    const { unavailable, maxQueuedRequests = -1 } = this.#table ?? {};
    if (unavailable) return call.fail(fromWireError(unavailable));
    if (maxQueuedRequests >= 0 && this.waiting >= maxQueuedRequests) {
      const message = `Deployment "${this.name}" has ${maxQueuedRequests} requests waiting. Try again later, add replicas or raise maxQueuedRequests.`;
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
    this.#replicas = table.replicas.map(({ actorHandle, maxConcurrentQueries: limit }) =>
      Object.assign(known.get(actorHandle.incarnation) ?? this.#replicaAt(actorHandle, limit), { limit }),
    );
    if (table.unavailable) this.#failWaiting(fromWireError(table.unavailable));
    else this.#dispatch();
  }

  /** The table can no longer be kept up to date: forget it, and fail what waits. */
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

  /** A replica that cannot be reached is usually about to leave the table. If it stays, nothing else would end the wait. */
  async #suspect(replica: Replica): Promise<void> {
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
      for (let call; (call = queue.peek()) && this.#trySend(call);) queue.shift();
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

  #replicaAt(location: ActorLocation, limit: number): Replica {
    const replica: Replica = {
      location,
      peer: this.connections.to(location.socket),
      inFlight: 0,
      limit,
      isFull: false,
      isGone: false,
      done: (call, outcome, isBusy) => this.#done(replica, call, outcome, isBusy),
    };
    replica.peer.onFree = () => {
      replica.isFull = false;
      this.#dispatch();
    };
    return replica;
  }

  #done(replica: Replica, call: Call, outcome: CallOutcome, isBusy: boolean): void {
    replica.inFlight--;
    if (isBusy) replica.isFull = true;
    else if (outcome !== "answered") replica.isGone = true;
    if (outcome === "lost" && !call.takeRetry()) {
      const fail = (error: unknown): void => call.fail(error);
      this.source.fateOf(replica.location).then(({ error }) => fail(fromWireError(error)), fail);
    } else if (outcome !== "answered" && !call.isSettled) {
      if (this.#table?.unavailable) call.fail(fromWireError(this.#table.unavailable));
      else this.#wait(call, this.#returned);
    }
    this.#dispatch();
  }
}

function hasRoom({ inFlight, limit, isFull, isGone, peer }: Replica): boolean {
  return inFlight < limit && !isFull && !isGone && !peer.isClosed;
}

/** The less busy of two random replicas; if neither has room, any that has. */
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
