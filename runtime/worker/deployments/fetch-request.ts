import type { HttpRequest } from "../../contracts/deployments/http";
import type { IncomingCall } from "../../rpc/incoming-call";
import { noteFetchedBodies } from "./content-encoding";
import { allowInlineBodies } from "./inline-body";

// Turns the front door's form of a request into the arguments of a `fetch` handler.

type CallRequestClass = new (url: string, init: RequestInit) => Request & { call: IncomingCall };

/** Defined on first use, because naming `Request` makes Node load its implementation of `fetch`. */
let CallRequest: CallRequestClass | undefined;
let addInlineBody: ReturnType<typeof allowInlineBodies>;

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
  const [method, url, flatHeaders, givenBody, ends] = call.args as HttpRequest;
  const takesBody = method !== "GET" && method !== "HEAD" && givenBody !== "upgrade";
  if (!CallRequest) {
    CallRequest = defineCallRequest();
    addInlineBody = allowInlineBodies(CallRequest.prototype as Request);
    noteFetchedBodies();
  }
  const body = takesBody && (givenBody === "streamed" ? streamedBody(call) : givenBody);
  const isInline = body instanceof Uint8Array && addInlineBody !== undefined;
  const request = new CallRequest(url, body && !isInline ? { method, body, duplex: "half" } : { method });
  if (isInline) addInlineBody?.(request, body);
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
