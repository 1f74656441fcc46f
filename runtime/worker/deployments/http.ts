import { setImmediate as nextTurn } from "node:timers/promises";
import { ignore } from "../../base/deferred";
import type { HttpRequest, HttpResponse } from "../../contracts/deployments/http";
import { toJson } from "../../contracts/values/json";
import type { IncomingCall } from "../../rpc/incoming-call";

/** A response that is complete within one turn of the event loop, and no larger than this, goes in one piece. */
const WHOLE_BYTES = 256 * 1024;

let CallRequest: (new (url: string, init: RequestInit) => Request & { call: IncomingCall }) | undefined;

export function toRequest(call: IncomingCall): Request {
  const [method, url, flatHeaders, given] = call.args as HttpRequest;
  // Defined on first use, since that is what makes Node load its implementation. A signal is costly to make and most
  // handlers never look at it, so the call's own is handed out on demand.
  CallRequest ??= class extends Request {
    call!: IncomingCall;
    static {
      Object.defineProperty(this.prototype, "signal", {
        get(this: { call: IncomingCall }) {
          return this.call.signal;
        },
      });
    }
  };
  const body = typeof given === "number" ? bodyFromFrontDoor(call, given) : given;
  const request = new CallRequest(url, body ? { method, body, duplex: "half" } : { method });
  request.call = call;
  const { headers } = request;
  for (let index = 0; index < flatHeaders.length; index += 2) {
    headers.append(flatHeaders[index] as string, flatHeaders[index + 1] as string);
  }
  return request;
}

/** It asks for a chunk only when the handler reads one, so a slow handler slows the client down. */
function bodyFromFrontDoor({ replyChannel }: IncomingCall, id: number): ReadableStream<Uint8Array> {
  const pull = async (controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
    const chunk = (await replyChannel.request?.("readBody", id)) as Uint8Array | null;
    if (chunk) controller.enqueue(chunk);
    else controller.close();
  };
  return new ReadableStream({ pull }, { highWaterMark: 0 });
}

type Answer = HttpResponse | AsyncIterable<HttpResponse | Uint8Array>;

/** A handler may return a `Response`, a string, bytes, nothing, or any other value, which is sent as JSON. */
export function toHttpResponse(value: unknown, call: IncomingCall): Answer | Promise<Answer> {
  if (typeof value === "string") return [200, ["content-type", "text/plain; charset=utf-8"], value];
  if (value === undefined) return [204, [], null];
  if (value instanceof Uint8Array) return [200, ["content-type", "application/octet-stream"], value];
  if (value instanceof Response) return fromResponse(value, call);
  if (typeof value === "object" && value !== null && Symbol.asyncIterator in value) {
    throw new TypeError("To stream over HTTP, return a Response whose body is the stream.");
  }
  return [200, ["content-type", "application/json"], toJson(value)];
}

async function fromResponse(response: Response, call: IncomingCall): Promise<Answer> {
  // `fetch` has already decoded the body of a response that is being passed on.
  const isStale = (name: string): boolean =>
    response.type !== "default" && (name === "content-encoding" || name === "content-length");
  const headers = [...response.headers].filter(([name]) => !isStale(name)).flat();
  if (!response.body) return [response.status, headers, null];

  const reader = (response.body as ReadableStream<Uint8Array | string>).getReader();
  const read = async (): Promise<Uint8Array | null> => {
    const { done, value } = await reader.read();
    return done ? null : typeof value === "string" ? Buffer.from(value) : value;
  };
  const chunks: Uint8Array[] = [];
  const turn = nextTurn();
  let reading = read();
  for (let size = 0, chunk; size < WHOLE_BYTES && chunks.length < 64; size += chunk.length, reading = read()) {
    chunk = await Promise.race([reading, turn]);
    if (chunk === null) return [response.status, headers, Buffer.concat(chunks)];
    if (!chunk) break;
    chunks.push(chunk);
  }

  const cancel = (): void => void reader.cancel().catch(ignore);
  if (call.signal.aborted) cancel();
  call.signal.addEventListener("abort", cancel);
  reading.catch(ignore);
  return (async function* () {
    yield [response.status, headers, Buffer.concat(chunks)] satisfies HttpResponse;
    for (let chunk = await reading; chunk; chunk = await read()) yield chunk;
  })();
}
