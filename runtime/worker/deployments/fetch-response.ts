import { setImmediate as nextTurn } from "node:timers/promises";
import { isUint8Array } from "node:util/types";
import { ignore } from "../../base/deferred";
import {
  headerIn,
  type HttpAnswer,
  type HttpRequest,
  type HttpResponse,
  MAX_WHOLE_BYTES,
} from "../../contracts/deployments/http";
import { toJson } from "../../contracts/values/json";
import type { IncomingCall } from "../../rpc/incoming-call";
import { isStillEncoded, wasDecodedByFetch } from "./content-encoding";

// Turns what a `fetch` handler returns into the front door's form of a response.

/** A response of more chunks than this is streamed, however small they are. */
const MAX_WHOLE_CHUNKS = 64;

const TEXT_HEADERS = ["content-type", "text/plain; charset=utf-8"];
const NO_WEBSOCKETS =
  "This deployment takes no WebSockets at this path: its fetch handler has answered as it would an ordinary request. " +
  'To hand one to an actor, return upgrade(request, actor) from "troupe/serve". Or deploy a Node server with ws or socket.io.\n';

/** The answer to a request that cannot be made into a `Request`. Nothing for any other request. */
export function refusalOf(call: IncomingCall): HttpResponse | undefined {
  const [method] = call.args as HttpRequest;
  if (method !== "TRACE") return undefined;
  const headers = [...TEXT_HEADERS, "allow", "GET, HEAD, POST, PUT, PATCH, DELETE, OPTIONS"];
  return [405, headers, "A fetch handler cannot take a TRACE request.\n"];
}

/** A handler may return a `Response`, a string, bytes, nothing, or any other value, which is sent as JSON. */
export function toHttpResponse(value: unknown, call: IncomingCall): HttpAnswer | Promise<HttpAnswer> {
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

export function asksForWebSocket(call: IncomingCall): boolean {
  const [, , headers, body] = call.args as HttpRequest;
  return body === "upgrade" && /\bwebsocket\b/i.test(headerIn(headers, "upgrade") ?? "");
}

async function fromResponse(response: Response, call: IncomingCall): Promise<HttpAnswer> {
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
