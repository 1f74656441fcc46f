import { deferred } from "../../../base/deferred";
import { headerIn, type HttpRequest, type HttpResponse } from "../../../contracts/deployments/http";
import { troupeError } from "../../../contracts/errors/errors";
import type { IncomingCall } from "../../../rpc/incoming-call";
import { ChunkQueue } from "./chunk-queue";
import type { MemorySocket, SocketClient } from "./memory-socket";
import { RequestWriter } from "./request-writer";
import { type ResponseHead, ResponseReader } from "./response-reader";
import { FrameBoundaries, SERVICE_RESTART_FRAME } from "./websocket-frames";

/** A response goes to the front door in one piece if it ends within one turn of the event loop and within this size. */
const MAX_WHOLE_BYTES = 256 * 1024;

type Answer = HttpResponse | AsyncIterable<HttpResponse | Uint8Array>;

/**
 * One request to a user's server, and its response, on a socket that it has to itself meanwhile. The exchange ends once:
 * with the response, when the server closes the socket, or when the call is aborted. It then gives the socket back if that
 * can carry another request, and closes it otherwise.
 */
export class Exchange implements SocketClient {
  readonly #answer = deferred<Answer>();
  readonly #body = new ChunkQueue();
  readonly #writer: RequestWriter;
  readonly #reader: ResponseReader;
  /** Set once the server has accepted a WebSocket. */
  #frames: FrameBoundaries | undefined;
  #restartNotice: "none" | "due" | "sent" = "none";
  #hasHead = false;
  #isStreaming = false;
  #hasEnded = false;
  #failure: { readonly error: unknown } | undefined;
  /** Wakes the stream of the response's parts. */
  #onChange: (() => void) | undefined;

  constructor(
    private readonly call: IncomingCall,
    private readonly socket: MemorySocket,
    private readonly giveBack: (socket: MemorySocket) => void,
  ) {
    this.#writer = new RequestWriter(call, socket);
    this.#reader = new ResponseReader((call.args as HttpRequest)[0], (chunk) => this.#addToBody(chunk));
  }

  get head(): ResponseHead | undefined {
    return this.#reader.head;
  }

  run(): Promise<Answer> {
    this.socket.client = this;
    this.call.onAbort = () => this.fail(troupeError("CLOSED", "The client has gone."));
    this.#writer.begin(() => this.#advance());
    return this.#answer.promise;
  }

  /**
   * If the exchange is a WebSocket, begins to close it with the code 1012, and returns true. The client answers with a close
   * frame of its own, on which the server closes as it always does.
   */
  announceRestart(): boolean {
    if (!this.#frames) return false;
    if (this.#restartNotice === "none") this.#restartNotice = "due";
    this.#sendRestartNoticeIfDue();
    return true;
  }

  fail(error: unknown): void {
    if (this.#hasEnded) return;
    this.#failure = { error };
    this.#answer.reject(error);
    this.#end(false);
  }

  received(bytes: Buffer): void {
    if (!this.#reader.read(bytes)) return this.fail(new Error("The server has written something that is not HTTP."));
    if (!this.#hasHead && this.head) this.#onHead(this.head);
  }

  whenReady(acknowledge: () => void): void {
    this.#body.whenRoom(acknowledge);
    this.#advance();
  }

  wanted(): void {
    this.#writer.resume();
  }

  closed(): void {
    this.#reader.end();
    if (this.#reader.isComplete) return this.#complete();
    const missing = this.head ? "in the middle of its response" : "without a response";
    this.fail(new Error(`The server closed the connection ${missing}.`));
  }

  #onHead({ status }: ResponseHead): void {
    this.#hasHead = true;
    if (status === 101) {
      this.#followFramesIfWebSocket();
      this.#writer.tunnel();
    }
  }

  #followFramesIfWebSocket(): void {
    const protocol = headerIn(this.head?.headers ?? [], "upgrade");
    if (protocol?.toLowerCase() === "websocket") this.#frames ??= new FrameBoundaries();
  }

  #addToBody(chunk: Buffer): void {
    // No frame may follow a close frame.
    if (this.#restartNotice === "sent") return;
    // The first frames may come in the same write as the head.
    if (!this.#hasHead && this.#reader.isUpgraded) this.#followFramesIfWebSocket();
    this.#body.add(chunk);
    this.#frames?.pass(chunk);
    this.#sendRestartNoticeIfDue();
  }

  #sendRestartNoticeIfDue(): void {
    if (this.#restartNotice !== "due" || !this.#frames?.isBetweenFrames) return;
    this.#restartNotice = "sent";
    this.#body.add(SERVICE_RESTART_FRAME);
    this.#onChange?.();
  }

  /** Acts on what has been read and written so far. */
  #advance(): void {
    const { head } = this;
    if (this.#hasEnded || !head) return;
    // A server may accept an upload at once, and read on. The body could no longer be read once the call is answered.
    const isUploading = (this.call.args as HttpRequest)[3] === "streamed" && !this.#writer.isComplete;
    if (this.#reader.isComplete && !(isUploading && head.status < 300)) return this.#complete();
    if (this.#isStreaming) this.#onChange?.();
    else setImmediate(() => this.#beginStream(head));
  }

  #complete(): void {
    const head = this.head as ResponseHead;
    const fitsWhole = this.#body.size <= MAX_WHOLE_BYTES && !this.#reader.trailers && !this.#reader.isUpgraded;
    if (fitsWhole && !this.#isStreaming) this.#answer.resolve(responseOf(head, this.#body.take(MAX_WHOLE_BYTES)));
    else this.#beginStream(head);
    this.#end(head.keepsAlive && this.#writer.isComplete && this.socket.writable);
  }

  #beginStream(head: ResponseHead): void {
    if (this.#isStreaming || this.#hasEnded) return;
    this.#isStreaming = true;
    this.#answer.resolve(this.#parts(head));
  }

  async *#parts(head: ResponseHead): AsyncGenerator<HttpResponse | Uint8Array, string[] | undefined> {
    yield responseOf(head, this.#body.take());
    while (this.#body.size > 0 || !this.#hasEnded) {
      if (this.#body.size > 0) yield this.#body.take();
      else await this.#nextChange();
    }
    if (this.#failure) throw this.#failure.error;
    return this.#reader.trailers;
  }

  #nextChange(): Promise<void> {
    return new Promise((resolve) => {
      this.#onChange = resolve;
    });
  }

  #end(isReusable: boolean): void {
    const { socket } = this;
    this.#hasEnded = true;
    this.call.onAbort = undefined;
    socket.client = undefined;
    this.#onChange?.();
    if (this.#failure) socket.destroy();
    // A socket whose last write is still held back would hold up the next request as well.
    else if (isReusable && this.#body.size === 0) this.giveBack(socket);
    else this.#closeOnceSent();
  }

  /** The server sees its response finish, and only then the connection close. */
  #closeOnceSent(): void {
    const { socket } = this;
    this.call.onAbort = () => socket.destroy();
    if (socket.destroyed) return;
    const close = (): void => {
      socket.push(null);
      setImmediate(() => socket.destroy());
    };
    if (socket.writable) socket.write("", () => setImmediate(close));
    else close();
  }
}

function responseOf({ status, headers, statusText }: ResponseHead, body: Buffer): HttpResponse {
  return [status, headers, body, statusText];
}
