import { type IncomingMessage, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { deferred, type Deferred, ignore } from "../../../base/deferred";
import type { HttpResponse } from "../../../contracts/deployments/http";
import type { RemoteStream } from "../../../rpc/remote-stream";
import { setHeader } from "./headers";
import { bytesOf, writeAtClientsPace } from "./writes";

/** The client's socket is paused while this much waits for the replica to read it. */
const MAX_UNREAD_BYTES = 64 * 1024;

/**
 * The socket of a request that asks for another protocol, which Node's HTTP server has let go of. After a 101 it carries
 * bytes both ways, and knows nothing of their meaning. After any other response it closes. Or it is released,
 * to become an actor's socket.
 */
export class Tunnel {
  readonly response: ServerResponse;
  readonly #socket: Socket;
  #unread: Buffer[] = [];
  #unreadBytes = 0;
  #phase: "asking" | "open" | "ended" = "asking";
  #arrival: Deferred<void> | undefined;

  /** `head` is what the client has sent behind its request. */
  constructor(request: IncomingMessage, head: Buffer) {
    const { socket } = request;
    this.#socket = socket;
    this.response = new ServerResponse(request);
    this.response.shouldKeepAlive = false;
    this.response.assignSocket(socket);
    this.response.on("finish", () => {
      if (this.#phase === "asking") socket.destroySoon();
    });

    // The socket is read ahead of the replica, since only a socket that is read shows that its client has gone.
    this.#receive(head);
    socket.on("data", this.#receive);
    socket.on("end", () => {
      if (this.#phase === "asking") socket.destroy();
      this.#arrival?.resolve();
    });
    socket.on("close", () => this.#arrival?.resolve());
    socket.on("error", ignore);
  }

  /** Gives all that the client has sent since the last read, or `null` at its end. */
  async read(): Promise<Buffer | null> {
    const socket = this.#socket;
    if (this.#unreadBytes === 0 && socket.readable) {
      this.#arrival = deferred();
      await this.#arrival.promise;
    }
    if (this.#unreadBytes === 0) return null;
    const bytes = this.#unread.length === 1 ? (this.#unread[0] as Buffer) : Buffer.concat(this.#unread);
    this.#unread = [];
    this.#unreadBytes = 0;
    socket.resume();
    return bytes;
  }

  /** Lets go of the socket, paused and with no response sent. Gives what the client has sent behind its request. */
  release(): Buffer {
    this.#phase = "ended";
    this.#socket.pause().off("data", this.#receive);
    this.response.detachSocket(this.#socket);
    return Buffer.concat(this.#unread.splice(0));
  }

  /** Sends the 101, and then the replica's bytes until they end. */
  async open([status, headers, firstBytes, statusText]: HttpResponse, rest: RemoteStream | undefined): Promise<void> {
    const socket = this.#socket;
    setHeader(headers, "content-length", undefined);
    this.response.sendDate = false;
    this.response.writeHead(status, statusText, headers).end();
    this.#phase = "open";
    try {
      await this.#write(bytesOf(firstBytes));
      if (rest) for await (const chunk of rest) await this.#write(bytesOf(chunk as Uint8Array | string));
    } catch (error) {
      socket.destroy();
      throw error;
    }
    // Closing a socket that has unread input resets it, and the client may then lose the last bytes.
    this.#phase = "ended";
    socket.end().resume();
  }

  readonly #receive = (chunk: Buffer): void => {
    if (this.#phase === "ended" || chunk.length === 0) return;
    this.#unread.push(chunk);
    this.#unreadBytes += chunk.length;
    if (this.#unreadBytes >= MAX_UNREAD_BYTES) this.#socket.pause();
    this.#arrival?.resolve();
  };

  /** The chunks that have arrived together leave in one system call. */
  #write(bytes: Uint8Array): Promise<void> {
    const socket = this.#socket;
    if (socket.writableCorked === 0) {
      socket.cork();
      process.nextTick(() => socket.uncork());
    }
    return writeAtClientsPace(socket, socket, bytes);
  }
}
