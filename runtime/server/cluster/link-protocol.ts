import type { Http2Session, IncomingHttpHeaders } from "node:http2";
import type { Duplex } from "node:stream";
import { ignore } from "../../base/deferred";
import type { RuntimeAddress } from "../../storage/workspace";

// The link between the runtime and the agent of one allocation. The agent dials, but then serves HTTP/2 on that connection
// and the runtime is its client. So each byte stream below is an HTTP/2 stream, with flow control of its own.

/** What the runtime asks, in a stream's header, and what it is answered, in the response's. */
export interface LinkRequests {
  hello: [{ root: string; control: Pick<RuntimeAddress, "url" | "token"> }, { host: string; gpuIds: string[] }];
  /** The response is the worker's output, with its `Exit` as a trailer. Ending the request kills it. */
  start: [{ id: string; env: Record<string, string | undefined> }, object];
  /** The worker's pipe to the runtime. */
  pipe: [{ id: string }, object];
  /** One caller's connection to the worker. */
  call: [{ id: string }, object];
  /** Answered when a worker has a connection to make: to a worker's socket or, without one, to the control port. */
  accept: [object, { socket?: string | undefined }];
}

export interface Credential {
  readonly host: string;
  readonly port: number;
  readonly id: string;
  readonly key: string;
}

/** Holds a `Credential`, as JSON. */
export const CREDENTIAL_VARIABLE = "TROUPE_CREDENTIAL";

/** The key exchange keeps a recorded link secret even from those who later read the key in the engine's job list. */
export const LINK_TLS = {
  ciphers: "ECDHE-PSK-CHACHA20-POLY1305",
  minVersion: "TLSv1.2",
  maxVersion: "TLSv1.2",
} as const;

export const SESSION_OPTIONS = { settings: { initialWindowSize: 4 * 2 ** 20 }, maxSessionMemory: 4096 };
const SESSION_WINDOW_BYTES = 64 * 2 ** 20;
const HEARTBEAT_MS = 5000;
/** Counted in beats and not in time, so that a side that was itself asleep does not blame the other. */
const MAX_SILENT_BEATS = 6;

export function headersFor(message: object): { "x-troupe": string } {
  return { "x-troupe": encodeURIComponent(JSON.stringify(message)) };
}

export function messageIn(headers: IncomingHttpHeaders): unknown {
  return JSON.parse(decodeURIComponent(String(headers["x-troupe"] ?? "{}")));
}

/** Ends the session when the other side has fallen silent, as it does when a network is cut. */
export function tend(session: Http2Session, socket: { readonly bytesRead: number }): void {
  let silentBeats = 0;
  let bytesRead = 0;
  const beat = (): void => {
    silentBeats = socket.bytesRead > bytesRead ? 0 : silentBeats + 1;
    bytesRead = socket.bytesRead;
    if (silentBeats >= MAX_SILENT_BEATS) session.destroy();
    else if (!session.destroyed) session.ping(ignore);
  };
  const heartbeat = setInterval(beat, HEARTBEAT_MS).unref();
  session.on("error", ignore).on("close", () => clearInterval(heartbeat));
  session.setLocalWindowSize(SESSION_WINDOW_BYTES);
}

/** Joins two streams. When one has gone, the other still gets all that it had sent. */
export function bridge(a: Duplex, b: Duplex): void {
  for (const [from, to] of [
    [a, b],
    [b, a],
  ] as const) {
    from.on("error", ignore).on("close", () => to.end().resume());
    from.pipe(to);
  }
}
