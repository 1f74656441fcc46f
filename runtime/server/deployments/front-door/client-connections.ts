import type { ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { Clock, Timer } from "../../../base/clock";
import { count } from "../../../base/words";
import type { Descriptors } from "../descriptors";
import { ClientConnection } from "./client-connection";

/** The front door may have this many connections however few descriptors are left. */
const MIN_CONNECTIONS = 8;
/** This share of the limit, up to `MAX_SPARE`, stays free for new workers, control connections and files. */
const SPARE_SHARE = 0.25;
const MAX_SPARE = 4096;
const RECOUNT_MS = 1000;
const REPEAT_WARNING_MS = 60_000;
const MAX_STALL_CHECK_MS = 1000;

const REFUSAL_TEXT = "The server has too many requests under way. Try again shortly.\n";
const REFUSAL = [
  "HTTP/1.1 503 Service Unavailable",
  "connection: close",
  "retry-after: 1",
  "content-type: text/plain; charset=utf-8",
  `content-length: ${REFUSAL_TEXT.length}`,
  "",
  REFUSAL_TEXT,
].join("\r\n");

/**
 * The connections of the front door's clients, of which there are never so many that the rest of the runtime runs out of
 * descriptors. At the bound, a new connection takes the place of the idle one that was used longest ago. A connection is
 * idle until its request has been passed on, so half a request holds no place. If none is idle, the new one gets 503.
 */
export class ClientConnections {
  /** The connection that was used longest ago comes first. */
  readonly #connections = new Map<Socket, ClientConnection>();
  #idleTimeoutMs = Infinity;
  /** One timer serves all connections, so that a request needs none. It runs only while there are connections. */
  #stallChecks: Timer | undefined;
  #bound = Infinity;
  #descriptorLimit = Infinity;
  #countedAtMs = -Infinity;
  #warnedAtMs = -Infinity;
  #closedIdle = 0;
  #refused = 0;

  constructor(
    private readonly countDescriptors: () => Descriptors | undefined,
    private readonly clock: Clock,
    private readonly warn: (message: string) => void,
  ) {}

  /** The responses that have not been sent in full. A tunnel's response was complete with its head. */
  get underWay(): ServerResponse[] {
    return [...this.#connections.values()].flatMap(({ unfinishedResponse }) => unfinishedResponse ?? []);
  }

  /** Nothing for a connection that has closed. */
  of(socket: Socket): ClientConnection | undefined {
    return this.#connections.get(socket);
  }

  setIdleTimeout(timeoutS: number): void {
    this.#idleTimeoutMs = timeoutS * 1000;
    this.#scheduleStallChecks();
  }

  admit(socket: Socket): void {
    this.#connections.set(socket, new ClientConnection(socket));
    socket.on("close", () => this.#connections.delete(socket));
    if (!this.#stallChecks) this.#scheduleStallChecks();
    if (this.#connections.size <= MIN_CONNECTIONS) return;
    this.#updateBound();
    if (this.#connections.size <= this.#bound) return;

    for (const [other, { isHeld }] of this.#connections) {
      if (this.#connections.size <= this.#bound) break;
      if (isHeld) continue;
      if (other === socket) this.#refuse(socket);
      else this.#closeIdle(other);
    }
    this.#warnNowAndThen();
  }

  /** Notes that the connection has just been used, which makes it the last to give way to a new one. */
  touch(connection: ClientConnection): void {
    const { socket } = connection;
    if (this.#connections.delete(socket)) this.#connections.set(socket, connection);
  }

  /** Has each of the present connections close after its response. Tunnels go on. */
  retireAll(): void {
    for (const connection of this.#connections.values()) connection.retire();
  }

  #scheduleStallChecks(): void {
    this.#stallChecks?.cancel();
    const periodMs = Math.min(MAX_STALL_CHECK_MS, this.#idleTimeoutMs / 4);
    this.#stallChecks = this.#connections.size > 0 ? this.clock.every(periodMs, () => this.#cutStalled()) : undefined;
  }

  #cutStalled(): void {
    const nowMs = this.clock.monotonicMs();
    for (const connection of this.#connections.values()) connection.cutIfStalled(nowMs, this.#idleTimeoutMs);
    if (this.#connections.size === 0) this.#scheduleStallChecks();
  }

  #closeIdle(socket: Socket): void {
    this.#closedIdle++;
    this.#connections.delete(socket);
    socket.destroy();
  }

  /** The system takes so short an answer at once, so the descriptor need not wait for the client. */
  #refuse(socket: Socket): void {
    this.#refused++;
    this.#connections.delete(socket);
    socket.write(REFUSAL);
    socket.destroy();
  }

  #updateBound(): void {
    const nowMs = this.clock.monotonicMs();
    if (nowMs - this.#countedAtMs < RECOUNT_MS) return;
    this.#countedAtMs = nowMs;
    const descriptors = this.countDescriptors();
    if (!descriptors) return;
    const { limit, open } = descriptors;
    const usedByOthers = open - this.#connections.size;
    const spare = Math.min(MAX_SPARE, Math.ceil(limit * SPARE_SHARE));
    this.#bound = Math.max(MIN_CONNECTIONS, limit - usedByOthers - spare);
    this.#descriptorLimit = limit;
  }

  #warnNowAndThen(): void {
    const nowMs = this.clock.monotonicMs();
    if (nowMs - this.#warnedAtMs < REPEAT_WARNING_MS) return;
    this.#warnedAtMs = nowMs;
    this.warn(
      `The front door is at its bound of ${this.#bound} connections, since the runtime may have only ${this.#descriptorLimit} files open. ` +
        `So far it has closed ${count(this.#closedIdle, "idle connection")} and refused ${count(this.#refused, "new one")}. ` +
        "To allow more, raise `ulimit -n` and restart the runtime.",
    );
  }
}
