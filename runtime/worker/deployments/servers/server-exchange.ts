import { deferred } from "../../../base/deferred";
import {
  headerIn,
  type HttpAnswer,
  type HttpRequest,
  type HttpResponse,
  MAX_WHOLE_BYTES,
} from "../../../contracts/deployments/http";
import { troupeError } from "../../../contracts/errors/errors";
import type { IncomingCall } from "../../../rpc/incoming-call";
import { ChunkQueue } from "./chunk-queue";
import type { MemorySocket, SocketClient } from "./memory-socket";
import { RequestWriter } from "./request-writer";
import { type ResponseHead, ResponseReader } from "./response-reader";
import { WebSocketOutput } from "./websocket-output";

/**
 * One request to a user's server, and its response, on a socket that it has to itself meanwhile. The exchange ends once:
 * with the last byte of the response, when the server closes the socket, or when the call is aborted.
 */
export class ServerExchange implements SocketClient {
  readonly #answer = deferred<HttpAnswer>();
  readonly #body = new ChunkQueue();
  readonly #writer: RequestWriter;
  readonly #reader: ResponseReader;
  /** Set once the server has accepted a WebSocket. */
  #webSocket: WebSocketOutput | undefined;
  #isStreaming = false;
  #ending: { readonly kind: "complete" } | { readonly kind: "failed"; readonly error: unknown } | undefined;
  /** Wakes the stream of the response's parts. */
  #onChange: (() => void) | undefined;

  constructor(
    private readonly call: IncomingCall,
    private readonly socket: MemorySocket,
  ) {
    const [method] = call.args as HttpRequest;
    this.#writer = new RequestWriter(call, socket);
    this.#reader = new ResponseReader(method, {
      onHead: (head) => this.#onHead(head),
      onBody: (chunk) => (this.#webSocket ?? this.#body).add(chunk),
      onOverrun: () => socket.noteOverrun(),
    });
  }

  get head(): ResponseHead | undefined {
    return this.#reader.head;
  }

  run(): Promise<HttpAnswer> {
    this.socket.client = this;
    this.call.onAbort = () => {
      this.fail(troupeError("CLOSED", "The client has gone."));
      this.socket.destroy();
    };
    this.#writer.begin(() => this.#advance());
    return this.#answer.promise;
  }

  /** If the exchange is a WebSocket, begins to close it with the code 1012, and returns true. */
  announceRestart(): boolean {
    this.#webSocket?.announceRestart();
    this.#onChange?.();
    return this.#webSocket !== undefined;
  }

  /** Does nothing if the exchange has ended. */
  fail(error: unknown): void {
    if (this.#ending) return;
    this.#ending = { kind: "failed", error };
    this.#answer.reject(error);
    this.#onChange?.();
    this.socket.destroy();
  }

  get hasEnded(): boolean {
    return this.#ending !== undefined;
  }

  received(bytes: Buffer): void {
    if (!this.#reader.read(bytes)) this.fail(new Error("The server has written something that is not HTTP."));
  }

  whenReady(acknowledge: () => void): void {
    this.#advance();
    this.#body.whenRoom(acknowledge);
  }

  wanted(): void {
    this.#writer.resume();
  }

  closed(): void {
    if (this.#ending) return;
    this.#reader.end();
    if (this.head && this.#reader.isComplete) return this.#complete(this.head);
    const missing = this.head ? "in the middle of its response" : "without a response";
    this.fail(new Error(`The server closed the connection ${missing}.`));
  }

  #onHead({ status, headers }: ResponseHead): void {
    if (status !== 101) return;
    if (headerIn(headers, "upgrade")?.toLowerCase() === "websocket") this.#webSocket = new WebSocketOutput(this.#body);
    this.#writer.tunnel();
  }

  /** Acts on what has been read and written so far. */
  #advance(): void {
    const { head } = this;
    if (this.#ending || !head) return;
    // A server may accept an upload at once, and read on. The body could no longer be read once the call is answered.
    const waitsForUpload = this.#writer.isUploading && head.status < 300;
    if (this.#reader.isComplete && !waitsForUpload) return this.#complete(head);
    // A response that ends within this turn of the event loop needs no stream.
    if (this.#isStreaming) this.#onChange?.();
    else setImmediate(() => this.#beginStream(head));
  }

  #complete(head: ResponseHead): void {
    const fitsWhole = this.#body.size <= MAX_WHOLE_BYTES && !this.#reader.trailers && !this.#reader.isUpgraded;
    if (fitsWhole && !this.#isStreaming) this.#answer.resolve(responseOf(head, this.#body.take(MAX_WHOLE_BYTES)));
    else this.#beginStream(head);
    this.#ending = { kind: "complete" };
    this.#onChange?.();
    this.socket.endExchange(this.#writer.isComplete);
  }

  #beginStream(head: ResponseHead): void {
    if (this.#isStreaming || this.#ending) return;
    this.#isStreaming = true;
    this.#answer.resolve(this.#parts(head));
  }

  async *#parts(head: ResponseHead): AsyncGenerator<HttpResponse | Uint8Array, string[] | undefined> {
    yield responseOf(head, this.#body.take());
    while (this.#body.size > 0 || !this.#ending) {
      if (this.#body.size === 0) {
        await this.#nextChange();
      } else {
        this.socket.noteActivity();
        yield this.#body.take();
      }
    }
    if (this.#ending.kind === "failed") throw this.#ending.error;
    return this.#reader.trailers;
  }

  #nextChange(): Promise<void> {
    return new Promise((resolve) => {
      this.#onChange = resolve;
    });
  }
}

function responseOf({ status, headers, statusText }: ResponseHead, body: Buffer): HttpResponse {
  return [status, headers, body, statusText];
}
