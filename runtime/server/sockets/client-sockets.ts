import { MIB } from "../../base/byte-sizes";
import type { Clock, Timer } from "../../base/clock";
import { settlesWithin } from "../../base/deferred";
import { CloseCode } from "../../contracts/actors/sockets";
import type { HandOver } from "../../contracts/deployments/hand-over";
import { httpOptions } from "../../contracts/deployments/options";
import { acceptWebSocket, type UpgradeRequest } from "./accept-websocket";
import type { ActorSockets } from "./actor-sockets";
import { ClientSocket } from "./client-socket";

/** The application and the route by which a socket has come in. */
export interface ServedRoute {
  readonly application: string;
  readonly route: string;
}

const NO_LONGER_SERVED = "The application was deleted, or has moved to another route.";

/**
 * The WebSockets that the front door keeps for actors. A socket has no tie to the replica that has handed it over. It
 * lasts as long as its application is served at its route.
 */
export class ClientSockets {
  readonly #sockets = new Map<ClientSocket, ServedRoute>();
  #routes: readonly ServedRoute[] = [];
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
  accept(upgrade: UpgradeRequest, handOver: HandOver, route: ServedRoute): void {
    const { actorId, key, data, maxMessageMb, maxUnreadMb } = handOver;
    const webSocket = acceptWebSocket(upgrade, Math.ceil(maxMessageMb * MIB));
    if (!webSocket) return;
    const socket = new ClientSocket(webSocket, upgrade.request.socket, { maxMessageMb, maxUnreadMb }, this.clock);
    this.#sockets.set(socket, route);
    if (!this.#pings) this.#schedulePings();
    void socket.gone.then(() => {
      this.#sockets.delete(socket);
      if (this.#sockets.size === 0) this.#schedulePings();
    });
    // The copy lets go of the buffer in which the replica's answer has arrived.
    socket.start(this.actors.open({ actorId, key }, new Uint8Array(data), socket));
    if (!isAmong(route, this.#routes)) socket.close(CloseCode.goingAway, NO_LONGER_SERVED);
  }

  /** Closes the sockets that have come in by any other route. */
  setRoutes(routes: readonly ServedRoute[]): void {
    const hasLostOne = this.#routes.some((route) => !isAmong(route, routes));
    this.#routes = routes;
    if (!hasLostOne) return;
    for (const [socket, route] of this.#sockets) {
      if (!isAmong(route, routes)) socket.close(CloseCode.goingAway, NO_LONGER_SERVED);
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

function isAmong({ application, route }: ServedRoute, routes: readonly ServedRoute[]): boolean {
  return routes.some((other) => other.application === application && other.route === route);
}
