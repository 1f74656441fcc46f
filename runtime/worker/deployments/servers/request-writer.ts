import { headerIn, type HttpRequest } from "../../../contracts/deployments/http";
import type { IncomingCall } from "../../../rpc/incoming-call";
import type { MemorySocket } from "./memory-socket";

const LINE_END = Buffer.from("\r\n");
const LAST_CHUNK = Buffer.from("0\r\n\r\n");

/** Writes a request from the front door into a socket as HTTP/1.1, no faster than the server reads it. */
export class RequestWriter {
  /** Whether the server has been given all of the request. An upgraded connection has no end to wait for. */
  isComplete = false;
  /** Whether a streamed body is still on its way to the server. */
  isUploading = false;
  #isChunked = false;
  #onWanted: (() => void) | undefined;

  constructor(
    private readonly call: IncomingCall,
    private readonly socket: MemorySocket,
  ) {}

  /** `onComplete` is called only for a body that is streamed. */
  begin(onComplete: () => void): void {
    const request = this.call.args as HttpRequest;
    const [, , headers, body] = request;
    this.isUploading = body === "streamed";
    this.#isChunked = this.isUploading && headerIn(headers, "content-length") === undefined;
    this.isComplete = typeof body !== "string";
    const head = Buffer.from(headOf(request, this.#isChunked), "latin1");
    this.socket.send(body instanceof Uint8Array ? Buffer.concat([head, body]) : head);
    // When the input breaks, the server has to see that, as it would see a connection break.
    if (body === "streamed") this.#copyBody().then(onComplete, () => this.socket.destroy());
  }

  /** Once the server has agreed to an upgrade, passes on all that the client sends. */
  tunnel(): void {
    this.#copyInput().then(
      () => this.socket.push(null),
      () => this.socket.destroy(),
    );
  }

  /** The server has room for more. */
  resume(): void {
    this.#onWanted?.();
  }

  async #copyBody(): Promise<void> {
    await this.#copyInput();
    if (this.#isChunked) this.socket.send(LAST_CHUNK);
    this.isComplete = true;
    this.isUploading = false;
  }

  async #copyInput(): Promise<void> {
    for (let chunk = await this.call.read(); chunk; chunk = await this.call.read()) {
      if (chunk.length === 0) continue;
      const hasRoom = this.socket.send(this.#isChunked ? framed(chunk) : chunk);
      if (hasRoom) continue;
      await new Promise<void>((resolve) => {
        this.#onWanted = resolve;
      });
    }
  }
}

function headOf([method, url, headers, body]: HttpRequest, isChunked: boolean): string {
  const pathStart = url.indexOf("/", url.indexOf("//") + 2);
  let head = `${method} ${url.slice(pathStart)} HTTP/1.1\r\n`;
  for (let index = 0; index < headers.length; index += 2) {
    head += `${headers[index] as string}: ${headers[index + 1] as string}\r\n`;
  }
  if (isChunked) head += "transfer-encoding: chunked\r\n";
  const lacksLength = body instanceof Uint8Array && headerIn(headers, "content-length") === undefined;
  if (lacksLength) head += `content-length: ${body.length}\r\n`;
  return `${head}\r\n`;
}

function framed(chunk: Uint8Array): Buffer {
  return Buffer.concat([Buffer.from(`${chunk.length.toString(16)}\r\n`), chunk, LINE_END]);
}
