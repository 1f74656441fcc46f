import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { settlesWithin } from "../../base/deferred";
import { messageOf } from "../../base/thrown";
import type { HttpConfig } from "../../contracts/config";
import { troupeError } from "../../contracts/errors/errors";
import { MAX_BODY_BYTES, MAX_HEADER_BYTES } from "../../contracts/limits";
import { answerFrom } from "../../rpc/peer";
import type { Router } from "../../rpc/router";
import { forward, refuse, RequestBodies } from "./exchange";
import type { Page } from "./prometheus";

const DEFAULT_HOST = "127.0.0.1";
const DEFAULT_PORT = 8000;
/**
 * A request that is sent on a connection just as the server closes it fails. So idle ones are kept for longer than
 * proxies keep them, which is commonly a minute. Node's own 5 s also catch out a client that has been busy.
 */
const KEEP_ALIVE_MS = 90_000;

export interface Mount {
  readonly route: string;
  readonly router: Router;
  /** A request has failed without a replica's knowing. */
  readonly onFailure: () => void;
}

/** The HTTP server in front of all applications. It hands each request to a replica as a call. */
export class FrontDoor {
  readonly #bodies = new RequestBodies();
  /** Answers what replicas ask back, on the connections that requests went out on. */
  readonly answerReplica = answerFrom(this.#bodies);

  #server: Server | undefined;
  #config: HttpConfig = {};
  #port = 0;
  #lastGoodHost: string | undefined;
  /** Longest first. A prefix is the route as it appears in a URL, and empty for `/`. */
  #mounts: (Mount & { readonly prefix: string })[] = [];

  constructor(private readonly metrics: () => Promise<Page>) {}

  /**
   * Listens where `config` says, and resolves with the port. Where it names none, that is the first free one of
   * `lastPort`, 8000 and any. If it cannot listen, it stays where it was.
   */
  async open(config: HttpConfig, lastPort: number | undefined): Promise<number> {
    const old = this.#server;
    if (!old || config.host !== this.#config.host || config.port !== this.#config.port) {
      // Requests under way finish on the old server, which only has to let go of its port.
      old?.close();
      try {
        await this.#listen(
          config.host,
          config.port === undefined ? [lastPort ?? DEFAULT_PORT, DEFAULT_PORT, 0] : [config.port],
        );
      } catch (cause) {
        if (old) await this.#listen(this.#config.host, [this.#port, 0]);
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
    const sweeper = setInterval(() => server.closeIdleConnections(), 10);
    await settlesWithin(once(server.close(), "close"), limitMs);
    clearInterval(sweeper);
  }

  urlOf(route: string): string {
    return `http://${this.#authority()}${encodePath(route)}`;
  }

  setMounts(mounts: readonly Mount[]): void {
    this.#mounts = mounts
      .map((mount) => ({ ...mount, prefix: mount.route === "/" ? "" : encodePath(mount.route) }))
      .sort((a, b) => b.prefix.length - a.prefix.length);
  }

  #authority(): string {
    const { host = DEFAULT_HOST } = this.#config;
    const reachable = host === "0.0.0.0" || host === "::" ? DEFAULT_HOST : host;
    return `${isIPv6(reachable) ? `[${reachable}]` : reachable}:${this.#port}`;
  }

  /** The host that a request names, if that can be part of a URL. */
  #hostOf(given = ""): string {
    if (given === this.#lastGoodHost) return given;
    const isGood = /^[\w.-]+(:\d{1,5})?$/.test(given) && URL.canParse(`http://${given}`);
    return isGood ? (this.#lastGoodHost = given) : this.#authority();
  }

  async #listen(host: string | undefined, [port, ...others]: number[]): Promise<void> {
    // Node's own limit on the time to receive a request would cut long uploads short.
    const server = createServer(
      { requestTimeout: 0, headersTimeout: 60_000, keepAliveTimeout: KEEP_ALIVE_MS, maxHeaderSize: MAX_HEADER_BYTES },
      (request, response) => this.#serve(request, response),
    );
    try {
      await once(server.listen(port, host ?? DEFAULT_HOST), "listening");
    } catch (error) {
      if (others.length === 0) throw error;
      return this.#listen(host, others);
    }
    this.#server = server.on("error", (error) => console.error("The front door:", error));
    this.#port = (server.address() as AddressInfo).port;
  }

  #serve(request: IncomingMessage, response: ServerResponse): void {
    const { url = "/", headers } = request;
    const { metricsPath, requestTimeoutS, maxBodyMb = MAX_BODY_BYTES / 2 ** 20 } = this.#config;
    if (metricsPath !== undefined && url.split("?", 1)[0] === encodePath(metricsPath)) {
      return void this.metrics().then(
        ({ contentType, text }) => response.writeHead(200, { "content-type": contentType }).end(text),
        (error: unknown) => refuse(response, 500, messageOf(error)),
      );
    }
    const mount = this.#mounts.find(({ prefix }) => isUnder(url, prefix));
    if (!mount) {
      const routes = this.#mounts.map(({ route }) => route).join(", ");
      return refuse(
        response,
        404,
        `No application serves this path. ${routes ? `The routes are: ${routes}` : "None is deployed."}`,
      );
    }
    // The handler sees paths from its own root, so an app works unchanged under any route.
    const rest = url.slice(mount.prefix.length);
    const host = this.#hostOf(headers.host);
    const inner = `http://${host}${rest.startsWith("/") ? "" : "/"}${rest}`;
    this.#bodies.take(request, response, maxBodyMb, (body) => {
      forward(
        [request.method ?? "GET", inner, [...request.rawHeaders, "x-forwarded-prefix", mount.prefix], body],
        response,
        mount,
        requestTimeoutS,
      );
    });
  }
}

function encodePath(route: string): string {
  return new URL(route, "http://host").pathname;
}

/** Routes match whole segments: `/api` takes `/api/x` and `/api?x`, but not `/apix`. */
function isUnder(url: string, prefix: string): boolean {
  const next = url.charAt(prefix.length);
  return url.startsWith(prefix) && (next === "" || next === "/" || next === "?");
}
