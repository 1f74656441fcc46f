import type { Http2Session, IncomingHttpHeaders } from "node:http2";
import type { Duplex } from "node:stream";
import { ignore } from "../../base/deferred";
import type { RuntimeAddress } from "../../storage/workspace";

// The link is the one connection between the runtime and the node agent of an allocation. The agent dials, but then
// serves HTTP/2 on that connection, with the runtime as its client. Each pipe or socket that crosses the link is an
// HTTP/2 stream, and so has flow control of its own.

/** The kinds of stream that the runtime opens. Each side sends one message, as JSON in a header, and then bytes. */
export interface LinkStreams {
  /** The first stream of a link. */
  hello: { request: HelloRequest; response: { host: string; gpuIds: string[] } };
  /** Starts a worker. The response is its output, with its `ProcessExit` as a trailer. Ending the request kills the worker. */
  start: { request: { id: string; env: Record<string, string | undefined> }; response: object };
  /** A worker's pipe to the runtime. */
  pipe: { request: { id: string }; response: object };
  /** One caller's connection to a worker. */
  call: { request: { id: string }; response: object };
  /**
   * A connection that a worker makes: to another worker's `socket` or, without one, to the control port. An HTTP/2 server
   * cannot open a two-way stream, so the runtime keeps one of these open, and the agent answers when it needs one.
   */
  accept: { request: object; response: { socket?: string | undefined } };
}

export type StreamKind = keyof LinkStreams;
export type LinkRequest<Kind extends StreamKind> = LinkStreams[Kind]["request"];
export type LinkResponse<Kind extends StreamKind> = LinkStreams[Kind]["response"];

export interface HelloRequest {
  /** The workspace's folder on the runtime's machine. */
  readonly root: string;
  readonly control: Pick<RuntimeAddress, "url" | "token">;
}

/** Where an agent is to dial, and its pre-shared key. */
export interface Credential {
  readonly host: string;
  readonly port: number;
  readonly id: string;
  /** In hexadecimal. */
  readonly key: string;
}

/** The variable in which an agent gets its `Credential`, as JSON. */
export const CREDENTIAL_VARIABLE = "TROUPE_CREDENTIAL";

/** The cipher has a key exchange, so a recorded link stays secret from someone who reads its key in Ray's job list. */
export const LINK_TLS = {
  ciphers: "ECDHE-PSK-CHACHA20-POLY1305",
  minVersion: "TLSv1.2",
  maxVersion: "TLSv1.2",
} as const;

export const SESSION_OPTIONS = { settings: { initialWindowSize: 4 * 2 ** 20 }, maxSessionMemory: 4096 };
const SESSION_WINDOW_BYTES = 64 * 2 ** 20;
const HEARTBEAT_MS = 5000;
/** Silence is counted in beats and not in time, so that a side which was itself asleep does not blame the other. */
const MAX_SILENT_BEATS = 6;

export function headersFor(message: object): { "x-troupe": string } {
  return { "x-troupe": encodeURIComponent(JSON.stringify(message)) };
}

export function messageIn(headers: IncomingHttpHeaders): unknown {
  return JSON.parse(decodeURIComponent(String(headers["x-troupe"] ?? "{}")));
}

/**
 * Sets up either end of a link. Besides widening the session's window, this starts a heartbeat that ends the session
 * when the other side falls silent, as it does when a network is cut.
 */
export function setUpSession(session: Http2Session, socket: { readonly bytesRead: number }): void {
  let silentBeats = 0;
  let bytesRead = 0;
  const beat = (): void => {
    silentBeats = socket.bytesRead > bytesRead ? 0 : silentBeats + 1;
    bytesRead = socket.bytesRead;
    if (silentBeats >= MAX_SILENT_BEATS) session.destroy();
    else if (!session.destroyed) session.ping(ignore);
  };
  const heartbeat = setInterval(beat, HEARTBEAT_MS).unref();
  session.on("error", ignore);
  session.on("close", () => clearInterval(heartbeat));
  session.setLocalWindowSize(SESSION_WINDOW_BYTES);
}

/** Joins two streams in both directions. When one closes, the other still gets everything that was sent before. */
export function bridge(a: Duplex, b: Duplex): void {
  pipeOneWay(a, b);
  pipeOneWay(b, a);
}

function pipeOneWay(from: Duplex, to: Duplex): void {
  from.on("error", ignore);
  // `to` has lost its reader, and would never close while it holds unread bytes.
  from.on("close", () => to.end().resume());
  from.pipe(to);
}
