import type { IncomingMessage, Server } from "node:http";
import type { ConnectionEnds, HttpRequest } from "../../../contracts/deployments/http";
import type { IncomingCall } from "../../../rpc/incoming-call";
import { outsideRuns } from "../../../rpc/run";
import { Exchange } from "./exchange";
import { MemorySocket } from "./memory-socket";
import type { TakeOver } from "./take-over";

/** A replica is not told when a client's connection closes. So beside the server's own timeout there is this bound. */
const MAX_IDLE_SOCKETS = 1000;
/** For a failed request that an earlier release has stored. */
const UNKNOWN_ENDS: ConnectionEnds = ["127.0.0.1", 0, "127.0.0.1", 0];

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
  /** By the client's address and port. The socket that was used longest ago comes first. */
  readonly #idleSockets = new Map<string, MemorySocket>();
  readonly #guarded = new WeakSet<Server>();

  /** `ownSignalHandlers` are the handlers of SIGTERM that were there before the user's code loaded. */
  constructor(
    private readonly taken: TakeOver,
    private readonly host: ServerHost,
    private readonly ownSignalHandlers: readonly NodeJS.SignalsListener[],
  ) {}

  get hasSocketIo(): boolean {
    return this.taken.hasSocketIo;
  }

  get hasSignalHandlers(): boolean {
    return process.listeners("SIGTERM").some((handler) => !this.ownSignalHandlers.includes(handler));
  }

  start(): Promise<void> {
    return this.taken.start();
  }

  exchangeFor(call: IncomingCall): Exchange {
    const [, url, , , ends = UNKNOWN_ENDS] = call.args as HttpRequest;
    const key = keyOf(ends[0], ends[1]);
    const idle = this.#idleSockets.get(key);
    this.#idleSockets.delete(key);
    const socket = idle?.writable ? idle : outsideRuns(() => this.#connect(ends, url.startsWith("https:")));
    return new Exchange(call, socket, this.#keep);
  }

  checkHealth(): void {
    if (!this.taken.http.listening) throw new Error("The server has been closed by its own code.");
  }

  close(): Promise<void> {
    for (const socket of this.#idleSockets.values()) socket.destroy();
    return this.taken.close();
  }

  /** Runs the user's handlers of SIGTERM, and waits until the process has exited or would exit. */
  signalStop(): Promise<void> {
    // Nest, for one, ends the process by sending the signal again once its own handler is gone.
    for (const handler of this.ownSignalHandlers) process.off("SIGTERM", handler);
    process.emit("SIGTERM", "SIGTERM");
    return this.host.untilIdle();
  }

  #connect(ends: ConnectionEnds, isEncrypted: boolean): MemorySocket {
    const { http } = this.taken;
    const socket = new MemorySocket(ends, isEncrypted);
    const key = keyOf(ends[0], ends[1]);
    socket.on("close", () => {
      if (this.#idleSockets.get(key) === socket) this.#idleSockets.delete(key);
    });
    if (this.host.catchesThrows && !this.#guarded.has(http)) {
      this.#guarded.add(http);
      catchThrowsOf(http);
    }
    http.emit("connection", socket);
    return socket;
  }

  readonly #keep = (socket: MemorySocket): void => {
    const key = keyOf(socket.remoteAddress, socket.remotePort);
    const isFull = this.#idleSockets.size >= MAX_IDLE_SOCKETS;
    const displaced = this.#idleSockets.get(key) ?? (isFull ? this.#idleSockets.values().next().value : undefined);
    displaced?.destroySoon();
    if (displaced) this.#idleSockets.delete(keyOf(displaced.remoteAddress, displaced.remotePort));
    this.#idleSockets.set(key, socket);
  };
}

function keyOf(address: string, port: number): string {
  return `${address} ${port}`;
}

function catchThrowsOf(server: Server): void {
  const emit = server.emit.bind(server);
  server.emit = (event: string, ...args: unknown[]): boolean => {
    if (event !== "request") return emit(event, ...args);
    const { client } = (args[0] as IncomingMessage).socket as { client?: unknown };
    try {
      return emit(event, ...args);
    } catch (error) {
      if (!(client instanceof Exchange)) throw error;
      client.fail(error);
      return true;
    }
  };
}
