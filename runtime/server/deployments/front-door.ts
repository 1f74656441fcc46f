import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { type AddressInfo, isIPv6, type Socket } from "node:net";
import { finished } from "node:stream/promises";
import { settlesWithin } from "../../base/deferred";
import { messageOf } from "../../base/thrown";
import type { HttpConfig } from "../../contracts/config";
import { httpOptions } from "../../contracts/deployments/options";
import { troupeError } from "../../contracts/errors/errors";
import { MAX_HEADER_BYTES } from "../../contracts/limits";
import type { Router } from "../../rpc/router";
import type { ClientConnections } from "./client-connections";
import { forward, respondWithError, type Upstream } from "./exchange";
import type { MetricsPage } from "./prometheus";
import { acceptBody } from "./request-bodies";

const DEFAULTS = httpOptions.defaults;

const SERVER_OPTIONS = {
  // Node's own limit on the time to receive a request would cut long uploads short.
  requestTimeout: 0,
  headersTimeout: 60_000,
  // A request fails if it is sent on a connection just as the server closes that. So idle connections are kept for
  // longer than proxies keep them, which is commonly a minute. Node's own 5 s also catch out a client that has been busy.
  keepAliveTimeout: 90_000,
  maxHeaderSize: MAX_HEADER_BYTES,
};

/** An application as the front door sees it: a route, and the deployment that serves the paths under it. */
export interface Mount extends Upstream {
  readonly route: string;
  readonly router: Router;
  /** The deployment's options of these names. */
  readonly stripRoute: boolean;
  readonly sticky: boolean;
}

/**
 * The HTTP server in front of all applications. It finds the application with the longest matching route, and sends the
 * request to a replica as a call, through the same kind of router that a deployment's handle uses.
 */
export class FrontDoor {
  #server: Server | undefined;
  #config: HttpConfig = {};
  #port = 0;
  /** The last Host header that passed the check. Nearly every request repeats it, and can skip the check. */
  #lastValidHost: string | undefined;
  /** Longest prefix first. A prefix is the route as it appears in a URL, and is empty for the route `/`. */
  #mounts: (Mount & { readonly prefix: string })[] = [];

  constructor(
    private readonly clients: ClientConnections,
    private readonly metrics: () => Promise<MetricsPage>,
  ) {}

  /** What the latest successful `open` was given, and the port that it took. Nothing before the first. */
  get address(): { readonly config: HttpConfig; readonly port: number } | undefined {
    return this.#server && { config: this.#config, port: this.#port };
  }

  /**
   * Listens where `config` says, and resolves with the port. If `config` names no port, the first free one is taken of
   * `lastPort`, the default port, and any port. If listening fails, this rejects and the old address stays in use.
   */
  async open(config: HttpConfig, lastPort: number | undefined): Promise<number> {
    const oldServer = this.#server;
    if (!oldServer || config.host !== this.#config.host || config.port !== this.#config.port) {
      // Closing frees the port at once. The requests under way still finish on the old server.
      oldServer?.close();
      const ports = config.port === undefined ? [lastPort ?? DEFAULTS.port, DEFAULTS.port, 0] : [config.port];
      try {
        await this.#listen(config.host, ports);
      } catch (cause) {
        if (oldServer) await this.#listen(this.#config.host, [this.#port, 0]);
        throw troupeError(
          "INVALID_CONFIG",
          `The front door cannot listen where "http" in troupe.json says: ${messageOf(cause)}.`,
          { cause },
        );
      }
    }
    this.#config = config;
    return this.#port;
  }

  /** Takes no more connections, and waits up to `limitMs` for the requests under way. */
  async close(limitMs: number): Promise<void> {
    const server = this.#server;
    if (!server) return;
    // Node closes only the connections that are idle when `close` is called. Others would be kept alive afterwards.
    const sweeper = setInterval(() => server.closeIdleConnections(), 10);
    await settlesWithin(once(server.close(), "close"), limitMs);
    clearInterval(sweeper);
  }

  /** Waits up to `limitMs` for the requests under way, and says how many of them got no answer, half of one, or an error. */
  async countUnanswered(limitMs: number): Promise<number> {
    const responses = this.clients.underWay;
    await settlesWithin(Promise.allSettled(responses.map((response) => finished(response))), limitMs);
    return responses.filter(({ writableFinished, statusCode }) => !writableFinished || statusCode >= 500).length;
  }

  urlOf(route: string): string {
    return `http://${this.#authority()}${encodePath(route)}`;
  }

  setMounts(mounts: readonly Mount[]): void {
    this.#mounts = mounts
      .map((mount) => ({ ...mount, prefix: mount.route === "/" ? "" : encodePath(mount.route) }))
      .sort((a, b) => b.prefix.length - a.prefix.length);
  }

  /** The host and port at which a client on this machine reaches the front door. */
  #authority(): string {
    const { host = DEFAULTS.host } = this.#config;
    const reachable = host === "0.0.0.0" || host === "::" ? "127.0.0.1" : host;
    return `${isIPv6(reachable) ? `[${reachable}]` : reachable}:${this.#port}`;
  }

  /** The authority of the URL that a handler sees: the Host header if that is valid, and else the front door's own. */
  #authorityFor(hostHeader = ""): string {
    if (hostHeader === this.#lastValidHost) return hostHeader;
    const isValid = /^[\w.-]+(:\d{1,5})?$/.test(hostHeader) && URL.canParse(`http://${hostHeader}`);
    if (!isValid) return this.#authority();
    this.#lastValidHost = hostHeader;
    return hostHeader;
  }

  /** Listens on the first of the ports that works. */
  async #listen(host: string | undefined, [port, ...fallbackPorts]: number[]): Promise<void> {
    const server = createServer(SERVER_OPTIONS, (request, response) => this.#serve(request, response));
    server.on("connection", (socket: Socket) => this.clients.admit(socket));
    try {
      await once(server.listen(port, host ?? DEFAULTS.host), "listening");
    } catch (error) {
      if (fallbackPorts.length === 0) throw error;
      return this.#listen(host, fallbackPorts);
    }
    server.on("error", (error) => console.error("The front door:", error));
    this.#server = server;
    this.#port = (server.address() as AddressInfo).port;
  }

  #serve(request: IncomingMessage, response: ServerResponse): void {
    const { url = "/", headers } = request;
    const { metricsPath, requestTimeoutS, maxBodyMb = DEFAULTS.maxBodyMb } = this.#config;
    if (metricsPath !== undefined && url.split("?", 1)[0] === encodePath(metricsPath)) {
      return this.#serveMetrics(response);
    }
    const mount = this.#mounts.find(({ prefix }) => isUnder(url, prefix));
    if (!mount) return this.#serveNotFound(response);

    // The handler sees paths from its own root, so an app works unchanged under any route.
    const rest = url.slice(mount.prefix.length);
    const handlerUrl = `http://${this.#authorityFor(headers.host)}${rest.startsWith("/") ? "" : "/"}${rest}`;
    acceptBody(request, response, maxBodyMb, (body, input) => {
      this.clients.hold(response);
      const handlerHeaders = [...request.rawHeaders, "x-forwarded-prefix", mount.prefix];
      forward([request.method ?? "GET", handlerUrl, handlerHeaders, body], response, mount, requestTimeoutS, input);
    });
  }

  #serveMetrics(response: ServerResponse): void {
    this.clients.hold(response);
    this.metrics().then(
      ({ contentType, text }) => response.writeHead(200, { "content-type": contentType }).end(text),
      (error: unknown) => respondWithError(response, 500, messageOf(error)),
    );
  }

  #serveNotFound(response: ServerResponse): void {
    const routes = this.#mounts.map(({ route }) => route).join(", ");
    const hint = routes ? `The routes are: ${routes}` : "None is deployed.";
    respondWithError(response, 404, `No application serves this path. ${hint}`);
  }
}

/** The route with the percent-encoding that it has in a request. */
function encodePath(route: string): string {
  return new URL(route, "http://host").pathname;
}

/** Routes match whole segments: `/api` takes `/api/x` and `/api?x`, but not `/apix`. */
function isUnder(url: string, prefix: string): boolean {
  const next = url.charAt(prefix.length);
  return url.startsWith(prefix) && (next === "" || next === "/" || next === "?");
}
