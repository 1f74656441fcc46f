import { setImmediate as nextTurn } from "node:timers/promises";
import { isUint8Array } from "node:util/types";
import { ignore } from "../../base/deferred";
import { headerIn, type HttpRequest, type HttpResponse } from "../../contracts/deployments/http";
import { toJson } from "../../contracts/values/json";
import type { IncomingCall } from "../../rpc/incoming-call";
import { isStillEncoded, noteFetchedBodies, wasDecodedByFetch } from "./content-encoding";

// Converts between the front door's form of a request or response and the `Request` and `Response` of a handler.

/** A response goes to the front door in one piece if it ends within one turn of the event loop and within these limits. */
const MAX_WHOLE_BYTES = 256 * 1024;
const MAX_WHOLE_CHUNKS = 64;

const TEXT_HEADERS = ["content-type", "text/plain; charset=utf-8"];
const NO_WEBSOCKETS =
  "This deployment takes no WebSockets at this path: its fetch handler has answered as it would an ordinary request. " +
  "To take them, deploy a Node server that does, such as one with ws or socket.io.\n";

type CallRequestClass = new (url: string, init: RequestInit) => Request & { call: IncomingCall };

/** Defined on first use, because naming `Request` makes Node load its implementation of `fetch`. */
let CallRequest: CallRequestClass | undefined;

/**
 * A `Request` whose signal is that of its call. A signal is costly to make and most handlers never look at it, so it is
 * not passed to the constructor, but made when the handler asks.
 */
function defineCallRequest(): CallRequestClass {
  return class CallRequest extends Request {
    call!: IncomingCall;
    static {
      Object.defineProperty(this.prototype, "signal", {
        get(this: { call: IncomingCall }) {
          return this.call.signal;
        },
      });
    }
  };
}

/** The answer to a request that cannot be made into a `Request`. Nothing for any other request. */
export function refusalOf(call: IncomingCall): HttpResponse | undefined {
  if ((call.args as HttpRequest)[0] !== "TRACE") return undefined;
  const headers = [...TEXT_HEADERS, "allow", "GET, HEAD, POST, PUT, PATCH, DELETE, OPTIONS"];
  return [405, headers, "A fetch handler cannot take a TRACE request.\n"];
}

export function toRequest(call: IncomingCall): Request {
  const [method, url, flatHeaders, givenBody, ends] = call.args as HttpRequest;
  const takesBody = method !== "GET" && method !== "HEAD" && givenBody !== "upgrade";
  if (!CallRequest) {
    CallRequest = defineCallRequest();
    noteFetchedBodies();
  }
  const body = takesBody && (givenBody === "streamed" ? streamedBody(call) : givenBody);
  const request = new CallRequest(url, body ? { method, body, duplex: "half" } : { method });
  request.call = call;
  const { headers } = request;
  for (let index = 0; index < flatHeaders.length; index += 2) {
    headers.append(flatHeaders[index] as string, flatHeaders[index + 1] as string);
  }
  if (givenBody && !takesBody) headers.delete("content-length");
  if (ends) addForwardedHeaders(headers, url, ends[0]);
  return request;
}

/** A `Request` has no socket to ask, so its headers tell of the client, as they would behind any proxy. */
function addForwardedHeaders(headers: Headers, url: string, clientAddress: string): void {
  const schemeEnd = url.indexOf("://");
  const hostStart = schemeEnd + "://".length;
  headers.append("x-forwarded-for", clientAddress);
  if (!headers.has("x-forwarded-proto")) headers.append("x-forwarded-proto", url.slice(0, schemeEnd));
  if (!headers.has("x-forwarded-host")) {
    headers.append("x-forwarded-host", url.slice(hostStart, url.indexOf("/", hostStart)));
  }
}

/** A `fetch` handler's second argument. It has the shape that `@hono/node-server` gives `c.env`, as far as the socket goes. */
export function toBindings(call: IncomingCall): { incoming: { socket: object } } {
  const [, url, , , ends] = call.args as HttpRequest;
  const socket = {
    remoteAddress: ends?.[0],
    remotePort: ends?.[1],
    remoteFamily: ends && (ends[0].includes(":") ? "IPv6" : "IPv4"),
    localAddress: ends?.[2],
    localPort: ends?.[3],
    encrypted: url.startsWith("https:"),
  };
  return { incoming: { socket } };
}

/** The stream asks for a chunk only when the handler reads one, so a slow handler slows the client down. */
function streamedBody(call: IncomingCall): ReadableStream<Uint8Array> {
  const pull = async (controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
    const chunk = await call.read();
    if (chunk) controller.enqueue(chunk);
    else controller.close();
  };
  return new ReadableStream({ pull }, { highWaterMark: 0 });
}

/** A whole response, or a stream of its head and then its further chunks. */
type WholeOrStreamed = HttpResponse | AsyncIterable<HttpResponse | Uint8Array>;

/** A handler may return a `Response`, a string, bytes, nothing, or any other value, which is sent as JSON. */
export function toHttpResponse(value: unknown, call: IncomingCall): WholeOrStreamed | Promise<WholeOrStreamed> {
  if (asksForWebSocket(call) && (!isResponse(value) || value.ok)) {
    if (isResponse(value)) value.body?.cancel().catch(ignore);
    return [400, TEXT_HEADERS, NO_WEBSOCKETS];
  }
  if (typeof value === "string") return [200, TEXT_HEADERS, value];
  if (value === undefined) return [204, [], null];
  if (value instanceof Uint8Array) return [200, ["content-type", "application/octet-stream"], value];
  if (isResponse(value)) return fromResponse(value, call);
  if (typeof value === "object" && value !== null && Symbol.asyncIterator in value) {
    throw new TypeError("To stream over HTTP, return a Response whose body is the stream.");
  }
  return [200, ["content-type", "application/json"], toJson(value)];
}

/** `instanceof` would miss Node's own responses once `@hono/node-server` has replaced the global class, and undici's. */
export function isResponse(value: unknown): value is Response {
  return (value as { [Symbol.toStringTag]?: unknown } | null | undefined)?.[Symbol.toStringTag] === "Response";
}

function asksForWebSocket(call: IncomingCall): boolean {
  const [, , headers, body] = call.args as HttpRequest;
  return body === "upgrade" && /\bwebsocket\b/i.test(headerIn(headers, "upgrade") ?? "");
}

async function fromResponse(response: Response, call: IncomingCall): Promise<WholeOrStreamed> {
  // The order matters: the light `Response` of `@hono/node-server` forgets changes to its headers when its body is read.
  const { status, headers: givenHeaders, statusText, body } = response;
  if (status === 0) throw new TypeError("The handler has returned Response.error(), which cannot be sent.");
  let headers: string[] = [];
  let encoding: string | undefined;
  for (const [name, value] of givenHeaders) {
    headers.push(name, value);
    if (name === "content-encoding") encoding = value;
  }
  const wasDecoded = wasDecodedByFetch(response, encoding);
  if (wasDecoded) headers = withoutEncoding(headers);
  if (!body) return [status, headers, null, statusText];

  const reader = (body as ReadableStream<unknown>).getReader();
  const read = async (): Promise<Uint8Array | null> => {
    const { done, value } = await reader.read();
    if (done) return null;
    if (isUint8Array(value)) return value;
    if (typeof value === "string") return Buffer.from(value);
    throw new TypeError("A response's stream has given a chunk that is neither a Uint8Array nor a string.");
  };
  const headWith = (chunks: Uint8Array[], isWhole: boolean): HttpResponse => {
    const bytes = Buffer.concat(chunks);
    const isStale = encoding !== undefined && wasDecoded === undefined && !isStillEncoded(bytes, isWhole, encoding);
    return [status, isStale ? withoutEncoding(headers) : headers, bytes, statusText];
  };

  // First gather what is ready at once. Most bodies end here, and then need no stream.
  const chunks: Uint8Array[] = [];
  const turnIsOver = nextTurn();
  let size = 0;
  let pendingRead = read();
  while (size < MAX_WHOLE_BYTES && chunks.length < MAX_WHOLE_CHUNKS) {
    const chunk = await Promise.race([pendingRead, turnIsOver]);
    if (chunk === null) return headWith(chunks, true);
    if (!chunk) break;
    chunks.push(chunk);
    size += chunk.length;
    pendingRead = read();
  }

  const cancel = (): void => {
    reader.cancel().catch(ignore);
  };
  if (call.signal.aborted) cancel();
  call.signal.addEventListener("abort", cancel);

  // Where only the bytes can tell whether they are encoded, the head has to wait for the first of them.
  while (wasDecoded === undefined && size === 0) {
    const chunk = await pendingRead;
    if (chunk === null) return headWith(chunks, true);
    chunks.push(chunk);
    size += chunk.length;
    pendingRead = read();
  }
  // If the client leaves early, the generator below never awaits this read.
  pendingRead.catch(ignore);

  async function* parts(): AsyncGenerator<HttpResponse | Uint8Array> {
    yield headWith(chunks.splice(0), false);
    for (let chunk = await pendingRead; chunk; chunk = await read()) yield chunk;
  }
  return parts();
}

/** Drops the two headers that describe a body as it was before `fetch` decoded it. */
function withoutEncoding(headers: readonly string[]): string[] {
  return headers.filter((_, index) => {
    const name = headers[index - (index % 2)];
    return name !== "content-encoding" && name !== "content-length";
  });
}
