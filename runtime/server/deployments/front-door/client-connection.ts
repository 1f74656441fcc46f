import type { ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { ConnectionEnds } from "../../../contracts/deployments/http";

/** Nothing more is read from a client that has sent this much behind a request that waits for its turn. */
const MAX_PIPELINED_BYTES = 64 * 1024;
/** A listener on `::` sees its IPv4 clients behind this prefix. */
const IPV4_IN_IPV6 = "::ffff:";

let lastId = 0;

/**
 * One client's connection. It has one request under way at a time: a pipelined request waits here until the response
 * before it has been sent. So a connection takes at most one of a replica's slots, and gives that up when it closes.
 */
export class ClientConnection {
  readonly scheme: "http" | "https";
  /** Set while the front door waits for more of a request's body. It is called if the client sends none in time. */
  onBodyStalled: (() => void) | undefined;

  #ends: ConnectionEnds | undefined;
  #response: ServerResponse | undefined;
  #heldResponse: ServerResponse | undefined;
  #isRetired = false;
  #isHandedOver = false;
  #waitingRequests = 0;
  #bytesReadBeforeWaiting = 0;
  #isBacklogged = false;
  readonly #clientsReading = new Progress();
  readonly #clientsSending = new Progress();

  constructor(readonly socket: Socket) {
    this.scheme = "encrypted" in socket ? "https" : "http";
  }

  get ends(): ConnectionEnds {
    if (this.#ends) return this.#ends;
    const { remoteAddress = "", remotePort = 0, localAddress = "", localPort = 0 } = this.socket;
    this.#ends = [plainAddress(remoteAddress), remotePort, plainAddress(localAddress), localPort, ++lastId];
    return this.#ends;
  }

  get unfinishedResponse(): ServerResponse | undefined {
    return this.#response?.writableFinished === false ? this.#response : undefined;
  }

  /** Whether the connection is a tunnel or an actor's socket, or has a request that has been passed on and not yet answered in full. */
  get isHeld(): boolean {
    const response = this.#heldResponse;
    if (this.#isHandedOver) return true;
    return response !== undefined && (!response.writableFinished || response.statusCode === 101);
  }

  /** Whether Node is still busy with an earlier response, which it is until it has taken the socket from it. */
  get isAnswering(): boolean {
    return this.#waitingRequests > 0 || Boolean(this.#response?.socket);
  }

  /** Notes the response whose turn has come. */
  begin(response: ServerResponse): void {
    this.#response = response;
    if (this.#isRetired) response.shouldKeepAlive = false;
  }

  /** Keeps the connection from giving way to a new one, until its present response has been sent. */
  hold(): void {
    this.#heldResponse = this.#response;
  }

  /** Notes that the connection has become an actor's socket, which is no request and has limits of its own. */
  handOver(): void {
    this.#isHandedOver = true;
    this.#response = undefined;
    this.#heldResponse = undefined;
  }

  /** Calls `serve` once the responses before this one have been sent, and never if the connection closes first. */
  waitForTurn(response: ServerResponse, serve: () => void): void {
    const { socket } = this;
    if (this.#waitingRequests === 0) this.#bytesReadBeforeWaiting = socket.bytesRead;
    this.#waitingRequests++;
    if (socket.bytesRead - this.#bytesReadBeforeWaiting > MAX_PIPELINED_BYTES) this.#setBacklogged(true);
    const takeTurn = (): void => {
      this.#waitingRequests--;
      if (this.#waitingRequests === 0) this.#setBacklogged(false);
      serve();
    };
    // Node goes on setting the response up after this event.
    response.once("socket", () => process.nextTick(takeTurn));
  }

  /** Has the connection close after the response that is under way, or else after the next one. */
  retire(): void {
    if (this.#isRetired) return;
    this.#isRetired = true;
    const response = this.unfinishedResponse;
    if (response) response.shouldKeepAlive = false;
  }

  /** Ends what has waited for the client for `limitMs`. The time that a handler takes never counts. */
  cutIfStalled(nowMs: number, limitMs: number): void {
    if (this.#isHandedOver) return;
    const { socket, onBodyStalled } = this;
    // A client may have gone without a sign if one direction has ended, or if nothing is read from it.
    const clientMustRead =
      socket.writableLength > 0 || socket.writableEnded || socket.readableEnded || this.#isBacklogged;
    const bytesTaken = clientMustRead ? socket.bytesWritten - socket.writableLength : undefined;
    if (this.#clientsReading.stalledMs(bytesTaken, nowMs) >= limitMs) socket.destroy();

    const clientMustSend = onBodyStalled !== undefined || this.#response === undefined;
    if (this.#clientsSending.stalledMs(clientMustSend ? socket.bytesRead : undefined, nowMs) >= limitMs) {
      this.onBodyStalled = undefined;
      if (onBodyStalled) onBodyStalled();
      else socket.destroy();
    }
    // A socket that is not being read reports no broken connection by itself. A write does, even one of no bytes.
    if (socket.isPaused() && socket.writable && socket.writableLength === 0) socket.write("");
  }

  #setBacklogged(isBacklogged: boolean): void {
    if (isBacklogged === this.#isBacklogged) return;
    this.#isBacklogged = isBacklogged;
    // Node resumes the socket after each request that it has parsed.
    if (isBacklogged) this.socket.on("resume", pauseAgain).pause();
    else this.socket.off("resume", pauseAgain).resume();
  }
}

/** Watches a count of bytes that is expected to grow. */
class Progress {
  #bytes: number | undefined;
  #changedAtMs = 0;

  /** For how long the count has been the same. `bytes` is undefined while nothing is expected. */
  stalledMs(bytes: number | undefined, nowMs: number): number {
    if (bytes === undefined || bytes !== this.#bytes) this.#changedAtMs = nowMs;
    this.#bytes = bytes;
    return nowMs - this.#changedAtMs;
  }
}

function pauseAgain(this: Socket): void {
  this.pause();
}

function plainAddress(address: string): string {
  return address.startsWith(IPV4_IN_IPV6) && address.includes(".") ? address.slice(IPV4_IN_IPV6.length) : address;
}
