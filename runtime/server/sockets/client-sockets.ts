import type { Clock, Timer } from "../../base/clock";
import { settlesWithin } from "../../base/deferred";
import { CloseCode } from "../../contracts/actors/sockets";
import type { HandOver } from "../../contracts/deployments/hand-over";
import { httpOptions } from "../../contracts/deployments/options";
import { type Acceptance, acceptWebSocket } from "./accept-websocket";
import type { ActorSockets } from "./actor-sockets";
import { ClientSocket, MIB } from "./client-socket";

/** Where a socket has come in. */
export interface Entrance {
  readonly application: string;
  readonly route: string;
}

const NO_LONGER_SERVED = "The application was deleted, or has moved to another route.";

/**
 * The WebSockets that the front door keeps for actors. A socket has no tie to the replica that has handed it over. It
 * lasts as long as its application is served at its route.
 */
export class ClientSockets {
  readonly #sockets = new Map<ClientSocket, Entrance>();
  #entrances: readonly Entrance[] = [];
  #pingIntervalS = httpOptions.defaults.pingIntervalS;
  /** One timer serves all sockets, and runs only while there are any. */
  #pings: Timer | undefined;

  constructor(
    private readonly actors: Pick<ActorSockets, "untilReady" | "open">,
    private readonly clock: Clock,
  ) {}

  /** Waits until the actor is alive. Rejects if it can take no socket. */
  untilReady({ actorId }: HandOver, signal: AbortSignal): Promise<void> {
    return this.actors.untilReady(actorId, signal);
  }

  /** Completes the handshake, and takes ownership of the request's socket, which must be paused. */
  accept(acceptance: Acceptance, handOver: HandOver, entrance: Entrance): void {
    const { actorId, key, data, maxMessageMb, maxUnreadMb } = handOver;
    const webSocket = acceptWebSocket(acceptance, Math.ceil(maxMessageMb * MIB));
    if (!webSocket) return;
    const socket = new ClientSocket(webSocket, acceptance.request.socket, { maxMessageMb, maxUnreadMb }, this.clock);
    this.#sockets.set(socket, entrance);
    if (!this.#pings) this.#schedulePings();
    void socket.gone.then(() => {
      this.#sockets.delete(socket);
      if (this.#sockets.size === 0) this.#schedulePings();
    });
    // The copy lets go of the buffer in which the replica's answer has arrived.
    socket.start(this.actors.open({ actorId, key }, new Uint8Array(data), socket));
    if (!isAmong(entrance, this.#entrances)) socket.close(CloseCode.goingAway, NO_LONGER_SERVED);
  }

  /** Closes the sockets that have come in by any other entrance. */
  setEntrances(entrances: readonly Entrance[]): void {
    const hasLostOne = this.#entrances.some((entrance) => !isAmong(entrance, entrances));
    this.#entrances = entrances;
    if (!hasLostOne) return;
    for (const [socket, entrance] of this.#sockets) {
      if (!isAmong(entrance, entrances)) socket.close(CloseCode.goingAway, NO_LONGER_SERVED);
    }
  }

  setPingInterval(intervalS: number): void {
    if (intervalS === this.#pingIntervalS) return;
    this.#pingIntervalS = intervalS;
    this.#schedulePings();
  }

  /** Waits up to `limitMs` for the sockets that are closing, since an exit could cut off their last frames. */
  async untilGone(limitMs: number): Promise<void> {
    await settlesWithin(Promise.all([...this.#sockets.keys()].map(({ gone }) => gone)), limitMs);
  }

  #schedulePings(): void {
    this.#pings?.cancel();
    const pingAll = (): void => {
      for (const socket of this.#sockets.keys()) socket.checkLife();
    };
    this.#pings = this.#sockets.size > 0 ? this.clock.every(this.#pingIntervalS * 1000, pingAll) : undefined;
  }
}

function isAmong({ application, route }: Entrance, entrances: readonly Entrance[]): boolean {
  return entrances.some((other) => other.application === application && other.route === route);
}
