import type { Socket } from "node:net";
import { MIB } from "../../base/byte-sizes";
import type { Clock } from "../../base/clock";
import { deferred, ignore } from "../../base/deferred";
import { CloseCode, isSendableCloseCode, MAX_CLOSE_REASON_BYTES } from "../../contracts/actors/sockets";
import type { SocketLimits } from "../../contracts/deployments/hand-over";
import type { ServerWebSocket } from "./accept-websocket";
import { framesOf } from "./message-frames";
import { SendQueue } from "./send-queue";
import type { OutgoingMessage, SocketConnection, SocketReceiver } from "./socket-connection";
import { UnreadLimit } from "./unread-limit";

/** One is too few, since the answer to it may be waiting to be read after the runtime itself has stalled. */
const MAX_UNANSWERED_PINGS = 2;

/**
 * One client's WebSocket, which the front door keeps for an actor. `ws` reads from it, and sends its pings and its close
 * frame. Messages are written past `ws`, so that a broadcast is framed once for all sockets.
 *
 * The receiver hears of a close that the server begins at once, and need not wait for a client that may never answer.
 */
export class ClientSocket implements SocketConnection {
  readonly #gone = deferred();
  readonly #queue: SendQueue;
  readonly #unreadLimit: UnreadLimit;
  #receiver: SocketReceiver | undefined;
  #hasEnded = false;
  #unansweredPings = 0;
  #bytesReadAtPing = 0;
  /** Set if the last ping had to wait behind a backlog. */
  #drainsAtPing: number | undefined;

  /** Takes ownership of `webSocket`, which runs on `socket`. */
  constructor(
    private readonly webSocket: ServerWebSocket,
    private readonly socket: Socket,
    private readonly limits: SocketLimits,
    clock: Clock,
  ) {
    this.#queue = new SendQueue(socket, () => webSocket.readyState === webSocket.OPEN);
    this.#unreadLimit = new UnreadLimit(limits.maxUnreadMb * MIB, this.#queue, clock, () => this.#closeAsTooSlow());
    webSocket.onViolation = (code) => this.close(code, this.#describeViolation(code));
    // Every error has been through `onViolation`, or is followed by `close`.
    webSocket.on("error", ignore);
    webSocket.on("message", (bytes: Buffer, isBinary) => {
      if (!this.#hasEnded) this.#receiver?.message(isBinary ? bytes : bytes.toString());
    });
    webSocket.on("close", (code, reason) => {
      this.#dropBacklog();
      this.#end(code, reason.toString());
      this.#gone.resolve();
    });
  }

  /** Resolves when the connection itself has closed. */
  get gone(): Promise<void> {
    return this.#gone.promise;
  }

  /** Begins to read from the client. */
  start(receiver: SocketReceiver): void {
    this.#receiver = receiver;
    if (!this.webSocket.isPaused) this.socket.resume();
  }

  send(outgoing: OutgoingMessage): void {
    if (!this.#isOpen) return;
    outgoing.frame ??= framesOf(outgoing.message);
    this.#queue.add(outgoing.frame);
    this.#unreadLimit.noteGrowth();
  }

  close(code: number, reason: string): void {
    const { webSocket } = this;
    // The client's own close frame, or its answer to ours, has to be read.
    webSocket.resume();
    if (!this.#isOpen) return;
    const sentCode = isSendableCloseCode(code) ? code : CloseCode.internalError;
    const sentReason = cutToFit(reason);
    this.#end(sentCode, sentReason);
    this.#queue.finish(() => webSocket.close(sentCode, sentReason));
  }

  pause(): void {
    if (this.#isOpen) this.webSocket.pause();
  }

  resume(): void {
    this.#unansweredPings = 0;
    this.webSocket.resume();
  }

  /** Pings the client, or cuts it off if it has shown no sign of life since the last pings. */
  checkLife(): void {
    const { webSocket, socket } = this;
    // A client that is working through a backlog may not have come to the ping yet.
    const hasRead = this.#drainsAtPing !== undefined && this.#queue.drains > this.#drainsAtPing;
    // A client that never reads must not put off its close by sending.
    const hasSent = socket.bytesRead !== this.#bytesReadAtPing && !this.#hasEnded;
    this.#drainsAtPing = socket.writableNeedDrain ? this.#queue.drains : undefined;
    this.#bytesReadAtPing = socket.bytesRead;
    // The answers of a paused client are not read. If it has vanished, writing the pings fails in the end.
    if (hasRead || hasSent || webSocket.isPaused) this.#unansweredPings = 0;
    if (this.#unansweredPings < MAX_UNANSWERED_PINGS) {
      this.#unansweredPings++;
      webSocket.ping();
    } else {
      if (this.#isOpen) this.#end(CloseCode.abnormal, "The client has stopped answering pings.");
      webSocket.terminate();
    }
  }

  get #isOpen(): boolean {
    return !this.#hasEnded && this.webSocket.readyState === this.webSocket.OPEN;
  }

  /** `ws` destroys the connection if the client has not answered the close frame within 30 s. */
  #closeAsTooSlow(): void {
    this.#dropBacklog();
    const reason = `The client has left more than ${this.limits.maxUnreadMb} MiB unread, which is the limit (maxUnreadMb).`;
    // A close that was waiting behind the backlog must not pass for an orderly one, now that messages are lost.
    if (this.#hasEnded) this.webSocket.close(CloseCode.policyViolation, reason);
    else this.close(CloseCode.policyViolation, reason);
  }

  #dropBacklog(): void {
    this.#queue.clear();
    this.#unreadLimit.stop();
  }

  #describeViolation(code: number): string {
    if (code !== CloseCode.messageTooBig) return "The client has sent a frame that is not valid.";
    return `A message is larger than ${this.limits.maxMessageMb} MiB, which is the limit (maxMessageMb).`;
  }

  #end(code: number, reason: string): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    // The actors' side may be in the middle of a broadcast, or may not have given its receiver yet.
    queueMicrotask(() => this.#receiver?.closed(code, reason));
  }
}

/** `encodeInto` never writes a part of a character. */
function cutToFit(reason: string): string {
  const { read } = new TextEncoder().encodeInto(reason, new Uint8Array(MAX_CLOSE_REASON_BYTES));
  return reason.slice(0, read);
}
