import { setImmediate as nextTurn } from "node:timers/promises";
import { ignore } from "../../base/deferred";
import type { HttpRequest, HttpResponse } from "../../contracts/deployments/http";
import { toJson } from "../../contracts/values/json";
import type { IncomingCall } from "../../rpc/incoming-call";

// Converts between the front door's form of a request or response and the `Request` and `Response` of a handler.

/** A response goes to the front door in one piece if it ends within one turn of the event loop and within these limits. */
const MAX_WHOLE_BYTES = 256 * 1024;
const MAX_WHOLE_CHUNKS = 64;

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

export function toRequest(call: IncomingCall): Request {
  const [method, url, flatHeaders, givenBody] = call.args as HttpRequest;
  const body = givenBody === "streamed" ? streamedBody(call) : givenBody === "upgrade" ? null : givenBody;
  CallRequest ??= defineCallRequest();
  const request = new CallRequest(url, body ? { method, body, duplex: "half" } : { method });
  request.call = call;
  const { headers } = request;
  for (let index = 0; index < flatHeaders.length; index += 2) {
    headers.append(flatHeaders[index] as string, flatHeaders[index + 1] as string);
  }
  return request;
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
  if (typeof value === "string") return [200, ["content-type", "text/plain; charset=utf-8"], value];
  if (value === undefined) return [204, [], null];
  if (value instanceof Uint8Array) return [200, ["content-type", "application/octet-stream"], value];
  if (value instanceof Response) return fromResponse(value, call);
  if (typeof value === "object" && value !== null && Symbol.asyncIterator in value) {
    throw new TypeError("To stream over HTTP, return a Response whose body is the stream.");
  }
  return [200, ["content-type", "application/json"], toJson(value)];
}

async function fromResponse(response: Response, call: IncomingCall): Promise<WholeOrStreamed> {
  const { status } = response;
  const headers = flatHeadersOf(response);
  if (!response.body) return [status, headers, null];

  const reader = (response.body as ReadableStream<Uint8Array | string>).getReader();
  const read = async (): Promise<Uint8Array | null> => {
    const { done, value } = await reader.read();
    if (done) return null;
    return typeof value === "string" ? Buffer.from(value) : value;
  };

  // First gather what is ready at once. Most bodies end here, and then need no stream.
  const chunks: Uint8Array[] = [];
  const turnIsOver = nextTurn();
  let size = 0;
  let pendingRead = read();
  while (size < MAX_WHOLE_BYTES && chunks.length < MAX_WHOLE_CHUNKS) {
    const chunk = await Promise.race([pendingRead, turnIsOver]);
    if (chunk === null) return [status, headers, Buffer.concat(chunks)];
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
  // If the client leaves early, the generator below never awaits this read.
  pendingRead.catch(ignore);

  async function* parts(): AsyncGenerator<HttpResponse | Uint8Array> {
    yield [status, headers, Buffer.concat(chunks)];
    for (let chunk = await pendingRead; chunk; chunk = await read()) yield chunk;
  }
  return parts();
}

function flatHeadersOf(response: Response): string[] {
  // A handler may pass on a response that it has fetched. `fetch` has decoded that body, so two headers no longer fit it.
  const isFetched = response.type !== "default";
  const flat: string[] = [];
  for (const [name, value] of response.headers) {
    const isStale = isFetched && (name === "content-encoding" || name === "content-length");
    if (!isStale) flat.push(name, value);
  }
  return flat;
}
