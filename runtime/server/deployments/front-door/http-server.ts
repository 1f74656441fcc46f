import { createServer, IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { MAX_HEADER_BYTES } from "../../../contracts/limits";
import { tokensOf } from "./headers";
import { respondAndClose } from "./own-answers";
import { bodySizeOf } from "./request-bodies";
import { Tunnel } from "./tunnel";

const SERVER_OPTIONS = {
  // Node's own limit on the time to receive a request would cut long uploads short.
  requestTimeout: 0,
  headersTimeout: 60_000,
  // A request fails if it is sent on a connection just as the server closes that. So idle connections are kept for
  // longer than proxies keep them, which is commonly a minute. Node's own 5 s also catch out a client that has been busy.
  keepAliveTimeout: 90_000,
  // On a quiet stream or socket, only TCP's probes find a client that has vanished without a word.
  keepAlive: true,
  keepAliveInitialDelay: 60_000,
  maxHeaderSize: MAX_HEADER_BYTES,
  // The front door checks the Host header itself, so that it can say what is wrong.
  requireHostHeader: false,
};

/** What the server hands its connections and requests to. */
export interface Reception {
  /** Gives the socket on which to speak HTTP, which may be one that wraps the given socket in TLS. */
  admit(socket: Socket): Socket;
  /** Whether the response to an earlier request on the socket is still under way. */
  isAnswering(socket: Socket): boolean;
  /** `tunnel` is given for a request that asks for another protocol. */
  serve(response: ServerResponse, tunnel?: Tunnel): void;
}

/** Node's HTTP server, set up so that every kind of request reaches `reception` in the same way. */
export function createHttpServer(reception: Reception): Server {
  const serve = (_request: IncomingMessage, response: ServerResponse): void => reception.serve(response);
  const server = createServer({ ...SERVER_OPTIONS, IncomingMessage: requestClassFor(reception) }, serve);
  // Node would drop the headers past its count in silence. Their total size is limited already.
  server.maxHeadersCount = 0;
  // With this listener, Node leaves it to the front door to send `100 Continue`.
  server.on("checkContinue", serve);
  server.on("upgrade", (request: IncomingMessage, _socket, head: Buffer) => {
    const tunnel = openTunnel(request, head);
    if (tunnel) reception.serve(tunnel.response, tunnel);
  });
  server.on("connect", (request: IncomingMessage, _socket, head: Buffer) => {
    const tunnel = openTunnel(request, head);
    if (tunnel) respondAndClose(tunnel.response, 501, "This server is no proxy, and takes no CONNECT.");
  });

  // Each new connection is wrapped in TLS or not, so that a change of `tls` needs no new listener and drops nobody.
  const [speakHttp] = server.listeners("connection") as [(this: Server, socket: Socket) => void];
  server.off("connection", speakHttp);
  server.on("connection", (socket: Socket) => speakHttp.call(server, reception.admit(socket)));
  return server;
}

function openTunnel(request: IncomingMessage, head: Buffer): Tunnel | undefined {
  try {
    return new Tunnel(request, head);
  } catch {
    // The socket still belongs to an earlier response, and Node has stopped serving it.
    request.socket.destroy();
    return undefined;
  }
}

/**
 * Node takes a socket out of HTTP whenever a request's `upgrade` is true, even if a body is still to come. Node 20 has no
 * option to choose, so this class makes the property false for the requests that are better served as ordinary ones.
 */
function requestClassFor(reception: Reception): typeof IncomingMessage {
  const isWorthUpgrading = (request: IncomingMessage): boolean =>
    request.httpVersion === "1.1" &&
    bodySizeOf(request) === 0 &&
    // curl and Java's client offer HTTP/2 in this way with ordinary requests.
    !tokensOf(request.headers.upgrade ?? "").includes("h2c") &&
    !reception.isAnswering(request.socket);

  return class FrontDoorRequest extends IncomingMessage {
    /** It has no initialiser, because Node's constructor sets it. */
    declare private isUpgrade: boolean;

    get upgrade(): boolean {
      this.isUpgrade &&= this.method === "CONNECT" || isWorthUpgrading(this);
      return this.isUpgrade;
    }

    set upgrade(isUpgrade: boolean) {
      this.isUpgrade = isUpgrade;
    }
  };
}
