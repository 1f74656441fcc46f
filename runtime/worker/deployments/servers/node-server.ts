import type { IncomingMessage, Server } from "node:http";
import type { ConnectionEnds, HttpRequest } from "../../../contracts/deployments/http";
import type { IncomingCall } from "../../../rpc/incoming-call";
import { outsideRuns } from "../../../rpc/run";
import { ServerExchange } from "./server-exchange";
import { MemorySocket } from "./memory-socket";
import type { TakeOver } from "./take-over";

/** A replica is not told when a client's connection closes. So beside the server's own timeout there is this bound. */
const MAX_KEPT_SOCKETS = 2000;
/** For a failed request that an earlier release has stored. */
const UNKNOWN_ENDS: ConnectionEnds = ["127.0.0.1", 0, "127.0.0.1", 0, 0];

/** What a server needs of the process that hosts it. */
export interface ServerHost {
  /** Whether a request handler that throws fails only its request. Alone, and under a debugger, it ends the process. */
  readonly catchesThrows: boolean;
  /** Resolves when the user's code has nothing left to wait for, so that Node would exit. `signal` ends the wait. */
  untilIdle(signal?: AbortSignal): Promise<void>;
}

/**
 * Gives the front door's requests to a user's `http.Server`, as bytes on sockets in memory. So the server parses real HTTP,
 * and makes the real `req` and `res` that its framework and middleware rely on.
 *
 * A socket is only ever reused for the same connection of the same client. Code that reads `req.ip` late, or that keeps
 * something on `req.socket`, therefore never sees another client's.
 */
export class NodeServer {
  /** The latest socket of each connection, by the connection's id. The oldest comes first. */
  readonly #sockets = new Map<number, MemorySocket>();
  readonly #guarded = new WeakSet<Server>();

  /** `ownSignalHandlers` are the handlers of SIGTERM that were there before the user's code loaded. */
  constructor(
    private readonly takeOver: TakeOver,
    private readonly host: ServerHost,
    private readonly ownSignalHandlers: readonly NodeJS.SignalsListener[],
  ) {}

  get hasSocketIo(): boolean {
    return this.takeOver.hasSocketIo;
  }

  get hasSignalHandlers(): boolean {
    return process.listeners("SIGTERM").some((handler) => !this.ownSignalHandlers.includes(handler));
  }

  start(): Promise<void> {
    return this.takeOver.start();
  }

  exchangeFor(call: IncomingCall): ServerExchange {
    const [, url, , , ends = UNKNOWN_ENDS] = call.args as HttpRequest;
    const [, , , , id] = ends;
    const kept = this.#sockets.get(id);
    if (kept?.isReady) return new ServerExchange(call, kept);
    const socket = outsideRuns(() => this.#connect(ends, url.startsWith("https:")));
    this.#keep(id, socket);
    return new ServerExchange(call, socket);
  }

  checkHealth(): void {
    if (!this.takeOver.http.listening) throw new Error("The server has been closed by its own code.");
  }

  close(): Promise<void> {
    for (const socket of this.#sockets.values()) socket.destroy();
    return this.takeOver.close();
  }

  /** Runs the user's handlers of SIGTERM, and waits until the process has exited or would exit. */
  signalStop(): Promise<void> {
    // Nest, for one, ends the process by sending the signal again once its own handler is gone.
    for (const handler of this.ownSignalHandlers) process.off("SIGTERM", handler);
    process.emit("SIGTERM", "SIGTERM");
    return this.host.untilIdle();
  }

  #connect(ends: ConnectionEnds, isEncrypted: boolean): MemorySocket {
    const { http } = this.takeOver;
    const socket = new MemorySocket(ends, isEncrypted);
    if (this.host.catchesThrows && !this.#guarded.has(http)) {
      this.#guarded.add(http);
      catchThrowsOf(http);
    }
    http.emit("connection", socket);
    return socket;
  }

  /** Keeps the socket for the connection's next request, in place of that connection's earlier one or of the oldest. */
  #keep(id: number, socket: MemorySocket): void {
    const sockets = this.#sockets;
    const isFull = sockets.size >= MAX_KEPT_SOCKETS && !sockets.has(id);
    const displacedId = isFull ? (sockets.keys().next().value as number) : id;
    sockets.get(displacedId)?.retire();
    sockets.delete(displacedId);
    sockets.set(id, socket);
    socket.on("close", () => {
      if (sockets.get(id) === socket) sockets.delete(id);
    });
  }
}

function catchThrowsOf(server: Server): void {
  const emit = server.emit.bind(server);
  server.emit = (event: string, ...args: unknown[]): boolean => {
    if (event !== "request") return emit(event, ...args);
    const request = args[0] as IncomingMessage;
    const { client } = request.socket as { client?: unknown };
    try {
      return emit(event, ...args);
    } catch (error) {
      if (!(client instanceof ServerExchange)) throw error;
      if (client.hasEnded) console.error("%s %s was answered, and then threw:", request.method, request.url, error);
      else client.fail(error);
      return true;
    }
  };
}
